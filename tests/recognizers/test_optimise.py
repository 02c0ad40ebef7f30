import copy

import pytest
import torch
from torch import nn

from avsr.recognizers.optimise import optimised_for_inference
from avsr.train.objective import Objective
from tests.models.small import NAMES, evaluated, outputs

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", NAMES)
def test_the_copy_gives_the_models_outputs_and_leaves_the_model_as_it_was(name):
    model, batch, views = evaluated(name)
    stored, expected = copy.deepcopy(model.state_dict()), outputs(model, batch, views)
    fast = optimised_for_inference(model.train(), CPU, share_weights=True)
    torch.testing.assert_close(outputs(fast, batch, views), expected, atol=2e-4, rtol=1e-3)
    cast = optimised_for_inference(model, CPU, "bf16", share_weights=True)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        losses = [Objective(each, views)(batch) for each in (cast, fast)]
    torch.testing.assert_close(*losses, rtol=1e-3, atol=0)
    torch.testing.assert_close(model.state_dict(), stored, atol=0, rtol=0)
    assert model.training and all(weight.requires_grad for weight in model.parameters())


@pytest.mark.parametrize("name", ["compact", "auto_avsr_av"])
def test_the_frontends_batch_norms_are_folded_and_later_changes_do_not_reach_the_copy(name):
    model, batch, views = evaluated(name)
    fast = optimised_for_inference(model, CPU)
    assert not any("BatchNorm" in type(each).__name__ for each in fast.frontends.modules())
    expected = outputs(fast, batch, views)
    for value in model.state_dict().values():
        value.zero_()
    torch.testing.assert_close(outputs(fast, batch, views), expected, atol=0, rtol=0)


def test_shared_weights_take_no_more_memory():
    layer = nn.Linear(3, 3)
    shared = optimised_for_inference(layer, CPU, share_weights=True)
    assert shared.weight.data_ptr() == layer.weight.data_ptr()


class PlugIn(nn.Module):
    """Reads the value before its batch norm, and keeps it as an attribute."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv1d(2, 2, 1), nn.BatchNorm1d(2))

    def forward(self, x):
        self.features = self.layers[0](x)
        return self.features + self.layers[1](self.features)


def test_a_plug_in_is_copied_unchanged():
    network, x = nn.Sequential(PlugIn()), torch.randn(4, 2, 5)
    network(x)
    assert torch.equal(optimised_for_inference(network, CPU)(x), network.eval()(x))


class Float32PlugIn(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)

    def forward(self, x):
        with torch.autocast("cpu", enabled=False):
            return self.layer(x.float())


def test_a_plug_in_that_turns_autocast_off_keeps_its_float32_weights():
    network, x = nn.Sequential(Float32PlugIn()), torch.randn(4, 2)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(optimised_for_inference(network, CPU, "bf16")(x), network(x))
