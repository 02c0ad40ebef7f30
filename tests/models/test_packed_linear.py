import torch
from torch.nn import functional as F

from avsr.models.packed_linear import PackedLinear


def test_it_equals_a_plain_layer_as_rows_and_weights_change():
    torch.manual_seed(0)
    layer = PackedLinear(512, 600).eval()
    with torch.no_grad():
        for step, rows in enumerate([20, 20, 20, 1, 20, 6, 6, 6, 6, 6, 300]):
            if step == 8:
                layer.weight.mul_(2)
            x = torch.randn(512, rows, 2).permute(2, 1, 0)
            torch.testing.assert_close(layer(x), F.linear(x, layer.weight, layer.bias))
