"""What the training loop needs to know of a recogniser or a language model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

SomeBatch = TypeVar("SomeBatch")


class Clips(NamedTuple):
    batches: Dataset[Any]  # indexed by a `BatchPlan`
    frames: np.ndarray  # of each clip


class Task(ABC, Generic[SomeBatch]):
    model: nn.Module
    train: Clips
    dev: Clips
    section: str  # of the config, for advice
    dev_loss_slack: float  # an epoch replaces the kept one up to so many times the lowest dev loss

    @abstractmethod
    def move(self, device: torch.device) -> None:
        """Take whatever is needed beside the model to this rank's device."""

    @abstractmethod
    def counts(self, batch: SomeBatch) -> Tensor:
        """For each term of the loss, how many things it is the mean of. Worked out on the host."""

    @abstractmethod
    def loss(self, batch: SomeBatch, shares: Sequence[float] | None) -> Tensor:
        """The sum of the terms, each times its share."""

    @abstractmethod
    def names(self, batch: SomeBatch) -> list[str]:
        """What a user would look up, if the batch's loss were not finite."""

    @abstractmethod
    def tally(self, batch: SomeBatch) -> Mapping[str, float]:
        """What a dev batch adds to the totals."""

    @abstractmethod
    def figures(self, totals: Mapping[str, float]) -> dict[str, float]:
        """`dev_loss` and any others."""

    @abstractmethod
    def memory_advice(self, budgeted: bool) -> str:
        """The settings to change when memory runs out."""
