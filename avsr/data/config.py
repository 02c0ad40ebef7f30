"""Settings of the networks' inputs and of their augmentation."""

from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from avsr.config import Section


class VideoConfig(Section):
    """What a network sees of the mouth crop."""

    region: tuple[PositiveInt, PositiveInt] = (88, 88)  # height and width, about the centre
    size: tuple[PositiveInt, PositiveInt] = (88, 88)  # what the region is scaled to
    # Mean and deviation on a scale of 0 to 1, or null for each clip's own.
    normalise: tuple[float, PositiveFloat] | None = (0.421, 0.165)


class AudioConfig(Section):
    """What a network hears."""

    kind: Literal["logmel", "spectrogram", "waveform"] = "logmel"
    bins: int = Field(80, ge=1, le=128)  # of the log-mel; a spectrogram has window / 2 + 1
    window: int = Field(400, ge=160, le=4096)  # samples; the hop is 160
    pitch: bool = False  # three more values beside the bins

    @model_validator(mode="after")
    def _pitch_joins_a_spectrum(self) -> Self:
        if self.pitch and self.kind == "waveform":
            raise ValueError("a waveform takes no pitch; remove pitch or set kind to logmel")
        return self


class AugmentConfig(Section):
    # These two need word timings.
    splice: float = Field(0, ge=0, le=1)  # chance, at each word, of going on in another clip
    trim: float = Field(0, ge=0, le=1)  # share of batches that lose most of their outer silence

    stutter: float = Field(0, ge=0, le=0.4)  # chance of dropping a frame, and of doubling it
    shift: float = Field(0, ge=0)  # crop pixels
    zoom: float = Field(0, ge=0, lt=0.5)
    flip: bool = False
    babble: float = Field(0, ge=0, le=1)  # share of clips
    snr: tuple[float, float] = (-5, 20)  # dB
    frequency_mask: float = Field(0, ge=0, le=1)  # widest hidden band, as a share of the bins
