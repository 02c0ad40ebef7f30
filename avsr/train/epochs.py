"""The record of a run's epochs: their figures, the weights to keep, and when to stop."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from avsr.train.config import TrainConfig


@dataclass
class Epochs:
    config: TrainConfig
    planned: int
    slack: float  # an epoch replaces the kept one up to so many times the lowest dev loss
    history: list[dict[str, float]] = field(default_factory=list)
    kept: dict[str, Tensor] = field(default_factory=dict)  # the one copy of the weights

    @property
    def since_best(self) -> int:
        """Epochs since the lowest dev loss. The curriculum's, on short clips, are not compared."""
        compared = self.history[self.config.curriculum_epochs :]
        losses = [each["dev_loss"] for each in compared if "dev_loss" in each]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    @property
    def stopped_early(self) -> bool:
        """Never within the last epochs that are averaged, whose mean is already under way."""
        patience = self.config.patience
        return bool(patience and self.since_best >= patience and self._into_the_last <= 0)

    @property
    def _into_the_last(self) -> int:
        """How many of the last `average` epochs are done; 0 or less before them."""
        return min(len(self.history), len(self.history) - self.planned + self.config.average)

    def keep(self, weights: Mapping[str, Tensor]) -> None:
        """Take, average in or pass over the weights of the epoch last recorded."""
        place = self._place_in_the_mean()
        for key, value in weights.items() if place else ():
            value = value.to("cpu", copy=True)
            joins = place > 1 and value.is_floating_point()
            self.kept[key] = self.kept[key].lerp_(value, 1 / place) if joins else value

    def _place_in_the_mean(self) -> int:
        """1 to begin afresh, and 0 to stay out."""
        if self.config.average == 1:
            losses = [each.get("dev_loss", 0) for each in self.history]
            return int(losses[-1] <= self.slack * min(losses))
        if self._into_the_last > 0:
            return self._into_the_last
        # For an early stop, the mean begins at the best epoch.
        place = self.since_best + 1
        return place if self.config.patience and place <= self.config.average else 0
