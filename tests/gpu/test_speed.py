"""Activation checkpointing and `torch.compile`."""

import copy
from functools import partial

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device

from avsr.data.batch import Stream
from avsr.models.encoders.conformer import Conformer
from avsr.models.frontends.resnet1d import ResNet1D
from avsr.models.frontends.resnet3d import ResNet3D
from avsr.models.speed import prepare_for_training
from avsr.train.objective import Objective
from tests.models.small import build


def gradient(name, device, compile=False, recompute=False):
    model, examples, tokenizer, views = build(name)
    prepare_for_training(model.to(device), device, compile, recompute)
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
    (plain, many), (ours, few) = (gradient(name, gpu, recompute=x) for x in (False, True))
    assert (ours - plain).norm() <= 1e-3 * plain.norm() and few < many


def test_nothing_is_compiled_by_default(monkeypatch):
    calls = []
    monkeypatch.setattr(torch, "compile", lambda *arguments, **_: calls.append(arguments))
    prepare_for_training(Conformer(8, layers=1), torch.device("cuda"), "auto")
    assert not calls


@pytest.mark.slow
def test_without_a_working_compiler_training_warns_once_and_goes_on(gpu, monkeypatch, caplog):
    def backend(*_):
        raise OSError("fatal error: Python.h: No such file or directory")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    (plain, _), (ours, _) = (gradient("auto_avsr_video", gpu, x) for x in (False, True))
    assert (ours - plain).norm() <= 1e-3 * plain.norm()
    assert caplog.text.count("python3-dev") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "shape", "options", "is_compiled"),
    [
        (
            Conformer,
            8,
            {"dim": 16, "layers": 1, "feedforward": 24, "kernel": 3, "dropout": 0},
            True,
        ),
        (ResNet3D, (1, 16, 16), {"widths": (8,), "blocks": (1,)}, True),
        (ResNet1D, (640,), {"widths": (8,), "blocks": (1,)}, False),
    ],
)
def test_inductor_does_not_compile_again_for_a_new_length(
    part, shape, options, is_compiled, gpu, monkeypatch
):
    from torch._inductor.compile_fx import compile_fx

    torch.manual_seed(0)
    torch.compiler.reset()
    plain, compiled_graphs = part(shape, **options).to(gpu), []
    ours = copy.deepcopy(plain)

    def counted_inductor(graph, inputs):
        compiled_graphs.append(graph)
        return compile_fx(graph, inputs)

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counted_inductor))
    prepare_for_training(ours, gpu, compile=True)
    counts = []
    for lengths in ([20, 13], [31, 31, 9], [17], [44, 40, 28, 5], [12, 11], [75, 60]):
        lengths = torch.tensor(lengths, device=gpu)
        present = torch.arange(max(lengths), device=gpu) < lengths[:, None]
        x = torch.randn(*present.shape, *torch.empty(shape).shape, device=gpu)
        for network in (plain, ours):
            network(Stream(x, lengths, present)).x.sin().sum().backward()
        counts.append(len(compiled_graphs) - 1)  # the first graph only tests the compiler
    assert len(set(counts)) == 1 and (counts[0] > 0) == is_compiled
    expected, found = (torch.cat([x.grad.flatten() for x in n.parameters()]) for n in (plain, ours))
    assert (found - expected).norm() <= 1e-3 * expected.norm()
