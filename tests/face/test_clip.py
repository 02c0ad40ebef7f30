import subprocess
import sys
import weakref

import numpy as np
import pytest

from avsr.errors import UserError
from avsr.face import networks, recording
from avsr.face.clip import read_clip, read_mouths, read_points
from avsr.face.crop import anchors
from avsr.face.spec import CropSpec
from avsr.media.video import read_pictures
from tests.face.drawing import scene
from tests.media.builders import flat, tone, write_media


def talking(frames, x=160, y=150, scale=1.0):
    return [(x, y, scale, 3 + 3 * np.sin(index / 2)) for index in range(frames)]


def centres(mouths):
    return mouths.landmarks[:, 48:].mean(axis=1)


@pytest.fixture(scope="module")
def two_shots(tmp_path_factory):
    frames = [scene(face) for face in talking(12)]
    frames += [scene(face, wall=(20, 60, 20)) for face in talking(12, 165, 150, 1.05)]
    return write_media(tmp_path_factory.mktemp("clips") / "a.mkv", [*frames, scene()])


@pytest.mark.parametrize(
    ("size", "face"),
    [
        ((320, 240), (160, 150, 1, 3)),
        ((160, 160), (80, 120, 1.5, 3)),
        ((1280, 720), (700, 450, 4.5, 3)),
        ((1920, 1080), (1500, 300, 0.6, 3)),
    ],
    ids=["ordinary", "close-up", "large", "tiny"],
)
def test_the_mouth_is_in_the_middle_at_any_size(tmp_path, size, face):
    mouths = read_mouths(write_media(tmp_path / "a.mkv", [scene(face, size=size)] * 2))
    assert (mouths.mouth.shape, mouths.mouth.dtype) == ((2, 96, 96), np.uint8)
    assert np.abs(centres(mouths) - face[:2]).max() < 3 * face[2]
    rows, columns = np.nonzero(mouths.mouth[0, 30:66, 24:72] < 60)
    assert (30 + rows.mean(), 24 + columns.mean()) == pytest.approx((48, 48), abs=3)
    assert np.ptp(columns) == pytest.approx(37, abs=5)
    assert mouths.warnings == []


@pytest.mark.parametrize("present", [range(3, 14), range(9, 17), [*range(11), *range(13, 20)]])
def test_entry_and_exit_are_found_to_the_frame(tmp_path, present):
    faces = enumerate(talking(20, scale=0.6))  # too small for its coming to look like a cut
    frames = [scene(face) if index in present else scene() for index, face in faces]
    mouths = read_mouths(write_media(tmp_path / "a.mkv", frames))
    assert np.flatnonzero(mouths.found).tolist() == list(present)
    assert not mouths.mouth[~mouths.found].any()
    assert np.isnan(mouths.landmarks[~mouths.found]).all()


def test_sudden_movement_between_keyframes_is_followed(tmp_path):
    xs = [150] * 10 + [158, 166, 174, 166, 158] + [150] * 5
    mouths = read_mouths(write_media(tmp_path / "a.mkv", [scene((x, 150, 1, 2)) for x in xs]))
    assert centres(mouths)[:, 0] == pytest.approx(xs, abs=2)


@pytest.mark.parametrize(("speed", "most"), [(1.5, 14), (6, 26)])
def test_a_moving_face_is_measured_on_every_second_frame_unless_it_is_fast(
    tmp_path, monkeypatch, speed, most
):
    measured, mesh = [], networks.mesh
    monkeypatch.setattr(networks, "mesh", lambda image: measured.append(1) or mesh(image))
    xs = 100 + speed * np.arange(20)
    mouths = read_mouths(write_media(tmp_path / "a.mkv", [scene((x, 150, 1, 2)) for x in xs]))
    assert centres(mouths)[:, 0] == pytest.approx(xs, abs=2)
    assert most / 2 < len(measured) <= most


def test_a_face_at_rest_is_measured_once_but_lips_and_a_slow_drift_are_followed(
    tmp_path, monkeypatch
):
    measured, mesh = [], networks.mesh
    monkeypatch.setattr(networks, "mesh", lambda image: measured.append(1) or mesh(image))
    frames = [scene((150, 150, 1, 2))] * 41
    read_mouths(write_media(tmp_path / "first.mkv", frames[:1]))
    first = len(measured)
    assert read_mouths(write_media(tmp_path / "rest.mkv", frames)).found.all()
    assert len(measured) == 2 * first

    openings = [0] * 8 + [3] * 9
    frames = [scene((150, 150, 1, each)) for each in openings]
    points = read_mouths(write_media(tmp_path / "lips.mkv", frames)).landmarks
    assert points[-1, 57, 1] - points[0, 57, 1] > 1  # the lower lip

    xs = 150 + np.arange(121) / 30  # a quarter of a pixel from keyframe to keyframe
    mouths = read_mouths(write_media(tmp_path / "a.mkv", [scene((x, 150, 1, 2)) for x in xs]))
    assert centres(mouths)[:, 0] == pytest.approx(xs, abs=1.5)


def test_nothing_is_carried_across_a_cut(tmp_path, two_shots):
    alone = [scene(face, wall=(20, 60, 20)) for face in talking(12, 165, 150, 1.05)]
    expected = read_mouths(write_media(tmp_path / "a.mkv", alone))
    mouths = read_mouths(two_shots)
    assert centres(mouths)[:12, 0] == pytest.approx([160] * 12, abs=1.5)
    assert mouths.anchors[11:13] == pytest.approx(anchors(mouths.landmarks[11:13]))  # unsmoothed
    assert mouths.anchors[12] == pytest.approx(expected.anchors[0], abs=1)


@pytest.mark.parametrize(("speaker", "listener"), [(120, 360), (360, 120)])
def test_the_speaker_is_followed_and_no_bystander_stands_in(tmp_path, speaker, listener):
    frames = [
        scene((listener, 150, 1.1, 1), *[face] * (index not in (15, 16)), size=(480, 240))
        for index, face in enumerate(talking(24, speaker, scale=0.8))
    ]
    mouths = read_mouths(write_media(tmp_path / "a.mkv", frames))
    assert np.flatnonzero(~mouths.found).tolist() == [15, 16]
    assert np.abs(centres(mouths)[mouths.found, 0] - speaker).max() < 3
    assert ["several faces" in warning for warning in mouths.warnings] == [True]


def test_a_face_that_joins_later_is_reported(tmp_path):
    frames = [scene((120, 150, 1, 1), size=(480, 240))] * 10
    frames += [scene((120, 150, 1, 1), (360, 150, 0.7, 1), size=(480, 240))] * 80
    mouths = read_mouths(write_media(tmp_path / "a.mp4", frames, codec="libx264"))
    assert np.abs(centres(mouths)[:, 0] - 120).max() < 3
    assert "several faces" in mouths.warnings[0]


def test_a_clip_does_not_depend_on_the_one_before(tmp_path, two_shots):
    first = read_mouths(two_shots)
    read_mouths(write_media(tmp_path / "a.mkv", [scene((150, 140, 1.1, 0))] * 3))
    assert np.array_equal(read_mouths(two_shots).landmarks, first.landmarks, equal_nan=True)


def test_saved_landmarks_give_the_same_crops_of_any_spec(two_shots):
    standard = read_mouths(two_shots)
    wide = CropSpec(height=50, width=100, scale=0.8, colour=True)
    assert np.array_equal(
        read_mouths(two_shots, landmarks=standard.landmarks).mouth, standard.mouth
    )
    again = read_mouths(two_shots, wide, standard.landmarks).mouth
    assert again.shape == (25, 50, 100, 3)
    assert np.array_equal(again, read_mouths(two_shots, wide).mouth)


@pytest.mark.parametrize("frames", [24, 26])
def test_landmarks_of_another_video_are_refused(two_shots, frames):
    landmarks = read_mouths(two_shots).landmarks[[0] * frames]
    with pytest.raises(UserError, match="another video"):
        read_mouths(two_shots, landmarks=landmarks)


def test_libraries_load_only_when_needed_and_say_nothing(tmp_path, two_shots):
    np.save(tmp_path / "landmarks.npy", read_mouths(two_shots).landmarks)
    script = """
import pathlib, sys, numpy
from avsr.face.clip import read_mouths
assert not {"av", "cv2", "mediapipe"} & set(sys.modules)
read_mouths(pathlib.Path(sys.argv[1]), landmarks=numpy.load(sys.argv[2]))
assert "mediapipe" not in sys.modules
assert read_mouths(pathlib.Path(sys.argv[1])).found.any()
"""
    command = [sys.executable, "-c", script, two_shots, tmp_path / "landmarks.npy"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_only_a_few_pictures_are_held_at_once(tmp_path, monkeypatch):
    alive, counts = weakref.WeakSet(), []

    def counted(path, warnings):
        for picture in read_pictures(path, warnings):
            alive.add(picture)
            counts.append(len(alive))
            yield picture

    monkeypatch.setattr(recording, "read_pictures", counted)
    large, quick = scene((700, 450, 4.5, 3), size=(1280, 720)), {"preset": "ultrafast"}
    path = write_media(tmp_path / "a.mp4", [large] * 100, codec="libx264", options=quick)
    assert read_mouths(path).found.all()
    assert max(counts) < 40


@pytest.mark.parametrize(
    ("frames", "seconds", "expected"), [(10, 0.2, 10), (10, 0.46, 10), (10, 0.81, 21), (0, 0.5, 13)]
)
def test_a_clip_covers_the_longer_stream(tmp_path, frames, seconds, expected):
    path = write_media(tmp_path / "a.mkv", [flat(90)] * frames, sounds=[(0, tone(seconds))])
    clip = read_clip(path)
    assert len(clip.mouth) == len(clip.found) == len(clip.landmarks) == expected
    assert (clip.audio.shape, clip.audio.dtype) == ((640 * expected,), np.float32)
    assert clip.has_audio
    assert not clip.found.any()
    assert ["no face" in warning for warning in clip.warnings] == [True] * bool(frames)
    assert len(read_mouths(path).mouth) == frames


def test_a_path_may_be_a_string(two_shots):
    clip = read_clip(str(two_shots))
    assert clip.found.sum() == 24
    assert np.array_equal(read_mouths(str(two_shots)).mouth, clip.mouth)
    assert np.array_equal(read_mouths(str(two_shots), landmarks=clip.landmarks).mouth, clip.mouth)
    assert read_points(str(two_shots), clip.landmarks).shape == (25, 68, 2)


def test_one_frame_is_too_short(tmp_path):
    with pytest.raises(UserError, match="too short"):
        read_clip(write_media(tmp_path / "a.mkv", [scene((160, 150, 1, 3))]))


def test_a_clip_without_sound_has_silence(two_shots):
    clip = read_clip(two_shots)
    assert not clip.has_audio
    assert np.array_equal(clip.audio, np.zeros(640 * 25))


def test_a_file_with_nothing_in_it_is_refused(tmp_path):
    with pytest.raises(UserError, match="neither pictures nor sound"):
        read_clip(write_media(tmp_path / "a.wav", sounds=[(0, tone(0.5, [0]))]))
