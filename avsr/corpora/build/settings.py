"""What a user chooses when building a corpus. The command reads its defaults from here."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Labelling:
    """Where words come from. Another model or language has the videos watched again."""

    model: str | None = None
    language: str | None = None
    grammar: Path | None = None
    subtitles: bool = True  # whether those beside a video are used
    audio_track: int | None = None  # counted from 1; by default the main track that has sound


@dataclass(frozen=True)
class Limits:
    """What a clip must meet. Changing any of these needs no video to be watched again."""

    min_confidence: float = 0.6  # the mean of its words'
    max_disagreement: float = 0.25  # the share of characters on which two readings differ
    min_agreement: float = 0.15  # the correlation of mouth and sound
    min_face: float = 80  # pixels from forehead to chin
    max_yaw: float = 45  # degrees
    max_pitch: float = 35
    min_words: int = 2  # of a sentence
