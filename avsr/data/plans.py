"""Which clips make up each batch. An epoch's batches depend only on the seed and its number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler

_BUCKETS_AN_OCTAVE = 8  # so the clips of a bucket differ by 9% at most


class BatchPlan(NamedTuple):
    seed: tuple[int, ...]  # of the batch's augmentation
    clips: list[int]
    filler: bool = False  # it counts for nothing, and only keeps a rank in step with the others
    settling: bool = False  # it is of the last epochs, which have fewer disguises


@dataclass
class BatchPlans(Sampler[BatchPlan]):
    """Every clip once an epoch, in a new order.

    An epoch's batches are the same for any number of ranks, which take them in turn. With a
    `budget` of frames, a batch holds clips of like length, and each rank has about as much to do.
    """

    frames: np.ndarray  # of each clip
    batch_size: int
    seed: int
    budget: int | None = None
    limits: Sequence[int | None] = ()  # of each epoch: longer clips sit it out
    settle: float = 0  # the share of the epochs, at the end, whose batches are `settling`
    rank: int = 0
    ranks: int = 1

    def __post_init__(self) -> None:
        octaves = np.log2(self.frames.clip(min=1))
        self._buckets = np.ceil(_BUCKETS_AN_OCTAVE * octaves).astype(np.uint8)
        self._sizes_within: dict[int | None, np.ndarray] = {}
        self.start(0)

    def start(self, epoch: int, done: int = 0) -> None:
        """Go to an epoch, of whose batches the ranks have together `done` so many."""
        self.epoch, self.done = epoch, done

    def batches(self, epoch: int) -> int:
        """Of all ranks together."""
        return len(self._sizes(self._limit(epoch)))

    def __len__(self) -> int:
        return -((self.done - self.batches(self.epoch)) // self.ranks)

    def __iter__(self) -> Iterator[BatchPlan]:
        limit, rng = self._limit(self.epoch), np.random.default_rng([self.seed, self.epoch])
        order, sizes = rng.permutation(self._within(limit)), self._sizes(limit)
        ends, epochs = sizes.cumsum(), len(self.limits)
        settling = 0 < epochs - self.epoch <= self.settle * epochs
        if self.budget:
            order = order[self._buckets[order].argsort(kind="stable")]
            shuffled = rng.permutation(len(sizes))
            sizes, ends = sizes[shuffled], ends[shuffled]
        for at in range(self.done + self.rank, self.done + len(self) * self.ranks, self.ranks):
            own = min(at, len(sizes) - 1)
            clips = order[ends[own] - sizes[own] : ends[own]].tolist()
            yield BatchPlan((self.seed, self.epoch, own + 1), clips, own < at, settling)

    def _limit(self, epoch: int) -> int | None:
        return self.limits[epoch] if epoch < len(self.limits) else None

    def _within(self, limit: int | None) -> np.ndarray:
        return np.flatnonzero(self.frames <= (limit or np.inf))

    def _sizes(self, limit: int | None) -> np.ndarray:
        """The number of clips in each batch."""
        if limit not in self._sizes_within:
            clips = self._within(limit)
            self._sizes_within[limit] = (
                _budgeted_sizes(self.frames[clips], self._buckets[clips], self.budget)
                if self.budget
                else _even_sizes(len(clips), self.batch_size)
            )
        return self._sizes_within[limit]


def _even_sizes(clips: int, most: int) -> np.ndarray:
    count = -(-clips // most)
    size, larger = divmod(clips, count or 1)
    return size + (np.arange(count) < larger)


def _budgeted_sizes(frames: np.ndarray, buckets: np.ndarray, budget: int) -> np.ndarray:
    """From the shortest bucket up. Clips that fill no batch join the next bucket's."""
    sizes, left = list[int](), 0
    for bucket in np.unique(buckets):
        lengths = frames[buckets == bucket]
        size = max(1, budget // int(lengths.max()))
        full, left = divmod(left + len(lengths), size)
        sizes += [size] * full
    return np.array(sizes + [left] * (left > 0), int)
