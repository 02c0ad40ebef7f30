"""One rank's loaders, which give each batch with its share of the optimiser's step."""

import gc
import shutil
import signal
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from avsr.data.plans import BatchPlans
from avsr.parallel import in_cluster_job, usable_cores
from avsr.train.hosts import Hosts
from avsr.train.ranks import Ranks

_MOST_WORKERS = 12
_BYTES_A_WORKER = 2**28


class Piece(NamedTuple):
    batch: Any
    filler: bool
    shares: list[float] | None = None  # of each term of the loss; None if it is the whole step


class Feed(DataLoader[Any]):
    """`turns` batches of each rank make a step. Without `counts`, batches get no shares."""

    sampler: BatchPlans

    def __init__(
        self,
        batches: Dataset[Any],
        plans: BatchPlans,
        hosts: Hosts,
        workers: int,
        pinned: bool,
        turns: int = 1,
        counts: Callable[[Any], Tensor] | None = None,
    ) -> None:
        super().__init__(
            batches,
            batch_size=None,
            sampler=plans,
            num_workers=workers,
            persistent_workers=workers > 0,
            multiprocessing_context="fork" if workers else None,  # so they share the index
            worker_init_fn=start_worker,
            pin_memory=pinned,
            generator=torch.Generator(),  # or the loader would draw from the network's numbers
        )
        self.hosts, self.turns, self.counts = hosts, turns, counts

    def batches(self) -> Iterator[Any]:
        """Without shares, for which the ranks would have to talk."""
        return super().__iter__()

    def __iter__(self) -> Iterator[Piece]:  # type: ignore[override]
        fillers = (plan.filler for plan in self.sampler)
        pieces = map(Piece, self.batches(), fillers)
        if not self.counts or self.turns * self.hosts.count == 1:
            yield from pieces
            return
        while step := list(islice(pieces, self.turns)):
            counts = torch.stack([self.counts(x.batch) * (not x.filler) for x in step])
            shares = counts.double() / self.hosts.sum(counts.sum(0)).clamp(min=1)
            for piece, own in zip(step, shares.tolist(), strict=True):
                yield piece._replace(shares=own)


def loader_workers(ranks: Ranks) -> int:
    """Batches reach the trainer through shared memory, of which Docker gives only 64 MB."""
    if ranks.device.type == "cpu":
        return 0  # they would take cores from the network
    cores = usable_cores() // (1 if in_cluster_job() else ranks.on_node)
    room = shutil.disk_usage(Path("/dev/shm")).free // _BYTES_A_WORKER // ranks.on_node
    return max(0, min(cores - 1, _MOST_WORKERS, room))


def start_worker(_: int = 0) -> None:
    # The garbage collector writes to every object that it visits, which would copy the parent's.
    gc.freeze()
    # Slurm signals every process, and a worker's death would end the run before its checkpoint.
    for number in (signal.SIGTERM, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
