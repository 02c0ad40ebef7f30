import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.augment.features import augmented_features, draw_crop_transform
from avsr.data.batch import Stream
from avsr.data.config import AugmentConfig, LandmarkConfig, VideoConfig
from avsr.data.landmark_input import _MIRRORED, UNIT, LandmarkInput
from avsr.data.video_input import CropTransform, VideoInput

AUGMENT = AugmentConfig(shift=4, zoom=0.15, flip=True)
WHOLE_FACE = LandmarkConfig(points=68)
FLIPPED = CropTransform(torch.tensor([[-1.0, 1.0]]), torch.zeros(1, 2))


def stream(x):
    return Stream(x, torch.full((len(x),), x.shape[1]), torch.ones(x.shape[:2], dtype=torch.bool))


def augmented(layer, stream, augment, perturbed=0):
    layers = torch.nn.ModuleDict({"only": layer})
    return augmented_features(layers, {"only": stream}, augment, perturbed)["only"].x


@given(st.integers(0, 99), st.sampled_from([0.6, 1.0, 1.5]), st.booleans())
def test_points_stay_on_the_dots_painted_under_them(seed, scale, training):
    torch.manual_seed(seed)
    pixels = torch.rand(2, 68, 2) * 30 - 15  # from the mouth; frame n has a dot on point n
    across, down = (
        (-((torch.arange(size) - size / 2 - pixels[..., axis, None]) ** 2) / 8).exp()
        for axis, size in enumerate((96, 80))
    )
    dots = 255 * down[..., None] * across[..., None, :]
    config = VideoConfig(region=(64, 80), size=(32, 40), normalise=(0, 1))
    transform = draw_crop_transform(AUGMENT if training else AugmentConfig(), 2, 0, dots.device)
    seen = VideoInput(config, False).resample(dots, transform)[:, :, 0]
    points = LandmarkInput(WHOLE_FACE, scale)(stream(pixels[:, None] / scale), transform).x

    centres = [
        profile @ (torch.arange(size) + 0.5 - size / 2) / profile.sum(-1)
        for profile, size in ((seen.sum(-2), 40), (seen.sum(-1), 32))
    ]
    for found, moved, flip in zip(
        torch.stack(centres, -1), points, transform.scale[:, 0], strict=True
    ):
        expected = found[_MIRRORED] if flip < 0 else found
        torch.testing.assert_close(moved[0] * UNIT * scale / 2, expected, atol=0.05, rtol=0)


@pytest.mark.parametrize(
    ("points", "numbers"),
    [(20, range(48, 68)), (33, [*range(2, 15), *range(48, 68)]), (68, range(68))],
)
def test_a_subset_holds_its_points_flipped_or_not(points, numbers):
    reader = LandmarkInput(LandmarkConfig(points=points))
    numbered = stream(torch.arange(68.0)[None, None, :, None].expand(1, 1, 68, 2) - 0.5)
    plain, flipped = (reader(numbered, each).x[0, 0] * UNIT for each in (None, FLIPPED))
    assert plain.shape == reader.shape
    assert plain[:, 1].tolist() == sorted(flipped[:, 1].tolist()) == list(numbers)
    corner = list(numbers).index(48)
    assert flipped[corner].tolist() == [-54, 54]


def test_frames_without_a_face_stay_zero_when_shifted():
    landmarks = stream(torch.ones(2, 3, 68, 2))
    landmarks.present[1, 1] = False
    x = augmented(LandmarkInput(WHOLE_FACE), landmarks, AUGMENT)
    assert torch.equal(x.flatten(2).any(2), landmarks.present)
