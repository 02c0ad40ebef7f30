"""Settings of the search. Changing them never retrains a model."""

from typing import Literal

from pydantic import PositiveInt

from avsr.config import Section

Precision = Literal["auto", "fp32", "bf16"]


class SearchConfig(Section):
    grammar: bool = True  # keep to the model's grammar, if it has one
    precision: Precision = "auto"
    batch_frames: PositiveInt = 2400  # of the clips that are decoded together
