"""A recording in windows of up to 20 s, cut in pauses, and where speech lies in each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from avsr.clock import FPS
from avsr.face.scene import Scene
from avsr.transcribe.moments import Moment

LONGEST = 20 * FPS  # frames of a window, without its context
CONTEXT = 2 * FPS  # either side: more than a word, which is thus whole in one window or the next

_CLEAR, _SURE, _LIKELY, _POSSIBLE = 0.95, 0.9, 0.5, 0.2  # probabilities of a voice
_LOUD = 3  # times the level of the quietest tenth of the frames
_QUIET = 0.1  # times the level of the loudest frames
_MOVING = 0.5  # of the lips' score
# A sob or a breath moves lips too. Their worth, as a share of a clear voice's, where the
# recording has no sound, and where it has sound but no such voice:
_LIPS_ALONE = 0.7, 0.5
_REACH = 10  # frames for which likely speech is believed, either side of sure speech
_LAG = 2  # frames that the detector needs to notice a voice
_SHORTEST_PAUSE, _SHORTEST_SPEECH = 5, 6

FAINT = 0.1  # the probability of a voice from which sound may be speech
# So may any sound above both of these multiples of a window's quietest and loudest levels.
_ABOVE_QUIETEST, _BELOW_LOUDEST = 1.6, 0.05
_DOUBTFUL_PAUSE, _SHORTEST_DOUBTFUL = 12, 8  # frames


@dataclass(frozen=True)
class Window:
    """Frames `start` to `end` of a recording, with context. Arrays have a row for each scene."""

    start: int
    end: int
    scenes: list[Scene]
    lips: np.ndarray
    sound: np.ndarray
    voice: np.ndarray

    @classmethod
    def of(cls, moments: Sequence[Moment], start: int, end: int) -> "Window":
        scenes, *signs = zip(*moments, strict=True)
        return cls(start, end, list(scenes), *map(np.array, signs))

    @property
    def first(self) -> int:
        return self.scenes[0].frame

    @property
    def is_whole(self) -> bool:
        """Whether this is all of the recording."""
        return self.end - self.start == len(self.scenes)

    @property
    def people(self) -> set[int]:
        return {person for scene in self.scenes for person in scene.faces}

    def rows(self, start: int, end: int) -> slice:
        return slice(start - self.first, end - self.first)

    @cached_property
    def mute(self) -> np.ndarray:
        return np.isnan(self.voice)

    @cached_property
    def speech(self) -> np.ndarray:
        """Babble passes for a likely voice, so that needs a sure one nearby, or moving lips."""
        voice, moving = np.nan_to_num(self.voice), self.lips >= _MOVING
        sure = (voice >= _SURE) | (moving & (voice >= _POSSIBLE))
        heard = sure | ((voice >= _LIKELY) & (_mean_nearby(sure, _REACH) > 0))
        heard[:-_LAG] |= heard[_LAG:]
        return np.where(self.mute, moving, heard)

    @cached_property
    def level(self) -> np.ndarray:
        return np.sqrt(np.square(self.sound).mean(1))

    @cached_property
    def possible_voice(self) -> np.ndarray:
        """The probability of a voice, raised to `FAINT` wherever the sound stands out."""
        voice = np.nan_to_num(self.voice)
        if not self.level.any():
            return voice
        quietest, loudest = np.percentile(self.level[self.level > 0], [10, 95])
        stands_out = self.level > max(_ABOVE_QUIETEST * quietest, _BELOW_LOUDEST * loudest)
        return np.maximum(voice, FAINT * stands_out)

    def doubtful_spans(self, start: int, end: int) -> list[tuple[int, int]]:
        """The spans between these frames that may hold speech which the detector missed."""
        possible = self.possible_voice[self.rows(start, end)] >= FAINT
        spans: list[tuple[int, int]] = []
        for first, last in runs(possible, start):
            joins = spans and first - spans[-1][1] < _DOUBTFUL_PAUSE
            spans.append((spans.pop()[0] if joins else first, last))
        return [
            (first, last)
            for first, last in spans
            if possible[first - start : last - start].sum() >= _SHORTEST_DOUBTFUL
        ]

    def clear(self, seen: bool) -> np.ndarray:
        """From 0 to 1: how far each frame bears out the speech of somebody `seen`, or not."""
        heard = self.voice >= _CLEAR
        if seen:
            return np.maximum(heard, np.where(self.mute, *_LIPS_ALONE) * (self.lips >= _MOVING))
        # Behind people who are in the picture, a voice must also stand out from the noise.
        alone = np.array([not scene.faces for scene in self.scenes])
        return heard & (alone | (self.level >= _LOUD * np.percentile(self.level, 10)))

    def is_pause(self, frame: int) -> bool:
        """Whether there is neither detected speech nor loud sound on either side of this frame."""
        rows = self.rows(max(frame - 2, self.first), frame + 2)
        quiet = self.level[rows] <= _QUIET * np.percentile(self.level, 95)
        return bool((quiet & ~self.speech[rows]).all())

    def has_voice(self, start: int, end: int) -> bool:
        return bool((self.voice[self.rows(start, end)] >= _SURE).any())

    def spans(self, mute: bool) -> list[tuple[int, int]]:
        """The speech of the frames with or without sound, between pauses."""
        spans: list[tuple[int, int]] = []
        for start, end in runs(self.speech & (self.mute == mute), self.first):
            if spans and (gap := self.mute[self.rows(spans[-1][1], start)]).size < _SHORTEST_PAUSE:
                start = spans.pop()[0] if (gap == mute).all() else start
            spans.append((start, end))
        return [(start, end) for start, end in spans if end - start >= _SHORTEST_SPEECH]


def windows(moments: Iterable[Moment]) -> Iterator[Window]:
    """Windows that make up the recording, each cut in the best pause of its second half."""
    held: list[Moment] = []
    start = 0
    for moment in moments:
        held.append(moment)
        if moment.scene.frame + 1 == start + LONGEST + CONTEXT:
            window = Window.of(held, start, start + LONGEST)
            earliest = start + LONGEST // 2
            end = earliest + int(_busyness(window)[window.rows(earliest, window.end)].argmin())
            yield Window.of(held[window.rows(window.first, end + CONTEXT)], start, end)
            held, start = held[end - CONTEXT - window.first :], end
    if held:
        yield Window.of(held, start, held[-1].scene.frame + 1)


def runs(mask: np.ndarray, first: int = 0) -> list[tuple[int, int]]:
    """The start and end of each run of true values, where `mask` starts at frame `first`."""
    edges = (np.flatnonzero(np.diff(mask, prepend=0, append=0)) + first).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def _busyness(window: Window) -> np.ndarray:
    """Least in the middle of a long pause or, failing one, at the quietest moment of speech."""
    level = np.where(window.mute, window.lips, window.level / max(window.level.max(), 1e-9))
    pauses = sum(_mean_nearby(window.speech, reach) for reach in (2, FPS // 2, FPS))
    return pauses + 0.1 * _mean_nearby(level, 1)


def _mean_nearby(values: np.ndarray, reach: int) -> np.ndarray:
    return np.convolve(values, np.ones(2 * reach + 1) / (2 * reach + 1))[reach:-reach]
