"""The short convolution beside the plain one."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from avsr.models.frontends.winograd import WinogradConv2d


@given(st.integers(1, 7), st.integers(1, 7), st.booleans(), st.sampled_from([1, 1, 2]))
def test_outputs_and_gradients_equal_the_plain_convolutions(height, width, bias, stride):
    torch.manual_seed(0)
    conv = WinogradConv2d(5, 3, 3, stride, 1, bias=bias)
    x = torch.randn(40, 5, height, width, requires_grad=True)
    fast, plain = conv(x), F.conv2d(x, conv.weight, conv.bias, stride, 1)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)
    upstream, inputs = torch.randn_like(plain) / 10, [x, *conv.parameters()]
    gradients = [torch.autograd.grad(y, inputs, upstream) for y in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-4)


def test_bfloat16_takes_the_plain_way():
    conv, x = WinogradConv2d(5, 3, 3, 1, 1), torch.randn(40, 5, 6, 6)
    with torch.autocast("cpu", torch.bfloat16):
        assert conv(x).equal(F.conv2d(x, conv.weight, conv.bias, 1, 1))
