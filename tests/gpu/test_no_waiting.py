"""In a training step only CTC's loss makes the host wait for the device; blocks compile whole."""

from contextlib import contextmanager, nullcontext
from functools import partial

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device

from avsr.models import speed
from avsr.train.objective import Objective
from tests.models.small import NAMES, build


@contextmanager
def waiting_forbidden():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_step_needs_no_value_on_the_host(name, monkeypatch):
    """The meta device has no values to give, and refuses to mix with a CPU's tensors."""
    model, examples, tokenizer, views = build(name)
    device = torch.device("cuda" if torch.cuda.is_available() else "meta")
    batch = move_data_to_device(model.collate(examples, tokenizer), device)
    batch = batch._replace(disguised=1)
    objective = Objective(model.to(device), views, mixup=0.4)
    monkeypatch.setattr("torch.nn.functional.ctc_loss", lambda x, *_, **__: x.sum((0, 2)))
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


def gradient(name, device, compile, recompute):
    model, examples, tokenizer, views = build(name)
    speed.prepare_for_training(model.to(device), device, compile, recompute)
    batch = move_data_to_device(model.collate(examples, tokenizer), device)
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: kept.append(x.numel()) or x, lambda x: x
    ):
        loss = Objective(model, views)(batch)
    loss.backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()]), sum(kept)


@pytest.mark.parametrize("name", ["auto_avsr_av", "mstcn", "tm_seq2seq"])
def test_recomputing_gives_the_same_gradient_from_fewer_kept_values(name, gpu):
    device = gpu()
    (plain, many), (ours, few) = (gradient(name, device, False, x) for x in (False, True))
    assert (ours - plain).norm() <= 1e-3 * plain.norm() and few < many


@pytest.mark.slow
@pytest.mark.parametrize("name", ["auto_avsr_video", "mstcn"])
def test_blocks_compile_without_a_graph_break(name, gpu, monkeypatch):
    device, graphs = gpu(), []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True, backend=backend))
    monkeypatch.setattr(speed, "_variant", speed.cache(speed._variant.__wrapped__))
    (plain, _), (ours, _) = (gradient(name, device, x, False) for x in (False, True))
    assert graphs and (ours - plain).norm() <= 1e-3 * plain.norm()
