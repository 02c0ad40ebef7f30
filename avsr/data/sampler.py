"""The batch sampler. An epoch's batches depend only on the seed and the epoch's number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler

_BUCKETS_AN_OCTAVE = 8  # buckets for each doubling of length; lengths in one differ by up to 9%


class BatchPlan(NamedTuple):
    """The indices of one batch's utterances (clips), and the seed of its augmentation."""

    seed: tuple[int, ...]
    clips: list[int]
    filler: bool = False  # a repeated batch of zero loss weight, so all ranks run as many steps
    settling: bool = False  # true in the last epochs, where fewer faces and voices are augmented
    part: int = 0  # with `split_batches`, the rank whose share of the batch `clips` is


@dataclass
class BucketBatchSampler(Sampler[BatchPlan]):
    """A distributed batch sampler that yields every clip once an epoch, in a new order.

    An epoch's batches are the same for any number of `ranks` (training processes). They are dealt
    out round-robin or, with `split_batches`, each is divided among the ranks. If `budget`, the most
    frames in a batch, is set, clips are bucketed by length and `batch_size` is ignored.
    """

    frames: np.ndarray  # the length of each clip
    batch_size: int
    seed: int
    budget: int | None = None
    limits: Sequence[int | None] = ()  # a length curriculum: each epoch's longest clip, in frames
    settle: float = 0  # the share of the epochs, at the end, whose batches are `settling`
    rank: int = 0
    ranks: int = 1
    split_batches: bool = False

    def __post_init__(self) -> None:
        octaves = np.log2(self.frames.clip(min=1))
        self._buckets = np.ceil(_BUCKETS_AN_OCTAVE * octaves).astype(np.uint8)
        self._sizes_within: dict[int | None, np.ndarray] = {}
        self.start(0)

    def start(self, epoch: int, done: int = 0) -> None:
        """Go to `epoch`, skipping the `done` batches that all ranks together have finished."""
        self.epoch, self.done = epoch, done

    def batches(self, epoch: int) -> int:
        """The number of batches in the epoch, over all ranks."""
        return len(self._sizes(self._limit(epoch)))

    def __len__(self) -> int:
        left = self.batches(self.epoch) - self.done
        return left if self.split_batches else -(-left // self.ranks)

    def __iter__(self) -> Iterator[BatchPlan]:
        limit, rng = self._limit(self.epoch), np.random.default_rng([self.seed, self.epoch])
        order, sizes = rng.permutation(self._within(limit)), self._sizes(limit)
        ends, epochs = sizes.cumsum(), len(self.limits)
        settling = 0 < epochs - self.epoch <= self.settle * epochs
        if self.budget:
            order = order[self._buckets[order].argsort(kind="stable")]
            shuffled = rng.permutation(len(sizes))
            sizes, ends = sizes[shuffled], ends[shuffled]
        for step in range(len(self)):
            at = self.done + (step if self.split_batches else step * self.ranks + self.rank)
            own = min(at, len(sizes) - 1)
            clips = order[ends[own] - sizes[own] : ends[own]].tolist()
            plan = BatchPlan((self.seed, self.epoch, own + 1), clips, own < at, settling)
            if self.split_batches:
                part = clips[self.rank :: self.ranks]
                plan = plan._replace(clips=part or clips[:1], filler=not part, part=self.rank)
            yield plan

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
    """Batch sizes from the shortest bucket up. Leftover clips join the next bucket."""
    sizes, left = list[int](), 0
    for bucket in np.unique(buckets):
        lengths = frames[buckets == bucket]
        size = max(1, budget // int(lengths.max()))
        full, left = divmod(left + len(lengths), size)
        sizes += [size] * full
    return np.array(sizes + [left] * (left > 0), int)
