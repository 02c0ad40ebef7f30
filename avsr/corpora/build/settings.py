"""The options of `avsr corpus build` with their defaults, and the names of what it writes."""

from dataclasses import dataclass
from pathlib import Path

TABLE, PAGE, CLIPS = "clips.tsv", "review.html", "clips"  # the last is the folder of videos


@dataclass(frozen=True)
class Labelling:
    """How the text is obtained. Changing the model, language or track redoes the transcription."""

    model: str | None = None
    language: str | None = None
    grammar: Path | None = None
    subtitles: bool = True  # whether to use a subtitle file that lies beside a video
    audio_track: int | None = None  # counted from 1; by default the main track that has sound


@dataclass(frozen=True)
class Limits:
    """The filters that a clip must pass. Changing them does not repeat the transcription."""

    min_confidence: float = 0.6  # the mean confidence of its words
    max_disagreement: float = 0.25  # the normalised edit distance between two decoding passes
    min_agreement: float = 0.15  # the correlation of the mouth opening with the audio envelope
    min_face: float = 80  # pixels from forehead to chin
    max_yaw: float = 45  # degrees
    max_pitch: float = 35
    min_words: int = 2  # of a sentence
