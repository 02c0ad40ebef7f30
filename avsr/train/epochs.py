"""Per-epoch metrics (`figures`), early stopping, and the selection or averaging of weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

from avsr.train.config import TrainConfig


@dataclass
class EpochHistory:
    """The metrics of the finished epochs, and the weights that are selected so far.

    Only one copy of the weights is held: the best epoch's, or a running mean.
    """

    config: TrainConfig
    planned: int  # epochs
    tolerance: float  # an epoch is selected if its dev loss is at most this times the lowest
    figures: list[dict[str, float]] = field(default_factory=list)
    selected_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return len(self.figures) == self.planned or self.stopped_early

    @property
    def since_best(self) -> int:
        """Epochs since the lowest dev loss, ignoring the curriculum's epochs on short clips."""
        compared = self.figures[self.config.curriculum_epochs :]
        losses = [each["dev_loss"] for each in compared if "dev_loss" in each]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0

    @property
    def stopped_early(self) -> bool:
        """Never true during the final epochs that are averaged, since their mean has begun."""
        patience = self.config.patience
        return bool(patience and self.since_best >= patience and self._averaged_epochs <= 0)

    @property
    def _averaged_epochs(self) -> int:
        """How many of the last `average` epochs are done; 0 or less before them."""
        return min(len(self.figures), len(self.figures) - self.planned + self.config.average)

    def select(self, weights: Mapping[str, Tensor]) -> None:
        """Select the last epoch's weights, add them to the average, or ignore them."""
        place = self._position_in_average()
        for key, value in weights.items() if place else ():
            value = value.to("cpu", copy=True)
            if place > 1 and value.is_floating_point():
                value = self.selected_weights[key].lerp_(value, 1 / place)
            self.selected_weights[key] = value

    def _position_in_average(self) -> int:
        """The last epoch's position among those averaged: 1 starts anew, 0 leaves it out."""
        if self.config.average == 1:
            losses = [each.get("dev_loss", 0) for each in self.figures]
            return int(losses[-1] <= self.tolerance * min(losses))
        if self._averaged_epochs > 0:
            return self._averaged_epochs
        # For an early stop, the mean begins at the best epoch.
        place = self.since_best + 1
        return place if self.config.patience and place <= self.config.average else 0
