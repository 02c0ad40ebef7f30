"""Settings of the networks' inputs and of their augmentation."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from avsr.config import Section


class VideoConfig(Section):
    """Which region of the mouth crop the model reads, at what size, and how it is normalised."""

    region: tuple[PositiveInt, PositiveInt] = (88, 88)  # height and width of the centre crop
    size: tuple[PositiveInt, PositiveInt] = (88, 88)  # what the region is scaled to
    # Mean and standard deviation of pixels in [0, 1], or null for per-clip normalisation.
    normalise: tuple[float, PositiveFloat] | None = (0.421, 0.165)


class LandmarkConfig(Section):
    """Which of the 68 facial landmarks the model reads."""

    points: Literal[20, 33, 68] = 33  # the lips; the lips and the jaw; the whole face


class AudioConfig(Section):
    """The model's acoustic features."""

    kind: Literal["logmel", "fbank", "spectrogram", "waveform"] = "logmel"  # fbank is AV-HuBERT's
    bins: int = Field(80, ge=1, le=128)  # of the log-mel; a spectrogram has window / 2 + 1
    window: int = Field(400, ge=160, le=4096)  # samples; the hop is 160
    pitch: bool = False  # append three pitch features

    @model_validator(mode="after")
    def _check_pitch(self) -> Self:
        if self.pitch and self.kind in ("waveform", "fbank"):
            raise ValueError(f"a {self.kind} takes no pitch; remove pitch or set kind to logmel")
        return self


Share = Annotated[float, Field(ge=0, le=1)]


class MaskedPredictionConfig(Section):
    """AV-HuBERT's pretraining: which frames are masked, and what is clustered for their targets."""

    # The frames in all masks of a stream, as a share of the clip. Masks may overlap.
    audio: Share = 0.8
    audio_span: PositiveInt = 10  # frames in each mask
    video: Share = 0.3
    video_span: PositiveInt = 5
    # The output of the model `train.init` to cluster, such as "encoder.9"; null for MFCCs.
    features: str | None = None


class AugmentConfig(Section):
    """Data augmentation. Everything is off by default. A `Share` is a fraction from 0 to 1."""

    # These four need word timings.
    splice: Share = 0  # probability, at each word, of switching to another clip of the speaker
    trim: Share = 0  # share of batches whose leading and trailing silence is mostly removed
    excerpts: Share = 0  # share of batches that hold short windows around rare words
    variable_length: bool = False  # crop each clip at random before and after its words

    stutter: float = Field(0, ge=0, le=0.4)  # chance of dropping a frame, and of doubling it
    speed: float = Field(0.0, ge=0, le=0.5)  # speed perturbation: the largest change
    mixup: float = Field(0.0, ge=0)  # the beta distribution's parameter
    disguise: Share = 0  # share of clips with a random speaking rate, face, lighting and voice
    balance: Share = 0  # oversamples speakers who have few clips; 0 is off

    shift: float = Field(0, ge=0)  # largest translation, in pixels of the mouth crop
    zoom: float = Field(0, ge=0, lt=0.5)
    flip: bool = False
    cutout: Share = 0  # side of a masked square, as a share of the picture

    # The share of clips with each noise; no clip has two.
    babble: Share = 0
    white: Share = 0
    recordings: Share = 0
    speaker: Share = 0  # another utterance, mixed in as a competing speaker
    noise_folder: str | None = None  # the folder of the noise recordings
    snr: tuple[float, float] = (-5, 20)  # dB
    speaker_snr: tuple[float, float] = (-5.0, 10.0)

    # The share of clips with each corruption; see avsr.data.damage.
    covered: Share = 0  # a patch occludes the lips
    blurred: Share = 0
    dropped: Share = 0  # the video freezes in short bursts
    turned: Share = 0  # the face is missing for a span, as if the head were turned away
    muted: Share = 0  # the audio is silent for a span
    out_of_step: Share = 0  # the audio is up to 0.2 s early or late

    # SpecAugment. Video and audio get independent time masks.
    frequency_mask: Share = 0  # widest masked band, as a share of the bins
    time_mask: Share = 0  # longest masked span, as a share of the clip
    time_masks: int = Field(1, ge=1, le=100)
    time_mask_seconds: Share = 0  # adaptive masking: one mask of up to this length per second

    @model_validator(mode="after")
    def _check_noise_shares(self) -> Self:
        if self.babble + self.white + self.recordings + self.speaker > 1 + 1e-9:
            raise ValueError("babble, white, recordings and speaker add up to over 1; lower one")
        if bool(self.recordings) != bool(self.noise_folder):
            raise ValueError("set recordings, the share of clips, together with noise_folder")
        return self
