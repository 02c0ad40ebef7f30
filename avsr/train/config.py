"""An experiment's config: a system, and how it is trained and searched."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from avsr.config import Section
from avsr.data.config import AugmentConfig
from avsr.data.streams import View
from avsr.models.config import SystemConfig
from avsr.search.config import Precision, SearchConfig
from avsr.train.lm_config import LMConfig


class TrainConfig(Section):
    # The views that every batch is trained on; null for all that the frontends allow.
    streams: list[View] | None = Field(None, min_length=1)
    epochs: PositiveInt = 40
    batch_size: PositiveInt = 8
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 4e-3
    warmup: float = Field(0.08, gt=0, lt=1)  # share of the steps; the rate then falls to zero
    weight_decay: NonNegativeFloat = 0.05
    gradient_clip: PositiveFloat = 2.0
    precision: Precision = "auto"
    init: str | None = None  # a saved model's folder to start from
    init_parts: tuple[str, ...] = ()  # such as frontends.video; none for all that both have
    seed: NonNegativeInt = Field(0, lt=2**32)


class ExperimentConfig(SystemConfig):
    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()
    lm: LMConfig | None = None
    search: SearchConfig = SearchConfig()
