"""The config of an experiment: the model and its inputs, and how it is trained and decoded.

A clip is one utterance, and a frame is a video frame of 40 ms.
"""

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

from avsr.config import Section
from avsr.data.config import AugmentConfig, MaskedPredictionConfig
from avsr.data.streams import View
from avsr.models.config import PartConfig, SystemConfig
from avsr.search.config import SearchConfig

# Keys of `train` that affect speed and memory, but not the trained weights.
EXECUTION_KEYS = {"compile", "checkpoint_activations", "checkpoint_minutes"}

_MIN_CLIPS = 100  # with `epochs: auto`, smaller corpora get as many epochs as this size

_Decay = Annotated[float, Field(ge=0, lt=1)]


class TeacherConfig(Section):
    teacher: str  # a saved model's folder, or a config, which is then trained first
    streams: View | None = None  # its input: v (video), a (audio) or av; null for all it knows


class DistilConfig(TeacherConfig):
    """Knowledge distillation from a teacher model."""

    weight: PositiveFloat = 1.0
    temperature: PositiveFloat = 1.0


class PseudoLabelConfig(TeacherConfig):
    """Pseudo-labelling of clips that have no transcript.

    The teacher may also be Whisper, given by its name on Hugging Face or by its folder.
    """

    confidence: float = Field(0.5, ge=0, le=1)  # a clip is kept if all its words reach this
    language: str | None = None  # of the speech, such as en; Whisper needs it
    aligner: str | None = None  # the model or config that times the words; null for the teacher


class CurriculumStage(Section):
    """A number of epochs that use only clips of up to `max_frames` frames."""

    epochs: PositiveInt
    max_frames: PositiveInt


class TrainConfig(Section):
    """The `train` section of a config."""

    # The inputs that every batch is trained on: v (video), a (audio), av; null for all possible.
    streams: list[View] | None = Field(None, min_length=1)
    epochs: NonNegativeInt | Literal["auto"] = 40  # 0 scores the model `init` without training
    auto_epochs: PositiveInt = 40  # the number of epochs that `auto` gives 1,000 clips
    # The final fraction of the epochs, in which speaker perturbation (augment.disguise) is reduced.
    settle: float = Field(0.0, ge=0, le=1)
    batch_size: PositiveInt = 8
    batch_frames: PositiveInt | None = None  # with padding; it replaces `batch_size`
    accumulate: PositiveInt = 1  # batches per optimiser step, over all GPUs
    max_frames: PositiveInt | None = None  # longer training clips are left out
    curriculum: tuple[CurriculumStage, ...] = ()  # the first epochs, on shorter clips
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 4e-3
    warmup: float = Field(0.08, ge=0, lt=1)  # fraction of the steps; the rate then decays to 0
    schedule: Literal["linear", "cosine"] = "linear"  # the shape of the decay
    # The factor on the learning rate of a pretrained frontend.
    pretrained_rate: PositiveFloat = 0.01
    betas: tuple[_Decay, _Decay] = (0.9, 0.999)  # AdamW's
    weight_decay: NonNegativeFloat = 0.05
    gradient_clip: PositiveFloat = 2.0
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    average: PositiveInt = 1  # average the weights of this many final epochs
    # Stop early after this many epochs without a lower dev loss.
    patience: PositiveInt | None = None
    compile: bool | Literal["auto"] = "auto"
    checkpoint_activations: bool = False
    checkpoint_minutes: PositiveFloat = 15.0
    # For a corpus of isolated words, train on only these words, or on this many drawn at random.
    words: PositiveInt | tuple[str, ...] | None = None
    pseudo_labels: PseudoLabelConfig | None = None
    distil: DistilConfig | None = None
    masked_prediction: MaskedPredictionConfig = MaskedPredictionConfig()  # for `masked_units` heads
    init: str | None = None  # a saved model's folder to start from, or a config to train first
    init_parts: tuple[str, ...] = ()  # to copy, such as frontends.video; empty for all in common
    seed: NonNegativeInt = Field(0, lt=2**32)

    @model_validator(mode="after")
    def _check_epochs(self) -> Self:
        if not (self.epochs or self.init):
            raise ValueError("epochs is 0, and there is no model to start from; give --init")
        if self.masked_prediction.features and not self.init:
            raise ValueError("masked_prediction.features names no model's output; give --init")
        return self

    def epoch_frame_limits(self, clips: int) -> list[int | None]:
        """The maximum clip length, in frames, of each epoch, for a corpus of `clips` clips."""
        epochs = self.epochs
        if epochs == "auto":  # four times the clips get half the epochs, and so twice the time
            epochs = math.ceil(self.auto_epochs * math.sqrt(1000 / max(clips, _MIN_CLIPS)))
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
    def source_model_names(self) -> tuple[str | None, ...]:
        """The models that this run needs: initial, distillation, pseudo-labelling and aligning."""
        labels = self.pseudo_labels
        labellers = (labels.teacher, labels.aligner) if labels else (None, None)
        return self.init, self.distil.teacher if self.distil else None, *labellers


class LMConfig(Section):
    """The `lm` section: a language model and its training."""

    model: PartConfig = PartConfig(name="transformer")
    text: str | None = None  # a file with one sentence a line; null for the training text
    epochs: PositiveInt = 10
    batch_size: PositiveInt = 64  # sentences
    batch_tokens: PositiveInt | None = None  # with padding; it replaces `batch_size`
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05


class ExperimentConfig(SystemConfig):
    """A whole config file, as in `conf/`."""

    augment: AugmentConfig = AugmentConfig()
    train: TrainConfig = TrainConfig()
    lm: LMConfig | None = None
    search: SearchConfig = SearchConfig()

    @model_validator(mode="after")
    def _check_variable_length(self) -> Self:
        centred = any(x.options.get("pooling") == "centre" for x in self.model.heads.values())
        if self.augment.variable_length and (self.model.window or centred):
            raise ValueError(
                "variable_length moves the word from the middle, where a window or centre pooling "
                "reads it; turn one off"
            )
        return self
