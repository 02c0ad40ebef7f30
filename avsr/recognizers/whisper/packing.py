"""Packs chunks (speaker turns) into Whisper's 30-second windows, and maps the word times back.

A frame is a video frame, of 40 ms.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from avsr.clock import FPS
from avsr.data.example import Example
from avsr.recognizers.chunk import Chunk, speech_weights
from avsr.search.word_times import Word, middle_frame

_WINDOW = 30 * FPS
_SHORTEST_HALF = FPS // 2  # frames of detected speech that must lie on each side of a cut
_PAUSE = 5  # frames over which the power is smoothed, to find the quietest place for a cut


@dataclass(frozen=True)
class PackedChunks:
    """One chunk, or several of at most 30 s in all, joined without the pauses between them."""

    members: list[int]  # the indices of its chunks
    frames: np.ndarray  # (T,) the index of each frame in the recording, ascending
    sound: np.ndarray  # (T, 640) audio samples
    speech: np.ndarray  # (T,) True where speech was detected
    voice: np.ndarray  # (T,) the voice activity detector's probability

    @classmethod
    def of(cls, chunks: Sequence[Chunk], members: list[int]) -> Self:
        """Join the chunks with the indices `members`, using each overlapping frame once."""
        chosen = [chunks[at] for at in members]
        every = np.concatenate([np.arange(each.start, each.end) for each in chosen])
        frames, rows = np.unique(every, return_index=True)
        columns = zip(
            *((x.arrays["audio"], x.speech, x.voice_probability) for x in chosen), strict=True
        )
        return cls(members, frames, *(np.concatenate(each)[rows] for each in columns))

    @property
    def example(self) -> Example:
        """Whisper's input, with a weight for each frame that guides the word times."""
        weights = speech_weights(self.speech, self.voice)
        return Example("", {"audio": self.sound, "speech": weights})

    def halves(self) -> list[Self]:
        """Cut the pack at the quietest moment in the middle half of its speech.

        The result is empty if there is too little speech to cut.
        """
        spoken = np.flatnonzero(self.speech)
        if (margin := max(len(spoken) // 4, _SHORTEST_HALF)) * 2 >= len(spoken):
            return []
        power = np.convolve(np.square(self.sound).mean(1), np.ones(_PAUSE), "same")
        cut = spoken[margin] + power[spoken[margin] : spoken[-margin]].argmin()
        arrays = self.frames, self.sound, self.speech, self.voice
        return [
            type(self)(self.members, *(each[rows] for each in arrays))
            for rows in (slice(cut), slice(cut, None))
        ]

    def placed(self, word: Word) -> Word:
        """Convert a word's times from the pack to the recording, never across a removed pause."""
        gaps = self.frames - np.arange(len(self.frames))
        gap = gaps[min(int(middle_frame(word)), len(gaps) - 1)]
        first, last = (gaps.searchsorted(gap, side) for side in ("left", "right"))
        start, end = (np.clip([word.start, word.end], first / FPS, last / FPS) + gap / FPS).round(3)
        return replace(word, start=float(start), end=float(end))

    def voice_during(self, words: Sequence[Word]) -> float:
        """The mean of `voice` from the first word to the last, given their recording times."""
        during = (self.frames + 1 >= words[0].start * FPS) & (self.frames <= words[-1].end * FPS)
        return float(self.voice[during].mean())


def pack_chunks(chunks: Sequence[Chunk]) -> list[PackedChunks]:
    """Fill as few packs as possible, since a window costs the same however little it holds.

    Voiceless chunks get packs of their own, because music can make Whisper skip the speech after
    it.
    """
    groups: list[list[int]] = []
    for voiceless in (False, True):
        used, end = _WINDOW + 1, 0
        for at, chunk in enumerate(chunks):
            if chunk.is_voiceless != voiceless:
                continue
            used += max(0, chunk.end - max(chunk.start, end))
            if used > _WINDOW:
                groups.append([])
                used, end = chunk.end - chunk.start, 0
            groups[-1].append(at)
            end = max(end, chunk.end)
    return [PackedChunks.of(chunks, members) for members in groups]
