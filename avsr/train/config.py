"""An experiment's config: a system, and how it is trained and searched."""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from avsr.config import Section, optional
from avsr.data.config import AugmentConfig
from avsr.data.streams import View
from avsr.models.config import PartConfig, SystemConfig
from avsr.search.config import Precision, SearchConfig

# Keys of `train` that do not bear on what is learnt.
EXECUTION_KEYS = {"compile", "checkpoint_activations", "checkpoint_minutes"}

_FEWEST_CLIPS = 100  # fewer than these get no more epochs

_Decay = Annotated[float, Field(ge=0, lt=1)]


class TeacherConfig(Section):
    teacher: str  # a saved model's folder, or a config, which is then trained first
    streams: View | None = None  # what it reads; null for the most that it can


class DistilConfig(TeacherConfig):
    weight: PositiveFloat = 1.0
    temperature: PositiveFloat = 1.0


class PseudoLabelConfig(TeacherConfig):
    """The teacher may also be Whisper, by its name on Hugging Face or its folder."""

    confidence: float = Field(0.5, ge=0, le=1)  # that every word of a kept clip must reach
    language: str | None = None  # of the speech, such as en; Whisper needs it
    aligner: str | None = None  # the model or config that times the words; null for the teacher


class CurriculumStage(Section):
    epochs: PositiveInt
    max_frames: PositiveInt


class TrainConfig(Section):
    # The views that every batch is trained on; null for all that the frontends allow.
    streams: list[View] | None = Field(None, min_length=1)
    epochs: NonNegativeInt | Literal["auto"] = 40  # 0 takes `init` as it is, to score it
    auto_epochs: PositiveInt = optional(40)  # what `auto` comes to for 1,000 clips
    settle: float = optional(0.0, ge=0, le=1)  # share of the epochs, the last, with fewer disguises
    batch_size: PositiveInt = 8
    batch_frames: PositiveInt | None = optional(None)  # with padding; it replaces `batch_size`
    accumulate: PositiveInt = optional(1)  # batches in a step, which the GPUs share
    max_frames: PositiveInt | None = optional(None)  # longer training clips are left out
    curriculum: tuple[CurriculumStage, ...] = optional(())  # the first epochs, on shorter clips
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 4e-3
    warmup: float = Field(0.08, ge=0, lt=1)  # share of the steps; the rate then falls to zero
    schedule: Literal["linear", "cosine"] = optional("linear")  # the shape of that fall
    pretrained_rate: PositiveFloat = optional(0.01)  # share of the rate for a pretrained frontend
    betas: tuple[_Decay, _Decay] = optional((0.9, 0.999))  # AdamW's
    weight_decay: NonNegativeFloat = 0.05
    gradient_clip: PositiveFloat = 2.0
    precision: Precision = "auto"
    average: PositiveInt = optional(1)  # above 1, keep the mean weights of so many last epochs
    patience: PositiveInt | None = optional(None)  # epochs with no lower dev loss, before a stop
    compile: bool | Literal["auto"] = optional("auto")
    checkpoint_activations: bool = optional(False)
    checkpoint_minutes: PositiveFloat = optional(15.0)
    # Of a word corpus, train on these words alone, or on a seeded draw of so many.
    words: PositiveInt | tuple[str, ...] | None = optional(None)
    pseudo_labels: PseudoLabelConfig | None = optional(None)
    distil: DistilConfig | None = optional(None)
    init: str | None = None  # a saved model's folder to start from, or a config to train first
    init_parts: tuple[str, ...] = ()  # such as frontends.video; none for all that both have
    seed: NonNegativeInt = Field(0, lt=2**32)

    @model_validator(mode="after")
    def _there_is_a_model(self) -> Self:
        if not (self.epochs or self.init):
            raise ValueError("epochs is 0, and there is no model to start from; give --init")
        return self

    def longest_clips(self, clips: int) -> list[int | None]:
        """Each epoch's limit on the frames of a clip."""
        epochs = self.epochs
        if epochs == "auto":  # four times the clips get half the epochs, and so twice the time
            epochs = math.ceil(self.auto_epochs * math.sqrt(1000 / max(clips, _FEWEST_CLIPS)))
        limits: list[int | None] = [
            min(stage.max_frames, self.max_frames or stage.max_frames)
            for stage in self.curriculum
            for _ in range(stage.epochs)
        ]
        return (limits + [self.max_frames] * epochs)[:epochs]

    @property
    def curriculum_epochs(self) -> int:
        return sum(stage.epochs for stage in self.curriculum)

    @property
    def lenders(self) -> tuple[str | None, ...]:
        """The starting model, the teacher, the labeller and the aligner."""
        labels = self.pseudo_labels
        labellers = (labels.teacher, labels.aligner) if labels else (None, None)
        return self.init, self.distil.teacher if self.distil else None, *labellers


class LMConfig(Section):
    """The `lm` section: a language model and its training."""

    model: PartConfig = PartConfig(name="transformer")
    text: str | None = None  # a file with one sentence a line; null for the training text
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 64  # sentences
    batch_tokens: PositiveInt | None = optional(None)  # with padding; it replaces `batch_size`
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05


class ExperimentConfig(SystemConfig):
    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()
    lm: LMConfig | None = None
    search: SearchConfig = SearchConfig()

    @model_validator(mode="after")
    def _the_word_stays_where_it_is_read(self) -> Self:
        centred = any(x.options.get("pooling") == "centre" for x in self.model.heads.values())
        if self.augment.variable_length and (self.model.window or centred):
            raise ValueError(
                "variable_length moves the word from the middle, where a window or centre pooling "
                "reads it; turn one off"
            )
        return self
