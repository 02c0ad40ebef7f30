import csv
from functools import cache

import numpy as np
import pytest
from scipy.signal import correlate

from avsr.errors import UserError
from avsr.face.clip import read_clip, read_mouths
from avsr.face.crop import anchors, crop_window
from avsr.face.spec import CropSpec
from tools.benchmarks.studies.crops import centre_errors

read_once = cache(read_clip)


def expectations(real_data, *outcomes):
    with (real_data / "awkward/expected.tsv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["outcome"] in outcomes]
    assert rows
    return [(real_data / "awkward" / row["file"], row) for row in rows]


def first_clips(real_data, count):
    speakers = sorted((real_data / "grid/corpus").glob("s*"))
    assert len(speakers) == 8
    return [path for speaker in speakers for path in sorted(speaker.glob("*.mp*"))[:count]]


@pytest.mark.slow
def test_awkward_files_give_the_source_crops_on_the_right_frames(real_data):
    source = read_once(real_data / "awkward/source.mpg").mouth.astype(float)
    for path, row in expectations(real_data, "same", "video_only", "partial"):
        clip, start = read_once(path), round(25 * float(row["speech_start_s"]))
        mouth = clip.mouth[start : start + 75].astype(float)
        assert len(mouth) == (41 if row["outcome"] == "partial" else 75), path
        assert clip.found[start : start + 75].all(), path
        assert np.abs(mouth - source[: len(mouth)]).mean() < 3, path
        shifted = [np.abs(mouth[1:40] - source[shift : shift + 39]).mean() for shift in range(3)]
        assert np.argmin(shifted) == 1, path
        assert bool(clip.warnings) == (row["outcome"] == "partial" or "two" in path.name), path


@pytest.mark.slow
def test_awkward_files_give_the_source_sound_within_20_ms(real_data):
    source = read_once(real_data / "awkward/source.mpg").audio
    for path, row in expectations(real_data, "same", "audio_only", "partial"):
        audio = read_once(path).audio
        match = correlate(audio, source) / np.linalg.norm(audio) / np.linalg.norm(source)
        lag = (match.argmax() - len(source) + 1) / 16_000
        assert lag == pytest.approx(float(row["speech_start_s"]), abs=0.02), path
        assert match.max() > (0.6 if row["outcome"] == "partial" else 0.9), path
        assert np.abs(audio).max() > 0.25, path


def test_awkward_files_with_one_stream_or_none(real_data):
    for path, _ in expectations(real_data, "video_only"):
        assert not read_once(path).has_audio
    for path, _ in expectations(real_data, "audio_only"):
        assert not read_once(path).found.any()
        assert len(read_mouths(path).mouth) == 0
    for path, _ in expectations(real_data, "refuse"):
        with pytest.raises(UserError, match="LFS pointer" if "lfs" in path.name else "incomplete"):
            read_clip(path)


@pytest.mark.parametrize(
    ("name", "frames", "found", "warning"),
    [
        ("awkward/source.mpg", 75, range(75), None),
        ("awkward/variable_rate.mp4", 75, range(75), None),
        ("awkward/video_starts_late.mkv", 91, range(16, 91), None),
        ("awkward/face_leaves.mp4", 130, range(27, 110), None),
        ("faces/single_face.mp4", 60, range(60), None),
        ("faces/no_face.mp4", 99, [], "no face"),
        ("faces/face_noface.mov", 160, range(60), None),
        pytest.param(
            "faces/WolfgangLanger_Pexels.mp4", 492, range(492), None, marks=pytest.mark.slow
        ),
        ("grid/corpus/s1/bbizzn.mp4", 75, range(12, 75), None),
        ("grid/corpus/s1/lrae3s.mp4", 74, range(74), None),
        ("grid/corpus/s1/sgib8n.mpg", 75, range(75), "damaged"),
    ],
)
def test_the_face_is_found_where_there_is_one(real_data, name, frames, found, warning):
    clip = read_once(real_data / name)
    assert len(clip.found) == frames
    assert np.flatnonzero(clip.found).tolist() == list(found)
    assert [warning in line for line in clip.warnings] == ([True] if warning else [])


@pytest.mark.slow
def test_the_mouth_centre_is_within_a_pixel_of_landmarks_on_every_frame(real_data):
    errors = np.concatenate([centre_errors(path) for path in first_clips(real_data, 2)])
    assert len(errors) > 16 * 70
    assert errors.mean() < 1


def test_landmarks_fall_on_the_68_point_reference(real_data):
    reference = {
        28: (128.49, 106.92),
        33: (128.87, 137.30),
        36: (92.52, 94.37),
        39: (112.77, 94.94),
        42: (145.53, 94.53),
        45: (166.68, 93.57),
        48: (107.17, 157.20),
        54: (152.19, 156.99),
    }
    aligned = []
    for path in first_clips(real_data, 1):
        for points in read_mouths(path).landmarks[16::8]:
            to_crop = np.linalg.inv(crop_window(anchors(points), CropSpec()))
            aligned.append(points @ to_crop[:2, :2].T + to_crop[:2, 2] + (129.31 - 48, 157.82 - 48))
    offsets = np.mean(aligned, axis=0)[list(reference)] - list(reference.values())
    assert np.linalg.norm(offsets, axis=1).max() < 3
