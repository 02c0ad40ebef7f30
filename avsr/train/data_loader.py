"""The data loaders of one training process (rank), which group batches into optimiser steps."""

import gc
import math
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lightning.pytorch.utilities import CombinedLoader
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from avsr.data.sampler import BucketBatchSampler
from avsr.parallel import ignore_signals, in_cluster_job, usable_cores
from avsr.train.config import TrainConfig
from avsr.train.distributed import Ranks
from avsr.train.task import Task

_MAX_WORKERS = 12
_BYTES_PER_WORKER = 2**28


class MicroBatch(NamedTuple):
    batch: Any
    shares: list[float] | None  # its weight in each term of the loss; None if it is a whole step
    is_filler: bool  # a dummy batch of zero weight, so that all ranks run equally many batches


class StepLoader:
    """Gives the micro-batches of each optimiser step, `accumulate` of them on each rank.

    `term_counts` tells how many items each term of a batch's loss is the mean of. Weighting the
    terms by their share of the step's counts gives the gradient of one large batch. `plans` yields
    each batch's example indices and random seed, which the dataset `batches` turns into tensors.
    """

    def __init__(
        self,
        batches: Dataset[Any],
        plans: BucketBatchSampler,
        ranks: Ranks,
        workers: int,
        accumulate: int = 1,
        term_counts: Callable[[Any], Tensor] | None = None,
    ) -> None:
        self.plans, self.ranks, self.accumulate = plans, ranks, accumulate
        self.batches_per_step = accumulate * ranks.batches_at_once
        self.term_counts = term_counts if accumulate * ranks.count > 1 else None
        self.loader = DataLoader(
            batches,
            batch_size=None,
            sampler=plans,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context="fork" if workers else None,  # to share the clip tables
            worker_init_fn=start_worker,
            pin_memory=ranks.device.type == "cuda",
            generator=torch.Generator(),  # or it would draw from the model's random numbers
        )

    def steps_per_epoch(self) -> list[int]:
        """Each epoch's number of steps. A curriculum leaves long clips out of the first epochs."""
        epochs = range(len(self.plans.limits))
        return [math.ceil(self.plans.batches(epoch) / self.batches_per_step) for epoch in epochs]

    def steps(self, epoch: int, skip_batches: int = 0) -> Iterator[list[MicroBatch]]:
        self.plans.start(epoch, skip_batches)
        batches = zip(self.loader, (plan.filler for plan in self.plans), strict=True)
        while step := list(islice(batches, self.accumulate)):
            shares: list[Any] = [None] * len(step)
            if self.term_counts:
                counts = torch.stack([self.term_counts(x) * (not filler) for x, filler in step])
                shares = (counts.double() / self.ranks.sum(counts.sum(0)).clamp(min=1)).tolist()
            yield [
                MicroBatch(x, own, filler) for (x, filler), own in zip(step, shares, strict=True)
            ]


@contextmanager
def make_loaders(
    task: Task[Any], config: TrainConfig, ranks: Ranks
) -> Iterator[tuple[StepLoader, StepLoader]]:
    """The training and dev loaders. Their workers end with the block, however it ends."""
    plans = partial(
        BucketBatchSampler,
        batch_size=config.batch_size,
        seed=config.seed,
        budget=config.batch_frames,
        rank=ranks.rank,
        ranks=ranks.count,
    )
    (train_batches, train_lengths), (dev_batches, dev_lengths) = task.train_set, task.dev_set
    limits, workers = config.epoch_frame_limits(len(train_lengths)), loader_workers(ranks)
    train_plans = plans(
        train_lengths, limits=limits, settle=config.settle, split_batches=ranks.split_batches
    )
    accumulate = math.ceil(config.accumulate / ranks.batches_at_once)
    train = StepLoader(train_batches, train_plans, ranks, workers, accumulate, task.term_counts)
    dev = StepLoader(dev_batches, plans(dev_lengths), ranks, math.ceil(workers / 4))
    try:
        yield train, dev
    finally:
        if workers:  # torch has no public call that ends them
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                CombinedLoader([train.loader, dev.loader]).reset()


def loader_workers(ranks: Ranks) -> int:
    """The number of loader workers that the cores and /dev/shm (64 MB in Docker) allow."""
    # On a CPU they would take cores from the network. Only Linux can safely fork them.
    if ranks.device.type == "cpu" or sys.platform != "linux":
        return 0
    cores = usable_cores() // (1 if in_cluster_job() else ranks.per_node)
    room = shutil.disk_usage(Path("/dev/shm")).free // _BYTES_PER_WORKER // ranks.per_node
    return max(0, min(cores - 1, _MAX_WORKERS, room))


def start_worker(_: int = 0) -> None:
    # The garbage collector writes to every object that it visits, which would copy the parent's.
    gc.freeze()
    # Slurm signals every process, and a worker's death would end the run before its checkpoint.
    ignore_signals("SIGTERM", "SIGUSR2")
