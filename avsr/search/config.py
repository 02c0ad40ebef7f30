"""Settings of the search. Changing them never retrains a model."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from avsr.config import Section

Precision = Literal["auto", "fp32", "bf16"]


class SearchConfig(Section):
    grammar: bool = True  # keep to the model's grammar, if it has one
    beam: int = Field(1, ge=1, le=1000)
    ctc_weight: float = Field(0.3, ge=0, le=1)  # an attention decoder has the rest
    pre_beam: PositiveInt | None = None  # tokens a hypothesis that CTC scores; null is 1.5 beams
    lm_weight: NonNegativeFloat = 0.3  # of the model's language model, if it has one
    length_bonus: float = 0.0  # for each token
    max_tokens: PositiveInt | None = None  # never more than one a frame
    nbest: int = Field(1, ge=1, le=1000)
    spelling: bool = False  # replace each word by the nearest one of the training text
    precision: Precision = "auto"
    batch_frames: PositiveInt = 2400  # of the clips that are decoded together
