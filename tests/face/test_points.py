from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.landmark_input import _MIRRORED
from avsr.errors import UserError
from avsr.face.clip import read_clip, read_mouths, read_points
from avsr.face.crop import align, crop_window, smooth
from avsr.face.spec import CropSpec
from avsr.media.video import read_pictures
from tests.face.drawing import scene
from tests.face.test_crop import landmarks, wobbling
from tests.media.builders import tone, write_media

WIDE = CropSpec(height=50, width=100, scale=0.7)


def opening(points):
    return points[:, 66, 1] - points[:, 62, 1]


@given(
    st.lists(st.tuples(st.integers(1, 20), st.sampled_from(["gap", "jump"])), max_size=4),
    st.complex_numbers(min_magnitude=0.3, max_magnitude=5),
)
def test_points_go_through_the_window_of_their_crop(runs, pose):
    raw, shift = np.zeros((0, 68, 2)), 0
    for seed, (frames, beginning) in enumerate(runs):
        shift += 30 * (beginning == "jump")
        gap = np.full((int(beginning == "gap"), 68, 2), np.nan)
        faces = [landmarks(face) for face in pose * (wobbling(seed, frames) + shift)]
        raw = np.concatenate([raw, gap, faces])
    measured = raw + np.random.default_rng(0).normal(0, 3, raw.shape)
    for face, points in zip(smooth(raw, [False] * len(raw)), measured, strict=True):
        if not np.isnan(face).any():
            offsets = align(points, face)
            assert offsets.dtype == np.float32
            in_crop = np.c_[points, np.ones(68)] @ np.linalg.inv(crop_window(face, WIDE))[:2].T
            np.testing.assert_allclose([50, 25] + WIDE.scale * offsets, in_crop, atol=1e-3)


def test_lips_that_move_between_keyframes_are_followed(tmp_path):
    openings = [0, 0, 4, 4, 0, 0, 4, 4, 0]
    path = write_media(tmp_path / "a.mkv", [scene((160, 150, 1, each)) for each in openings])
    kept = read_mouths(path).landmarks
    assert np.ptp(opening(kept)) < 1
    assert np.corrcoef(opening(read_points(path, kept)), openings)[0, 1] > 0.95


def test_there_are_no_points_without_a_face_or_past_the_last_picture(tmp_path):
    frames = [scene(), *[scene((160, 150, 1, 3))] * 5]
    path = write_media(tmp_path / "a.mkv", frames, sounds=[(0, tone(0.4))])
    clip = read_clip(path)
    points = read_points(path, clip.landmarks)
    assert points.shape == (10, 68, 2) and np.isfinite(points).all()
    assert np.flatnonzero(points.any(axis=(1, 2))).tolist() == [1, 2, 3, 4, 5]
    with pytest.raises(UserError, match="of another video"):
        read_points(path, clip.landmarks[:2])


def test_real_points_follow_the_68_point_scheme_and_show_speech(real_data):
    path = real_data / "awkward/source.mpg"
    points = read_points(path, read_mouths(path).landmarks)
    face = points.mean(axis=0)
    reference = {28: (128.5, 106.9), 33: (128.9, 137.3), 36: (92.5, 94.4), 54: (152.2, 157.0)}
    for number, place in reference.items():
        assert face[number] + (129.3, 157.8) == pytest.approx(place, abs=6)
    assert np.ptp(opening(points)) > 6


def test_mirroring_a_real_face_swaps_its_left_and_right_landmarks(real_data, tmp_path):
    with closing(read_pictures(real_data / "awkward/source.mpg", [])) as pictures:
        image = next(pictures).view(np.eye(3), 360, 288, colour=True)
    paths = (write_media(tmp_path / f"{way}.mkv", [image[:, ::way].copy()]) for way in (1, -1))
    plain, mirrored = (read_points(path, read_mouths(path).landmarks)[0] for path in paths)
    errors = np.linalg.norm(mirrored * [-1, 1] - plain[_MIRRORED], axis=1)
    assert errors[17:].max() < 3 and errors[:17].max() < 6  # the jaw's points are far apart
