import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.face.crop import REFERENCE, anchors, crop_window, smooth
from avsr.face.spec import CropSpec


def landmarks(face):
    """68 points whose anchors are `face`."""
    points = np.repeat([0, face[2], face[0], face[1], face[3]], [31, 5, 6, 6, 20])
    return np.column_stack([points.real, points.imag])


def wobbling(seed, frames):
    return REFERENCE + np.random.default_rng(seed).uniform(-2, 2, (frames, 4, 2)) @ [1, 1j]


def plainly_smoothed(faces):
    for index, face in enumerate(faces):
        reach = min(6, index, len(faces) - 1 - index)
        mean = faces[index - reach : index + reach + 1].mean(axis=0)
        yield mean - mean.mean() + face.mean()


@given(st.integers(0, 99), st.floats(-3, 3), st.floats(0.2, 8), st.floats(0.5, 2))
def test_the_window_is_the_least_squares_similarity_about_the_mouth(seed, angle, size, scale):
    face = wobbling(seed, 1)[0] * size * np.exp(1j * angle)
    source, target = (np.column_stack([z.real, z.imag]) for z in (face, REFERENCE))
    plain = scale * cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=99)[0]
    to_crop = np.linalg.inv(crop_window(face, CropSpec(height=50, width=100, scale=scale)))
    assert to_crop[:2, :2] == pytest.approx(plain[:, :2], abs=1e-3)
    assert to_crop @ [*source[3], 1] == pytest.approx([50, 25, 1])


@given(st.lists(st.tuples(st.integers(1, 20), st.sampled_from(["cut", "gap", "jump"])), max_size=4))
def test_smoothing_equals_the_plain_average_within_each_unbroken_run(runs):
    points, cuts, expected, shift = [], [], [], 0
    for seed, (frames, beginning) in enumerate(runs):
        shift += 30 * (beginning == "jump")
        faces = wobbling(seed, frames) + shift
        if beginning == "gap":
            points.append(np.full((68, 2), np.nan))
            cuts.append(False)
            expected.append(np.full(4, np.nan))
        points += map(landmarks, faces)
        cuts += [beginning == "cut", *[False] * (frames - 1)]
        expected += plainly_smoothed(faces)
    np.testing.assert_allclose(smooth(np.array(points), cuts), np.reshape(expected, (-1, 4)))


def test_anchors_are_the_centres_of_eyes_nose_and_mouth():
    assert anchors(landmarks(REFERENCE)) == pytest.approx(REFERENCE)
