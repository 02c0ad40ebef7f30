"""The interface that every recognizer has, and what is known of one before it is loaded."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from avsr.clock import FPS
from avsr.data.example import Example
from avsr.data.streams import View
from avsr.face.spec import CropSpec
from avsr.recognizers.chunk import Chunk
from avsr.search.word_times import Word, spaced


@dataclass(frozen=True)
class Segment:
    """One speaker's words between two pauses."""

    speaker: str  # the face's number, from "1", or "off-screen"; a recognizer leaves it empty
    start: float  # seconds from the start of playback
    end: float
    text: str
    words: list[Word]
    streams: str  # the modalities that it was recognized from: v (video), a (audio) or av (both)
    uncertain: bool = False  # outside the model's grammar, cut short, or of low confidence
    speaker_confidence: float = 1.0  # from 0 to 1; it is known only once the recording has ended
    speaker_uncertain: bool = False  # whether that is so low that the speaker should be checked
    edited_times: bool = False  # whether a user set the start and end, which subtitles then keep

    @classmethod
    def of(cls, words: list[Word], streams: str, uncertain: bool, speaker: str = "") -> Self:
        """The segment that consists of `words`, of which there must be at least one."""
        return cls(speaker, words[0].start, words[-1].end, spaced(words), words, streams, uncertain)


class Recognizer(Protocol):
    """Recognizes timed words. `view` selects the input: video ("v"), audio ("a") or both ("av")."""

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """The words of each example, which is one utterance, timed from the example's start."""

    def transcribe(
        self, chunks: Sequence[Chunk], view: View, languages: Counter[str]
    ) -> list[list[Segment]]:
        """The segments of each chunk of one recording, timed from the recording's start.

        A chunk is one speaker's turn: it may hold several sentences, a part of one, or only noise.
        `languages` counts the frames of speech in each language in the recording so far. A
        recognizer that detects languages consults it and adds to it.
        """

    def for_live_captions(self) -> "Recognizer":
        """A recognizer that is quicker on a few seconds of speech, or else this one."""
        return self


@dataclass(frozen=True)
class RecognizerSpec:
    """The input that a recognizer needs, and how to load it.

    Making one imports no torch and downloads nothing. A recording can therefore be checked first,
    and decoded while the model loads.
    """

    name: str
    load: Callable[[], Recognizer]
    views: list[View]  # those that it supports, from worst to best
    crop: CropSpec | None = None  # the size, scale and colour of the mouth crops that it reads
    landmarks: bool = False  # whether it takes facial landmarks
    batch_frames: int = 30 * FPS  # video frames of the recording whose chunks form one batch
    margin: int = 20  # frames of context that it is given on either side of a speaker's turn
    whole_clips: bool = False  # whether it takes a clip whole, without speech detection
    # Whether it rejects non-speech itself. If so, it also gets sound that the VAD is unsure of.
    rejects_noise: bool = False
    max_frames: int | None = None  # the longest recording that a word classifier accepts
