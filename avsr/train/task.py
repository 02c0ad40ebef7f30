"""What the training loop needs to know of a recogniser or a language model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

SomeBatch = TypeVar("SomeBatch")


class BatchedSet(NamedTuple):
    batches: Dataset[Any]  # maps a `BatchPlan` (example indices and a seed) to a whole batch
    lengths: np.ndarray  # of each example, in frames or tokens


class Task(nn.Module, ABC, Generic[SomeBatch]):
    """A model with its data and its loss. `forward` gives the loss, so that DDP can wrap it."""

    model: nn.Module
    train_set: BatchedSet
    dev_set: BatchedSet
    config_section: str  # "train" or "lm", for messages
    dev_loss_tolerance: float  # a later epoch wins if its dev loss is at most this times the best

    def __init__(self) -> None:
        super().__init__()
        # DDP has to look for unused parameters, and prints a long warning if it finds none.
        self.unused = nn.Parameter(torch.zeros(1))

    def move(self, device: torch.device) -> None:
        """Move anything that is needed beside the model, such as a teacher, to the device."""

    @abstractmethod
    def forward(self, batch: SomeBatch, shares: Sequence[float] | None) -> Tensor:
        """The training loss: the sum of its terms, each multiplied by its entry in `shares`.

        A share is this batch's fraction of the optimiser step's `term_counts`. None means 1.
        """

    @abstractmethod
    def term_counts(self, batch: SomeBatch) -> Tensor:
        """For each term of the loss, the number of items that it is the mean of."""

    @abstractmethod
    def names(self, batch: SomeBatch) -> list[str]:
        """The batch's example names, for the message that is shown if its loss is not finite."""

    @abstractmethod
    def dev_totals(self, batch: SomeBatch) -> Mapping[str, float]:
        """Sums over one dev batch, such as its loss and its word errors."""

    @abstractmethod
    def dev_figures(self, totals: Mapping[str, float]) -> dict[str, float]:
        """`dev_loss` and any error rates, from the sums over the whole dev set."""

    @abstractmethod
    def memory_advice(self, has_frame_budget: bool) -> str:
        """What to change when memory runs out. The flag says if batches are sized by length."""
