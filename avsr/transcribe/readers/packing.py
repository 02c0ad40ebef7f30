"""Excerpts packed into Whisper's windows of 30 seconds, and its words placed back in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from avsr.clock import FPS
from avsr.data.example import Example
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import middle_frame
from avsr.transcribe.turns import Excerpt
from avsr.transcribe.windows import FAINT

_WINDOW = 30 * FPS
_DOUBTFUL = 0.8  # the weight of doubtful sound when words are timed; detected speech has 1
_SHORTEST_HALF = FPS // 2  # frames of detected speech
_PAUSE = 5  # frames over which the quietest place for a cut is found


@dataclass(frozen=True)
class Pack:
    """One excerpt, or several of at most 30 s in all without the pauses between them."""

    members: list[int]  # the indices of its excerpts
    frames: np.ndarray  # from the start of playback, ascending
    sound: np.ndarray  # this and the next two have a row for each of `frames`
    speech: np.ndarray
    voice: np.ndarray

    @classmethod
    def of(cls, excerpts: Sequence[Excerpt], members: list[int]) -> Self:
        """Where the excerpts overlap, each frame is taken once."""
        chosen = [excerpts[at] for at in members]
        every = np.concatenate([np.arange(each.start, each.end) for each in chosen])
        frames, rows = np.unique(every, return_index=True)
        columns = zip(
            *((x.arrays["audio"], x.speech, x.voice_probability) for x in chosen), strict=True
        )
        return cls(members, frames, *(np.concatenate(each)[rows] for each in columns))

    @property
    def example(self) -> Example:
        weights = np.where(self.speech, 1, _DOUBTFUL * (self.voice >= FAINT))
        return Example("", {"audio": self.sound, "speech": weights})

    def halves(self) -> list[Self]:
        """Cut at the quietest moment within the middle half of the speech, if there is enough."""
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
        """From the pack's time to the recording's. No word spans a pause that was left out."""
        gaps = self.frames - np.arange(len(self.frames))
        gap = gaps[min(int(middle_frame(word)), len(gaps) - 1)]
        first, last = (gaps.searchsorted(gap, side) for side in ("left", "right"))
        start, end = (np.clip([word.start, word.end], first / FPS, last / FPS) + gap / FPS).round(3)
        return replace(word, start=float(start), end=float(end))

    def voice_during(self, words: Sequence[Word]) -> float:
        """The mean probability of a voice from the first of these placed words to the last."""
        during = (self.frames + 1 >= words[0].start * FPS) & (self.frames <= words[-1].end * FPS)
        return float(self.voice[during].mean())


def packed(excerpts: Sequence[Excerpt]) -> list[Pack]:
    """As few packs as hold the excerpts, since a window costs the same however little is used.

    Voiceless excerpts get packs of their own: music can make Whisper pass over the speech after it.
    """
    groups: list[list[int]] = []
    for voiceless in (False, True):
        used, end = _WINDOW + 1, 0
        for at, excerpt in enumerate(excerpts):
            if excerpt.is_voiceless != voiceless:
                continue
            used += max(0, excerpt.end - max(excerpt.start, end))
            if used > _WINDOW:
                groups.append([])
                used, end = excerpt.end - excerpt.start, 0
            groups[-1].append(at)
            end = max(end, excerpt.end)
    return [Pack.of(excerpts, members) for members in groups]
