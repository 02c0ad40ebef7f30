"""A stretch of one person's speech."""

from dataclasses import dataclass

from avsr.search.word_times import Word


@dataclass(frozen=True)
class Segment:
    speaker: str
    start: float  # seconds from the start of playback
    end: float
    text: str
    words: list[Word]
    streams: str  # what it was read from: v, a or av
