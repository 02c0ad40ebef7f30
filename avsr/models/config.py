"""The config of a system: its input features, its tokens and the parts of its network.

A stream is one input of the network. Its source is the modality that it comes from: "video" for
mouth crops and landmarks, or "audio". A plug-in is a user's class, named as `module:Class`.
"""

from collections.abc import Collection, Iterator
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveInt, field_validator, model_validator

from avsr.config import Section
from avsr.data.config import AudioConfig, LandmarkConfig, VideoConfig
from avsr.data.streams import source_of
from avsr.face.spec import CropSpec
from avsr.plugins import is_plugin, resolve
from avsr.text.tokenizer import TokenConfig

StreamName = Literal["video", "landmarks", "audio"]
# What a head predicts, and so how it is decoded. `parts.Head` describes each kind.
HeadKind = Literal[
    "ctc", "decoder", "transducer", "classifier", "custom", "frame_classifier", "masked_units"
]
_CLASSIFIERS = ("classifier", "two_stream_classifier")  # the built-in heads for isolated words


class PartConfig(Section):
    """One part of a network. Keys other than `name` are options, checked when it is built."""

    model_config = ConfigDict(extra="allow")

    name: str

    @property
    def options(self) -> dict[str, Any]:
        return self.model_extra or {}


class HeadConfig(PartConfig):
    """An output head, with the encoding that it takes as input and the weight of its loss."""

    # "output" is the final encoding, and "video" that stream's before fusion. "encoder.N" and
    # "video.N" are layer N of the shared encoder and of the stream's encoder. "video.NAME" and
    # "fused.NAME" are side outputs of the frontend and of the fusion block.
    reads: str = "output"
    weight: float = Field(1.0, ge=0)  # of its loss


class ModelConfig(Section):
    """The `model` section of a config, in the order in which data flows through the parts."""

    # An isolated-word classifier may keep only this many frames from the middle of each clip.
    window: PositiveInt | None = None
    frontends: dict[StreamName, PartConfig] = Field(min_length=1)
    stream_encoders: dict[StreamName, PartConfig] = Field(default_factory=dict)
    fusion: PartConfig | None = None
    word_boundary: bool = False  # tell the encoder which frames lie within a word
    encoder: PartConfig | None = None
    heads: dict[str, HeadConfig] = Field(min_length=1)

    @field_validator("frontends", "stream_encoders", "heads", mode="before")
    @classmethod
    def _null_removes_a_part(cls, parts: Any) -> Any:
        if not isinstance(parts, dict):
            return parts
        return {key: part for key, part in parts.items() if part is not None}

    @model_validator(mode="after")
    def _check_fusion(self) -> Self:
        if len(self.frontends) > 1 and self.fusion is None:
            raise ValueError("two frontends need a 'fusion' block; add one, such as gated_sum")
        return self

    def parts(self) -> Iterator[PartConfig]:
        yield from filter(None, [self.fusion, self.encoder])
        for group in (self.frontends, self.stream_encoders, self.heads):
            yield from group.values()

    @property
    def plugins(self) -> set[str]:
        return {part.name for part in self.parts() if is_plugin(part.name)}

    @property
    def classifies_words(self) -> bool:
        """Whether a head predicts one word or phrase for a whole clip."""
        return "classifier" in self._head_kinds()

    @property
    def predicts_audio_units(self) -> bool:
        """Whether a head is trained on k-means clusters of the audio, and so needs no text."""
        return "masked_units" in self._head_kinds()

    def _head_kinds(self) -> set[str]:
        """Each plug-in head's `kind`. Built-in heads give their name, so torch is not needed."""
        names = ("classifier" if x.name in _CLASSIFIERS else x.name for x in self.heads.values())
        return {resolve(name, {}, "head").kind if is_plugin(name) else name for name in names}

    @property
    def sources(self) -> set[str]:
        return set(map(source_of, self.frontends))

    def streams_from(self, sources: Collection[str]) -> set[str]:
        """`sources` ("video", "audio"), plus this model's streams that are derived from them."""
        return {*sources, *(name for name in self.frontends if source_of(name) in sources)}

    def restricted_to(self, sources: Collection[str]) -> "ModelConfig":
        """This config without the frontends, encoders and heads of other sources."""
        frontends = {k: part for k, part in self.frontends.items() if source_of(k) in sources}
        dropped = self.frontends.keys() - frontends.keys()
        # AV-HuBERT reads one stream through its fusion block, with zeros for the other.
        is_needed = len(frontends) > 1 or (self.fusion and self.fusion.name == "projected_concat")
        fusion = self.fusion if is_needed else None
        parts = {
            "frontends": frontends,
            "stream_encoders": {k: x for k, x in self.stream_encoders.items() if k in frontends},
            "fusion": fusion,
            "heads": {
                name: head
                for name, head in self.heads.items()
                if head.reads.partition(".")[0] not in dropped
                and (fusion or not head.reads.startswith("fused."))
            },
        }
        return ModelConfig.model_validate(dict(self) | parts)


class SystemConfig(Section):
    """Everything that is needed to build a model and to prepare its inputs."""

    crop: CropSpec = CropSpec()
    video: VideoConfig = VideoConfig()
    landmarks: LandmarkConfig = LandmarkConfig()
    audio: AudioConfig = AudioConfig()
    tokens: TokenConfig = TokenConfig()
    model: ModelConfig

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        height, width = self.video.region
        if height > self.crop.height or width > self.crop.width:
            raise ValueError("video.region is larger than the crop; shrink it or enlarge the crop")
        return self

    @model_validator(mode="after")
    def _check_classifier_tokens(self) -> Self:
        # Heads are matched by name and not by kind, so that reading a config imports no plug-in.
        if (
            any(x.name in _CLASSIFIERS for x in self.model.heads.values())
            and self.tokens.kind != "word"
        ):
            raise ValueError("a classifier head needs whole words; set tokens.kind to word")
        return self
