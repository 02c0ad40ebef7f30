"""Which clips make up each batch. An epoch's batches depend only on the seed and its number."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch.utils.data import Sampler


class BatchPlan(NamedTuple):
    seed: tuple[int, ...]  # of the batch's augmentation
    clips: list[int]
    frames: int = 0  # the length of its bucket, to pad to; 0 where batches have no buckets


class BatchPlans(Sampler[BatchPlan]):
    """Every clip once an epoch, in a new order."""

    def __init__(self, clips: int, batch_size: int, seed: int) -> None:
        self.clips, self.batch_size, self.seed, self.epoch = clips, batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-self.clips // self.batch_size)

    def __iter__(self) -> Iterator[BatchPlan]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.clips)
        for number, clips in enumerate(np.array_split(order, len(self)) if self.clips else [], 1):
            yield BatchPlan((self.seed, self.epoch, number), clips.tolist())
