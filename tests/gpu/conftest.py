"""These tests use a GPU if there is one, and otherwise the CPU, which runs the same code."""

import pytest
import torch


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
