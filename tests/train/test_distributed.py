"""Steps made of several batches, in turn and on two processes, against one large batch."""

import logging
import os
from functools import partial
from itertools import chain
from unittest import mock

import pytest
import torch
from lightning.fabric.utilities.rank_zero import rank_zero_module

from avsr.data.config import AugmentConfig
from avsr.data.directory import read_directory
from avsr.data.loading import Batches
from avsr.data.sampler import BatchPlan
from avsr.errors import UserError
from avsr.models.model import Model
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import DistilConfig, TrainConfig
from avsr.train.distillation import Teacher
from avsr.train.distributed import Ranks, broadcast_from_rank_0, launch_fabric
from avsr.train.launch import on_ranks, useful_cpu_processes
from avsr.train.loop import fit
from avsr.train.objective import Objective
from avsr.train.recognition import Recognition
from tests import toy

# The training and dev clips, the last two of the former without text; and the settings.
CASES = {
    "sizes": (11, 3, {"batch_size": 2}),
    "budget": (13, 4, {"batch_frames": 45, "accumulate": 4}),
    "single": (5, 1, {"batch_size": 1, "accumulate": 4}),
    "fewer than ranks": (3, 0, {"batch_size": 8}),
}


class Recorded(Recognition):
    """Notes the clips of each step."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.steps, self.clips, self.scored = [], [], []

    def forward(self, batch, shares):
        self.clips += batch.ids if shares is None or any(shares) else []
        return super().forward(batch, shares)

    def dev_totals(self, batch):
        self.scored += batch.ids
        return super().dev_totals(batch)

    def stepping(self, *_):
        weights = {key: x.clone() for key, x in self.model.state_dict().items()}
        self.steps.append((self.clips, weights, gradients(self.model)))
        self.clips = []
        return torch.ones(())


def gradients(model):
    found = model.named_parameters()
    return {key: torch.zeros_like(x) if x.grad is None else x.grad.clone() for key, x in found}


def make_task(out, case):
    """In evaluation mode, which sets batch norm and dropout aside."""
    config, (clips, dev_clips, _) = toy.scaled_config("compact"), CASES[case]
    store = Dump.of(Layout(out), toy.STANDARD, {"video", "audio"}).store
    train, dev = (read_directory(out / "data/partial" / name) for name in ("train", "dev"))
    tokenizer = Tokenizer.fit(config.tokens, toy.WORDS)
    torch.manual_seed(0)
    model, wise = (Model(config, len(tokenizer)).eval() for _ in range(2))
    teacher = Teacher(wise, "a", model, DistilConfig(teacher="wise"))
    batches = partial(Batches, store=store, tokenizer=tokenizer, augment=AugmentConfig())
    return Recorded(
        Objective(model, ["v", "a", "av"], teacher=teacher),
        batches(train[: clips - 2], unlabelled=train[clips - 2 : clips], clean_streams=["audio"]),
        batches(dev[:dev_clips]),
    )


def record(out, cases, ranks):
    for case in cases:
        task, config = (
            make_task(out, case),
            TrainConfig(epochs=1, precision="fp32", **CASES[case][2]),
        )
        with mock.patch("torch.nn.utils.clip_grad_norm_", task.stepping):
            fit(task, config, ranks, out / f"{case}.ckpt", out / "logs")
        torch.save((task.steps, task.scored), out / f"{case}.{ranks.rank}")
        if ranks.count > 1:
            torch.distributed.barrier()


def check(out, case, ranks):
    task = make_task(out, case)
    steps, scored = zip(*(torch.load(out / f"{case}.{x}") for x in range(ranks)), strict=True)
    ids, seen = [each.id for each in task.train_set.batches.utterances], []
    for step in zip(*steps, strict=True):
        clips = [ids.index(key) for own, _, _ in step for key in own]
        seen += clips
        task.model.load_state_dict(step[0][1])
        task.model.zero_grad()
        task.objective(task.train_set.batches[BatchPlan((0,), clips)]).backward()
        for _, _, found in step:
            torch.testing.assert_close(found, gradients(task.model), atol=2e-5, rtol=1e-3)
    assert sorted(seen) == list(range(CASES[case][0]))
    assert sorted(chain(*scored)) == [each.id for each in task.dev_set.batches.utterances]


@pytest.fixture
def out(tmp_path):
    with mock.patch.dict(os.environ):  # starting ranks sets Gloo's interface there
        yield toy.prepared(tmp_path, no_face=["train1", "train12"], no_sound=["train0"]).out


def test_accumulation_gives_the_gradient_of_one_large_batch(out):
    on_ranks(partial(record, out, ["budget"]), gpus=0)
    check(out, "budget", 1)


@pytest.mark.slow
def test_two_processes_give_the_gradient_of_one_and_see_every_clip_once(out):
    on_ranks(partial(record, out, list(CASES)), gpus=0, nodes=2)
    for case in CASES:
        check(out, case, 2)


@pytest.mark.slow
def test_processes_that_split_each_batch_take_the_steps_of_one_process(out, two_threads):
    cases = ["sizes", "single", "fewer than ranks"]
    on_ranks(partial(record, out, cases), gpus=0, cpu_processes=4)
    assert torch.get_num_threads() == 2 and not (out / "sizes.2").exists()
    for case in cases:
        check(out, case, 2)
    split = [torch.load(out / f"sizes.{rank}")[0] for rank in range(2)]
    assert [len(clips) for clips, _, _ in split[1]] == [1] * 5 + [0]
    torch.testing.assert_close(split[0][-1][1], split[1][-1][1], atol=0, rtol=0)
    (out / "sizes.ckpt").unlink()
    on_ranks(partial(record, out, ["sizes"]), gpus=0)
    first, second, *_ = (weights for _, weights, _ in torch.load(out / "sizes.0")[0])
    for key, weight in split[0][1][1].items():  # after one step, half of which each rank computed
        if weight.ndim > 1 and weight.is_floating_point():
            assert (weight - second[key]).norm() <= 0.05 * (first[key] - second[key]).norm(), key


@pytest.mark.parametrize(
    ("parameters", "batch_size", "processes"),
    [(1e6, 3, 1), (1e6, 8, 2), (1e6, 16, 4), (1e6, 512, 8), (1e8, 16, 1)],
)
def test_only_small_models_get_a_process_for_every_few_clips(
    parameters, batch_size, processes, monkeypatch
):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "16000")
    assert useful_cpu_processes(parameters, batch_size) == processes
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1000")
    assert useful_cpu_processes(parameters, batch_size) == 1


def fail_alone(ranks):
    launch_fabric(ranks)
    if ranks.rank:
        raise UserError("clip.ark: is damaged")
    try:
        torch.distributed.barrier()
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.slow
def test_another_ranks_fault_is_told_by_rank_0():
    with pytest.raises(UserError, match=r"clip\.ark: is damaged"):
        on_ranks(fail_alone, gpus=0, nodes=2)


def test_buffers_are_broadcast_as_the_contiguous_tensors_that_nccl_needs(monkeypatch):
    def broadcast(tensor, source):
        assert tensor.is_contiguous() and source == 0
        tensor.copy_(torch.arange(6.0).view(3, 2))

    monkeypatch.setattr(torch.distributed, "broadcast", broadcast)
    model = torch.nn.Module()
    model.register_buffer("filters", torch.zeros(2, 3).T)
    broadcast_from_rank_0(model.buffers())
    assert model.filters.tolist() == [[0, 1], [2, 3], [4, 5]]


def test_lightnings_start_up_messages_are_not_shown():
    logging.getLogger("lightning.pytorch").setLevel(logging.INFO)
    launch_fabric(Ranks(torch.device("cpu")))
    assert not rank_zero_module.log.isEnabledFor(logging.INFO)
