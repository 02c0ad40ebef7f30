"""These tests use a GPU if there is one. Otherwise a CPU takes the GPU's way through the code."""

import pytest
import torch


@pytest.fixture
def gpu(monkeypatch):
    """Call it for the device, once the CPU's own results are in hand."""

    def device():
        if torch.cuda.is_available():
            monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
            return torch.device("cuda")
        for module in ("packing", "frontends.stcnn", "frontends.timeline"):
            monkeypatch.setattr(f"avsr.models.{module}.allows_dynamic_shapes", lambda _: False)
        return torch.device("cpu")

    return device
