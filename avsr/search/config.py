"""Settings of the search. Changing them never retrains a model."""

from collections.abc import Collection
from typing import Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from avsr.config import Section, optional

Precision = Literal["auto", "fp32", "bf16"]
Reader = Literal["ctc", "decoder", "transducer", "classifier"]  # the heads that a search can read

BATCH_KEYS = {"batch_frames", "gpu_batch_frames"}  # settings that change no result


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
    blend: bool = optional(False)  # for av, also read each stream alone, and lean on the surer
    precision: Precision = "auto"
    batch_frames: PositiveInt = 2400  # of the clips that are decoded together
    gpu_batch_frames: PositiveInt = optional(12800)  # on a GPU, where frontends take them in parts

    @model_validator(mode="after")
    def _the_beam_holds_the_list(self) -> Self:
        if self.nbest > self.beam:
            raise ValueError(f"nbest is {self.nbest}, but beam is only {self.beam}; raise beam")
        return self

    def frames_at_once(self, on_gpu: bool) -> int:
        return self.gpu_batch_frames if on_gpu else self.batch_frames


class Method(NamedTuple):
    """The search that some settings come to on a given model."""

    kind: Literal["greedy", "prefix", "attention", "joint", "transducer", "classifier"]
    grammar: bool
    lm: bool

    @classmethod
    def of(
        cls, search: SearchConfig, readers: Collection[Reader], has_grammar: bool, has_lm: bool
    ) -> "Method":
        if "classifier" in readers:
            return cls("classifier", False, False)
        grammar, lm = search.grammar and has_grammar, search.lm_weight > 0 and has_lm
        if "ctc" not in readers or search.ctc_weight < 1:
            if "transducer" in readers:
                return cls("transducer", grammar, False)
            if "decoder" in readers:
                joint = "ctc" in readers and search.ctc_weight > 0
                return cls("joint" if joint else "attention", grammar, lm)
        plain = search.beam == 1 and not (lm or search.length_bonus or search.max_tokens)
        return cls("greedy" if plain else "prefix", grammar, lm)

    @property
    def name(self) -> str:
        """Such as `joint+grammar+lm`. The best CTC path through a grammar is just `grammar`."""
        name = self.kind + "+grammar" * self.grammar + "+lm" * self.lm
        return name.removeprefix("greedy+")
