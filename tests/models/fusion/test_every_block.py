"""What every registered block promises, whichever streams are absent and wherever."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.data.batch import Stream
from avsr.models.config import PartConfig
from avsr.models.registry import PARTS, build
from tests.models.fusion.streams import DIMS, random_streams, redrawn

pytestmark = pytest.mark.parametrize("name", PARTS["fusion"])
few = settings(max_examples=20)


def block(name, dims=DIMS):
    return build("fusion", PartConfig(name=name), (dims,), "test", "fusion")[0].eval()


@st.composite
def batches(draw):
    torch.manual_seed(draw(st.integers(0, 1000)))
    names = ["audio", *draw(st.sampled_from([["video"], ["landmarks"], ["video", "landmarks"]]))]
    dims = {name: draw(st.sampled_from([8, 16])) for name in draw(st.permutations(names))}
    shares = {name: draw(st.sampled_from([0, 0.5, 1])) for name in names}
    lengths = draw(st.lists(st.integers(1, 14), min_size=1, max_size=3))
    return dims, random_streams(dims, lengths, **shares)


@few
@given(batches())
def test_values_at_absent_frames_do_not_matter(name, batch):
    dims, streams = batch
    fusion = block(name, dims)
    garbled = {
        key: each.replace(each.x.where(each.present[..., None], 1e6 * torch.randn_like(each.x)))
        for key, each in streams.items()
    }
    assert torch.equal(fusion(garbled), fusion(streams))


@few
@given(batches())
def test_a_clip_gives_the_same_output_alone(name, batch):
    dims, streams = batch
    fusion = block(name, dims)
    together = fusion(streams)
    assert together.shape == (*streams["audio"].present.shape, fusion.dim)
    for row, length in enumerate(streams["audio"].lengths):
        alone = {
            key: Stream(x[None, row, :length], length[None], present[None, row, :length])
            for key, (x, _, present) in streams.items()
        }
        torch.testing.assert_close(fusion(alone)[0], together[row, :length], atol=1e-4, rtol=1e-4)


def assert_finite(fusion, streams, bfloat16):
    inputs = [each.x.requires_grad_() for each in streams.values()]
    with torch.autocast("cpu", torch.bfloat16, bfloat16):
        fused = fusion.train()(streams)
    gradients = torch.autograd.grad(fused, [*inputs, *fusion.parameters()], torch.randn_like(fused))
    assert all(each.isfinite().all() for each in (fused, *gradients))


@few
@given(batches(), st.booleans())
def test_outputs_and_gradients_are_finite(name, batch, bfloat16):
    dims, streams = batch
    assert_finite(block(name, dims), streams, bfloat16)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_they_are_finite_with_no_stream_at_all(name, bfloat16):
    torch.manual_seed(0)
    assert_finite(block(name), random_streams(video=0, audio=0), bfloat16)


@few
@given(batches())
def test_a_stream_bears_on_every_frame_at_which_it_is_present(name, batch):
    dims, streams = batch
    fusion = block(name, dims)
    for key, stream in streams.items():
        change = (fusion(redrawn(streams, key)) - fusion(streams)).abs().amax(-1)
        assert (change[stream.present] > 1e-3).all(), key
