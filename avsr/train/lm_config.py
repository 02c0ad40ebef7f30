"""The `lm` section of a config: a language model and its training."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from avsr.config import Section, optional
from avsr.models.config import PartConfig


class LMConfig(Section):
    model: PartConfig = PartConfig(name="transformer")
    text: str | None = None  # a file with one sentence a line; null for the training text
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 64  # sentences
    batch_tokens: PositiveInt | None = optional(None)  # with padding; it replaces `batch_size`
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05
