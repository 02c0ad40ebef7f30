"""The temporal convolutional networks: their sizes, and their packed frames beside plain ones."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.encoders.tcn import DCTCN, MSTCN, PackedFrames
from avsr.models.summary import summarise
from avsr.recipe.experiment import Experiment


def noise(lengths, dim):
    lengths = torch.tensor(lengths)
    real = torch.arange(lengths.max()) < lengths[:, None]
    return Stream(torch.randn(*real.shape, dim), lengths, real)


@pytest.mark.parametrize(("name", "count"), [("mstcn", 36_361_396), ("dctcn", 52_548_532)])
def test_the_published_number_of_parameters(name, count):
    assert summarise(Experiment.named(name).config, name, frames=2).parameters == count


@given(
    st.lists(st.integers(1, 9), min_size=1, max_size=3),
    st.sampled_from([1, 3, 7]),
    st.integers(1, 8),
)
def test_windows_make_the_dilated_convolution_of_each_clip_alone(lengths, kernel, dilation):
    torch.manual_seed(0)
    stream, weight = noise(lengths, 3), torch.randn(2, 3, kernel)
    frames = PackedFrames(stream)
    windows = frames.windows(frames.pack(stream.x), kernel, dilation)
    fast = frames.unpack(torch.einsum("nki,oik->no", windows, weight))
    for row, length in enumerate(lengths):
        plain = F.conv1d(stream.x[row, :length].T, weight, padding="same", dilation=dilation)
        torch.testing.assert_close(fast[row, :length], plain.T)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (MSTCN, {"dim": 6}),
        (MSTCN, {"dim": 6, "depthwise": True}),
        (DCTCN, {"blocks": 2, "growth": 6, "transition": 8, "squeeze": 2}),
    ],
)
def test_padding_reaches_neither_batch_statistics_nor_squeeze_and_excitation(kind, options):
    torch.manual_seed(0)
    network, stream = kind(5, **options, dropout=0), noise([6, 3], 5)
    x = torch.cat([stream.x, stream.x], 1)
    longer = Stream(x, stream.lengths, F.pad(stream.present, (0, 6)))
    torch.testing.assert_close(network(longer).x[:, :6], network(stream).x)


@pytest.mark.parametrize(("kernels", "cause"), [((), "odd"), ((4,), "odd"), ((3, 5), "share 9")])
def test_kernels_that_do_not_fit_are_refused(kernels, cause):
    with pytest.raises(ValueError, match=cause):
        MSTCN(4, dim=9, kernels=kernels)
