import pytest
import torch
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.stcnn import STCNN
from avsr.models.summary import count_macs

SHAPE = (3, 18, 33)


def clips(*lengths):
    lengths = torch.tensor(lengths)
    return Stream(torch.randn(len(lengths), 6, *SHAPE), lengths, torch.arange(6) < lengths[:, None])


def plain(frontend, clip, rate):
    """LipNet as it is usually written: every channel is computed, and some are then zeroed."""
    x = clip.transpose(0, 1)
    for layer, (weight, bias) in enumerate(zip(frontend.weights, frontend.biases, strict=True)):
        step, margin = 1 if layer else 2, weight.shape[-1] // 2
        x = F.conv3d(x, weight, bias, (1, step, step), (1, margin, margin)).relu()
        if rate:
            kept = torch.randperm(len(x)).argsort() < len(x) * (1 - rate)
            x = x * kept[:, None, None, None] / (1 - rate)
        x = F.max_pool3d(x, (1, 2, 2))
    return x.movedim(0, -1).flatten(1)


@pytest.mark.parametrize("training", [False, True])
def test_outputs_and_gradients_are_those_of_plain_layers(training):
    torch.manual_seed(0)
    frontend, stream = STCNN(SHAPE, channels=(4, 8, 12), dropout=0.25).train(training), clips(5, 3)
    for bias in frontend.biases:
        torch.nn.init.normal_(bias)
    torch.manual_seed(1)
    found = frontend(stream).x
    assert found.shape == (2, 6, frontend.dim)
    torch.manual_seed(1)
    expected = [
        plain(frontend, x[:length], 0.25 * training)
        for x, length in zip(stream.x, (5, 3), strict=True)
    ]
    results = [
        (x, *torch.autograd.grad(x.square().mean(), list(frontend.parameters())))
        for x in (found[stream.mask], torch.cat(expected))
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_dropped_channels_cost_nothing():
    frontend, stream = STCNN(SHAPE), clips(6)
    assert count_macs(frontend.train(), stream) < 0.3 * count_macs(frontend.eval(), stream)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 8, 64), {}, r"make video.size \[16, 16\] or more"),
        (SHAPE, {"kernels": (5, 4, 3)}, "one odd size"),
        (SHAPE, {"channels": (8, 8)}, "one odd size"),
    ],
)
def test_sizes_that_cannot_work_are_refused(shape, options, message):
    with pytest.raises(ValueError, match=message):
        STCNN(shape, **options)
