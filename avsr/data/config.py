"""Settings of the networks' inputs and of their augmentation."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from avsr.config import Section, optional


class VideoConfig(Section):
    """Which region of the mouth crop the model reads, at what size, and how it is normalised."""

    region: tuple[PositiveInt, PositiveInt] = (88, 88)  # height and width of the centre
    size: tuple[PositiveInt, PositiveInt] = (88, 88)  # what the region is scaled to
    # Mean and deviation on a scale of 0 to 1, or null for each clip's own.
    normalise: tuple[float, PositiveFloat] | None = (0.421, 0.165)


class LandmarkConfig(Section):
    """Which of the 68 facial landmarks the model reads."""

    points: Literal[20, 33, 68] = 33  # the lips; the lips and the jaw; the whole face


class AudioConfig(Section):
    """The model's acoustic features."""

    kind: Literal["logmel", "spectrogram", "waveform"] = "logmel"
    bins: int = Field(80, ge=1, le=128)  # of the log-mel; a spectrogram has window / 2 + 1
    window: int = Field(400, ge=160, le=4096)  # samples; the hop is 160
    pitch: bool = False  # append three pitch features

    @model_validator(mode="after")
    def _check_pitch(self) -> Self:
        if self.pitch and self.kind == "waveform":
            raise ValueError("a waveform takes no pitch; remove pitch or set kind to logmel")
        return self


def _share() -> Any:
    return optional(0.0, ge=0, le=1)


class AugmentConfig(Section):
    """Data augmentation. Everything is off by default."""

    # These four need word timings.
    splice: float = Field(0, ge=0, le=1)  # probability of changing clip at each word
    trim: float = Field(0, ge=0, le=1)  # share of batches that lose most of their outer silence
    excerpts: float = _share()  # of batches that hold short windows around rare words
    variable_length: bool = optional(False)  # cut each clip anywhere outside its words

    stutter: float = Field(0, ge=0, le=0.4)  # chance of dropping a frame, and of doubling it
    speed: float = optional(0.0, ge=0, le=0.5)  # speed perturbation: the largest change
    mixup: float = optional(0.0, ge=0)  # the beta distribution's parameter
    disguise: float = _share()  # of clips that get speaker perturbation
    balance: float = _share()  # oversamples speakers who have few clips; 0 is off

    shift: float = Field(0, ge=0)  # crop pixels
    zoom: float = Field(0, ge=0, lt=0.5)
    flip: bool = False
    cutout: float = _share()  # side of a masked square, as a share of the picture

    # The share of clips with each noise; no clip has two.
    babble: float = Field(0, ge=0, le=1)
    white: float = _share()
    recordings: float = _share()
    speaker: float = _share()  # a competing sentence
    noise_folder: str | None = optional(None)  # of the recordings
    snr: tuple[float, float] = (-5, 20)  # dB
    speaker_snr: tuple[float, float] = optional((-5.0, 10.0))

    # The share of clips with each corruption; see avsr.data.damage.
    covered: float = _share()
    blurred: float = _share()
    dropped: float = _share()
    turned: float = _share()
    muted: float = _share()
    out_of_step: float = _share()

    # SpecAugment. Each stream has its own time masks.
    frequency_mask: float = Field(0, ge=0, le=1)  # widest masked band, as a share of the bins
    time_mask: float = _share()  # longest masked span, as a share of the clip
    time_masks: int = optional(1, ge=1, le=100)
    time_mask_seconds: float = optional(0.0, ge=0, le=1)  # seconds; one mask a second

    @property
    def changes_sound(self) -> bool:
        noises = self.babble, self.white, self.recordings, self.speaker
        return any((*noises, self.muted, self.time_mask, self.time_mask_seconds))

    @model_validator(mode="after")
    def _check_noise_shares(self) -> Self:
        if self.babble + self.white + self.recordings + self.speaker > 1 + 1e-9:
            raise ValueError("babble, white, recordings and speaker add up to over 1; lower one")
        if bool(self.recordings) != bool(self.noise_folder):
            raise ValueError("set recordings, the share of clips, together with noise_folder")
        return self
