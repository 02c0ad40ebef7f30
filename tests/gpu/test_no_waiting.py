"""In a training step, the host waits for the device only to learn the clips' lengths."""

from contextlib import contextmanager, nullcontext

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device

from avsr.train.objective import Objective
from tests.models.small import AUGMENT, NAMES, build


@contextmanager
def waiting_forbidden():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def allowed_to_wait(method):
    """On the meta device, `method` gets a stand-in that says that every frame is present."""

    def run(x):
        if x.is_meta:
            found = method(torch.full(x.shape, 999))
            return found.to("meta") if torch.is_tensor(found) else found
        mode = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("default")
        found = method(x)
        torch.cuda.set_sync_debug_mode(mode)
        return found

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_step_needs_no_other_value_on_the_host(name, monkeypatch):
    """The meta device has no values to give, and refuses to mix with a CPU's tensors."""
    model, examples, tokenizer, views = build(name)
    device = torch.device("cuda" if torch.cuda.is_available() else "meta")
    batch = move_data_to_device(model.collate(examples, tokenizer), device)
    batch = batch._replace(perturbed=1)
    objective = Objective(model.to(device), views, AUGMENT)
    monkeypatch.setattr("torch.nn.functional.ctc_loss", lambda x, *_, **__: x.sum((0, 2)))
    monkeypatch.setattr(torch.Tensor, "nonzero", allowed_to_wait(torch.Tensor.nonzero))  # Packing
    if any(part.name == "stcnn" for part in model.config.parts()):
        monkeypatch.setattr(torch.Tensor, "tolist", allowed_to_wait(torch.Tensor.tolist))
    if device.type == "meta":  # which has no autocast
        monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
        objective(batch).backward()
    else:
        for guard in (torch.enable_grad, waiting_forbidden):  # the first step sets libraries up
            with guard():
                with torch.autocast("cuda", torch.bfloat16):
                    loss = objective(batch)
                loss.backward()
        assert loss.isfinite()
    assert all(weight.grad.device.type == device.type for weight in model.parameters())


def test_no_part_of_a_batch_is_sent_by_a_blocking_copy(monkeypatch):
    model, examples, tokenizer, _ = build("auto_avsr_av")
    batch, copies = model.collate(examples, tokenizer), []
    monkeypatch.setattr(torch.Tensor, "to", lambda x, _, **options: copies.append(options) or x)
    move_data_to_device(batch, "cuda")
    assert len(copies) > 4 and all(each == {"non_blocking": True} for each in copies)
