import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.timeline import Timeline, convolve

presence = st.integers(1, 7).flatmap(
    lambda frames: st.lists(
        st.lists(st.booleans(), min_size=frames, max_size=frames), min_size=1, max_size=3
    )
)


@given(presence, st.integers(0, 2))
def test_a_packed_convolution_is_a_padded_one(present, gap):
    torch.manual_seed(0)
    present = torch.tensor(present)
    lengths = torch.full(present.shape[:1], present.shape[1])
    stream = Stream(torch.randn(*present.shape, 2, 3, 4), lengths, present)
    weight = torch.randn(5, 2, 2 * gap + 1, 3, 3)
    timeline = Timeline(stream, gap)
    found = timeline.unpack(convolve(timeline.pack(stream.x), weight).flatten(1))
    plain = F.conv3d(stream.zeroed().transpose(1, 2), weight, padding=(gap, 1, 1))
    expected = stream.replace(plain.movedim(1, -1).flatten(2)).zeroed()
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_padding_is_left_out():
    lengths = torch.tensor([3, 50])
    stream = Stream(torch.ones(2, 50, 1, 1, 1), lengths, torch.arange(50) < lengths[:, None])
    assert Timeline(stream, 1).pack(stream.x).flatten().tolist() == [1] * 3 + [0] + [1] * 50


@pytest.mark.parametrize("rows", [15, 65], ids=["stacked", "3d"])
@pytest.mark.parametrize("stride", [1, 2])
def test_both_ways_to_convolve_agree_with_torch(rows, stride):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(4, rows, 6, 8), torch.randn(4, 8, 3, 5, 3), torch.randn(4)
    plain = F.conv3d(x.movedim(-1, 0).contiguous(), weight, bias, (1, stride, stride), (1, 2, 1))
    found = convolve(x, weight, bias, stride)
    torch.testing.assert_close(found, plain.movedim(0, -1), atol=2e-4, rtol=0)
