import pytest
import torch
from torch import nn

from avsr.errors import UserError
from avsr.recognizers import optimise
from avsr.recognizers.int8 import Int8Conv2d, Int8Linear, PointwiseInt8Linear, has_int8_kernels
from avsr.recognizers.optimise import inference_precision, optimised_for_inference
from avsr.train.objective import Objective
from tests.models.small import NAMES, evaluated

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not has_int8_kernels(CPU), reason="needs an x86 CPU with AVX2")


def layers_and_input(kind, seed):
    """A layer, its int8 form, and six inputs whose sizes span five orders of magnitude."""
    torch.manual_seed(seed)
    sizes = 10.0 ** torch.arange(-3, 3)
    if kind is not Int8Conv2d:
        layer = nn.Linear(96, 40, bias=bool(seed % 2))
        return layer, kind(layer), torch.randn(6, 3, 96) * sizes[:, None, None]
    layer = nn.Conv2d(16, 24, 3, stride=1 + seed // 2, padding=1, bias=bool(seed % 2))
    return layer, Int8Conv2d(layer), torch.randn(6, 16, 7, 5) * sizes[:, None, None, None]


@torch.no_grad()
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [Int8Linear, PointwiseInt8Linear, Int8Conv2d])
def test_each_row_is_close_to_float32_and_independent_of_its_batch(kind, seed):
    layer, quantised, x = layers_and_input(kind, seed)
    expected, got = layer(x), quantised(x)
    errors = (got - expected).flatten(1).norm(dim=1) / expected.flatten(1).norm(dim=1)
    assert errors.max() < 0.02
    torch.testing.assert_close(quantised(x[2:3]), got[2:3])
    torch.testing.assert_close(quantised(0 * x), layer(0 * x))
    assert quantised(x[:0]).shape == layer(x[:0]).shape


@torch.no_grad()
@pytest.mark.parametrize("kind", [Int8Linear, PointwiseInt8Linear])
def test_the_largest_weights_and_inputs_do_not_overflow(kind):
    layer, x = nn.Linear(256, 32, bias=False), torch.ones(8, 256)
    nn.init.ones_(layer.weight)
    torch.testing.assert_close(kind(layer)(x), layer(x))


@torch.no_grad()
@pytest.mark.parametrize("name", NAMES)
def test_every_config_has_nearly_the_same_loss_in_int8(name, monkeypatch):
    monkeypatch.setattr(optimise, "_INT8_WEIGHTS", 0)  # the tests' layers are small
    model, batch, views = evaluated(name)
    quantised = optimised_for_inference(model, CPU, "int8", share_weights=True)
    assert any(isinstance(each, Int8Linear) for each in quantised.modules())
    losses = [Objective(each, views)(batch) for each in (quantised, model)]
    torch.testing.assert_close(*losses, rtol=5e-3, atol=0)


def test_auto_chooses_int8_only_for_a_large_model_on_a_cpu_without_bfloat16(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True})
    assert inference_precision("auto", CPU, 250_000_000) == "int8"
    assert inference_precision("auto", CPU, 2_000_000) == "fp32"
    assert inference_precision("fp32", CPU, 250_000_000) == "fp32"
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": True})
    assert inference_precision("auto", CPU, 250_000_000) == "bf16"
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"neon": True})
    assert inference_precision("auto", CPU, 250_000_000) == "fp32"
    with pytest.raises(UserError, match="needs an x86 CPU"):
        inference_precision("int8", CPU, 250_000_000)
