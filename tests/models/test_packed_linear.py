import pytest
import torch
from torch.nn import functional as F

from avsr.models.packed_linear import OneDNNLinear, PackedLinear
from avsr.recognizers.weights import with_bfloat16_matrices

pytestmark = pytest.mark.parametrize("kind", [OneDNNLinear, PackedLinear])


@pytest.mark.parametrize("bias", [False, True])
def test_it_equals_a_plain_layer_as_rows_and_weights_change(kind, bias):
    torch.manual_seed(0)
    layer = kind(512, 600, bias).eval()
    with torch.no_grad():
        for step, rows in enumerate([20, 20, 1, 6, 6, 300]):
            if step == 4:
                layer.weight.mul_(2)
            x = torch.randn(512, rows, 2).permute(2, 1, 0)
            torch.testing.assert_close(layer(x), F.linear(x, layer.weight, layer.bias))


@pytest.mark.parametrize("cast", [False, True])
def test_it_equals_a_plain_layer_in_bfloat16(kind, cast):
    torch.manual_seed(0)
    layer, x = kind(512, 600).eval(), torch.randn(2, 10, 512)
    with torch.no_grad():
        layer(x)  # what it keeps in float32 must not serve
        with torch.autocast("cpu", torch.bfloat16):
            found = (with_bfloat16_matrices(layer) if cast else layer)(x)
            plain = F.linear(x, layer.weight, layer.bias)
    torch.testing.assert_close(found, plain, atol=0.01, rtol=0.01)
    assert layer.weight.dtype == torch.float32
