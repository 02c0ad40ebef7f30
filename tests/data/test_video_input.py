import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data import video_input
from avsr.data.config import AugmentConfig, VideoConfig
from avsr.data.video_input import Framing, VideoInput, draw_framing
from tests.data.test_landmark_input import stream

SMALL = VideoConfig(region=(20, 30), size=(20, 30))


@given(st.integers(0, 99), st.floats(0, 1))
def test_cutout_hides_one_square_throughout_a_clip_in_training_only(seed, share):
    torch.manual_seed(seed)
    video = stream(torch.full((4, 3, 24, 32, 3), 255, dtype=torch.uint8))
    reader = VideoInput(SMALL, True, AugmentConfig(cutout=share))
    side = round(20 * share)
    for hidden in reader(video).x == 0:
        square = hidden[0, 0]
        assert (hidden == square).all()
        assert (square.any(0).sum(), square.any(1).sum(), square.sum()) == (side, side, side**2)
    assert reader.eval()(video).x.all()


def test_floats_are_read_like_bytes_and_left_unchanged():
    pixels = torch.arange(2 * 3 * 24 * 32).view(2, 3, 24, 32).to(torch.uint8)
    floats, reader = pixels.float(), VideoInput(SMALL, False, AugmentConfig()).eval()
    assert torch.equal(reader(stream(floats)).x, reader(stream(pixels)).x)
    assert torch.equal(floats, pixels.float())


@given(st.lists(st.sampled_from([-1.0, 1.0]), min_size=5, max_size=5), st.integers(4, 40))
def test_the_rows_that_are_skipped_have_no_weight(draws, size):
    augment = AugmentConfig(shift=3, zoom=0.1, disguise=1)
    reader = VideoInput(VideoConfig(region=(40, 40), size=(size, size)), False, augment)
    video, framing = stream(torch.rand(1, 2, 96, 96)), Framing(*torch.tensor(draws)[:, None], 1)
    torch.manual_seed(0)
    quick = reader(video, framing).x
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(video_input, "_readable_rows", lambda *_: slice(None))
        torch.manual_seed(0)
        torch.testing.assert_close(quick, reader(video, framing).x)


def test_only_the_first_clips_are_disguised_and_a_still_face_stays_still():
    torch.manual_seed(0)
    video = stream(torch.randint(256, (4, 1, 24, 32, 3), dtype=torch.uint8).repeat(1, 3, 1, 1, 1))
    reader = VideoInput(SMALL, True, AugmentConfig(disguise=0.5))
    plain, seen = (reader(video, draw_framing(4, False, video.x.device, x)).x for x in (0, 2))
    assert [torch.equal(*pair) for pair in zip(plain, seen, strict=True)] == [0, 0, 1, 1]
    torch.testing.assert_close(seen[:, 0], seen[:, 2])
