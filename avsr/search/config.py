"""Settings of the search. Changing them never retrains a model."""

from collections.abc import Collection
from typing import Literal, NamedTuple, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from avsr.config import Section

Precision = Literal["auto", "fp32", "bf16", "int8"]
# The heads that can be decoded. "classifier" classifies isolated words, and "custom" is any other
# head that decodes its own output.
HeadKind = Literal["ctc", "decoder", "transducer", "classifier", "custom"]
HEAD_KINDS: tuple[HeadKind, ...] = get_args(HeadKind)

BATCH_KEYS = {"batch_frames", "gpu_batch_frames"}  # settings that change no result


class SearchConfig(Section):
    """The `search` section of a config."""

    grammar: bool = True  # restrict the output to the model's grammar, if it has one
    beam: int = Field(1, ge=1, le=1000)
    ctc_weight: float = Field(0.3, ge=0, le=1)  # the attention decoder has 1 - ctc_weight
    # How many next tokens of each hypothesis get a CTC score; null means 1.5 times the beam.
    pre_beam: PositiveInt | None = None
    lm_weight: NonNegativeFloat = 0.3  # the weight of the language model, if there is one
    # Whether the language model helps to choose the `pre_beam` tokens; in Auto-AVSR it does not.
    lm_in_pre_beam: bool = True
    length_bonus: float = 0.0  # added to the score for each token
    length_normalised: bool = False  # rank hypotheses by their score per token, as fairseq does
    max_tokens: PositiveInt | None = None  # there is always a limit of one token per frame
    nbest: int = Field(1, ge=1, le=1000)
    spelling: bool = False  # replace each word by the nearest one of the training text
    # Mix the audio-only, video-only and audio-visual encoder outputs, weighted by confidence.
    blend: bool = False
    precision: Precision = "auto"
    batch_frames: PositiveInt = 2400  # the most video frames in one batch on a CPU
    # The same on a GPU. The frontends (feature extractors) still get `batch_frames` at a time.
    gpu_batch_frames: PositiveInt = 12800

    @model_validator(mode="after")
    def _check_nbest(self) -> Self:
        if self.nbest > self.beam:
            raise ValueError(f"nbest is {self.nbest}, but beam is only {self.beam}; raise beam")
        return self

    def max_batch_frames(self, on_gpu: bool) -> int:
        return self.gpu_batch_frames if on_gpu else self.batch_frames


class Method(NamedTuple):
    """The decoding algorithm that the settings select, given a model's output heads.

    "greedy" is the best CTC path, "prefix" CTC prefix beam search, and "joint" CTC with attention.
    """

    kind: Literal["greedy", "prefix", "attention", "joint", "transducer", "classifier", "custom"]
    grammar: bool
    lm: bool

    @classmethod
    def of(
        cls, search: SearchConfig, heads: Collection[HeadKind], has_grammar: bool, has_lm: bool
    ) -> "Method":
        for kind in ("classifier", "custom"):  # these heads decode their own output
            if kind in heads:
                return cls(kind, False, False)
        grammar, lm = search.grammar and has_grammar, search.lm_weight > 0 and has_lm
        if "ctc" not in heads or search.ctc_weight < 1:
            if "transducer" in heads:
                return cls("transducer", grammar, False)
            if "decoder" in heads:
                joint = "ctc" in heads and search.ctc_weight > 0
                return cls("joint" if joint else "attention", grammar, lm)
        plain = search.beam == 1 and not (lm or search.length_bonus or search.max_tokens)
        return cls("greedy" if plain else "prefix", grammar, lm)

    @property
    def name(self) -> str:
        """A name such as `joint+grammar+lm`. The best CTC path through a grammar is `grammar`."""
        name = self.kind + "+grammar" * self.grammar + "+lm" * self.lm
        return name.removeprefix("greedy+")
