import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.augment.features import draw_crop_transform
from avsr.data.config import AugmentConfig, VideoConfig
from avsr.data.video_input import VideoInput, _resampling
from tests.data.test_landmark_input import augmented, stream

SMALL = VideoConfig(region=(20, 30), size=(20, 30))


@given(st.integers(0, 99), st.floats(0, 1))
def test_cutout_hides_one_square_throughout_a_clip_in_training_only(seed, share):
    torch.manual_seed(seed)
    video = stream(torch.full((4, 3, 24, 32, 3), 255, dtype=torch.uint8))
    reader = VideoInput(SMALL, True)
    side = round(20 * share)
    for hidden in augmented(reader, video, AugmentConfig(cutout=share)) == 0:
        square = hidden[0, 0]
        assert (hidden == square).all()
        assert (square.any(0).sum(), square.any(1).sum(), square.sum()) == (side, side, side**2)
    assert reader(video).x.all()


def test_floats_are_read_like_bytes_and_left_unchanged():
    pixels = torch.arange(2 * 3 * 24 * 32).view(2, 3, 24, 32).to(torch.uint8)
    floats, reader = pixels.float(), VideoInput(SMALL, False)
    assert torch.equal(reader(stream(floats)).x, reader(stream(pixels)).x)
    assert torch.equal(floats, pixels.float())


@given(st.integers(0, 999), st.integers(4, 60), st.integers(30, 96), st.integers(0, 8))
def test_skipping_zero_weights_equals_two_full_matrix_products(seed, size, region, perturbed):
    torch.manual_seed(seed)
    x, augment = torch.rand(8, 2, 96, 90) * 255, AugmentConfig(shift=3, zoom=0.1, flip=True)
    scale, shift, *_ = transform = draw_crop_transform(augment, 8, perturbed, x.device)
    rows = _resampling(96, size, region * scale[:, 1], shift[:, 1])
    columns = _resampling(90, size, region * scale[:, 0], shift[:, 0])
    layer = VideoInput(VideoConfig(region=(region, region), size=(size, size)), False)
    expected = rows[:, None] @ x @ columns[:, None].mT / 255
    torch.testing.assert_close(layer.resample(x, transform)[:, :, 0], expected)


def test_only_the_first_clips_are_perturbed_and_a_still_face_stays_still():
    torch.manual_seed(0)
    video = stream(torch.randint(256, (4, 1, 24, 32, 3), dtype=torch.uint8).repeat(1, 3, 1, 1, 1))
    plain, seen = (augmented(VideoInput(SMALL, True), video, AugmentConfig(), x) for x in (0, 2))
    assert [torch.allclose(*x, atol=1e-5) for x in zip(plain, seen, strict=True)] == [0, 0, 1, 1]
    torch.testing.assert_close(seen[:, 0], seen[:, 2])
