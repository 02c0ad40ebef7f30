"""Cuts a recording at pauses into windows of 23 to 28 s, and detects the speech in each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from avsr.clock import FPS
from avsr.face.scene import Scene
from avsr.recognizers.chunk import MIN_VOICE_PROBABILITY
from avsr.transcribe.frames import Frame

# The frames of a window, without its context. It nearly fills Whisper's 30 s, which cost the same
# however little they hold.
SHORTEST, LONGEST = 23 * FPS, 28 * FPS
CONTEXT = 2 * FPS  # frames on either side, so that each word is whole in at least one window

_CLEAR, _SURE, _LIKELY, _POSSIBLE = 0.95, 0.9, 0.5, 0.2  # probabilities of a voice
_LOUD = 3  # a loud frame has at least this multiple of the 10th percentile of the RMS level
_QUIET = 0.1  # a quiet frame has at most this multiple of the 95th percentile
_MOVING = 0.5  # the lip score from which lips count as moving
# A sob or a breath moves lips too, so they are weaker evidence than a clear voice, which has 1.
# These are their weights where the recording has no sound, and where it has sound.
_LIP_WEIGHTS = 0.7, 0.5
_LIKELY_RADIUS = 10  # frames on either side of a sure voice in which a likely one is speech too
_LAG = 2  # frames that the detector needs to notice a voice
_SHORTEST_PAUSE, _SHORTEST_SPEECH = 5, 6  # frames

# Sound may be speech if it exceeds both these multiples of the quietest and loudest levels.
_ABOVE_QUIETEST, _BELOW_LOUDEST = 1.6, 0.05
_DOUBTFUL_PAUSE, _SHORTEST_DOUBTFUL = 12, 8  # frames


@dataclass(frozen=True)
class Window:
    """Frames `start` to `end` of a recording, with context on either side.

    The arrays have a row for each of the T video frames of 40 ms, including the context.
    """

    start: int
    end: int
    scenes: list[Scene]  # the tracked faces
    lips: np.ndarray  # (T,) from 0 to 1, how much the most active mouth moves as in speech
    sound: np.ndarray  # (T, 640) audio samples
    voice: np.ndarray  # (T,) the voice activity detector's probability; NaN without audio

    @classmethod
    def of(cls, frames: Sequence[Frame], start: int, end: int) -> "Window":
        scenes, *columns = zip(*frames, strict=True)
        return cls(start, end, list(scenes), *map(np.array, columns))

    @property
    def first(self) -> int:
        """The first frame of the context."""
        return self.scenes[0].frame

    @property
    def is_whole(self) -> bool:
        """Whether this is all of the recording."""
        return self.end - self.start == len(self.scenes)

    @property
    def people(self) -> set[int]:
        return {person for scene in self.scenes for person in scene.faces}

    def rows(self, start: int, end: int) -> slice:
        """The rows of the arrays that hold these frames of the recording."""
        return slice(start - self.first, end - self.first)

    @cached_property
    def mute(self) -> np.ndarray:
        """(T,) True where the recording has no sound."""
        return np.isnan(self.voice)

    @cached_property
    def speech(self) -> np.ndarray:
        """(T,) True where speech is detected: from the voice or, without sound, from the lips.

        Babble also gets a fairly high probability of a voice. Such a frame therefore counts only if
        lips move or a very high probability is nearby.
        """
        voice, moving = np.nan_to_num(self.voice), self.lips >= _MOVING
        sure = (voice >= _SURE) | (moving & (voice >= _POSSIBLE))
        heard = sure | ((voice >= _LIKELY) & (_moving_average(sure, _LIKELY_RADIUS) > 0))
        heard[:-_LAG] |= heard[_LAG:]
        return np.where(self.mute, moving, heard)

    @cached_property
    def level(self) -> np.ndarray:
        """(T,) the root mean square of each frame's samples."""
        return np.sqrt(np.square(self.sound).mean(1))

    @cached_property
    def possible_voice(self) -> np.ndarray:
        """(T,) the probability of a voice, raised to a minimum wherever sound exceeds the noise."""
        voice = np.nan_to_num(self.voice)
        if not self.level.any():
            return voice
        quietest, loudest = np.percentile(self.level[self.level > 0], [10, 95])
        stands_out = self.level > max(_ABOVE_QUIETEST * quietest, _BELOW_LOUDEST * loudest)
        return np.maximum(voice, MIN_VOICE_PROBABILITY * stands_out)

    def doubtful_spans(self, start: int, end: int) -> list[tuple[int, int]]:
        """The spans between these frames that may hold speech which the detector missed."""
        possible = self.possible_voice[self.rows(start, end)] >= MIN_VOICE_PROBABILITY
        spans: list[tuple[int, int]] = []
        for first, last in runs(possible, start):
            joins = spans and first - spans[-1][1] < _DOUBTFUL_PAUSE
            spans.append((spans.pop()[0] if joins else first, last))
        return [
            (first, last)
            for first, last in spans
            if possible[first - start : last - start].sum() >= _SHORTEST_DOUBTFUL
        ]

    def clarity(self, seen: bool) -> np.ndarray:
        """(T,) from 0 to 1, the evidence that a speaker is talking and that it is not babble.

        `seen` says whether that speaker is in the picture, so that moving lips count too.
        """
        heard = self.voice >= _CLEAR
        if seen:
            return np.maximum(heard, np.where(self.mute, *_LIP_WEIGHTS) * (self.lips >= _MOVING))
        # While faces are visible, an off-screen voice must also be much louder than the noise.
        alone = np.array([not scene.faces for scene in self.scenes])
        return heard & (alone | (self.level >= _LOUD * np.percentile(self.level, 10)))

    def is_pause(self, frame: int) -> bool:
        """Whether there is neither detected speech nor loud sound on either side of this frame."""
        rows = self.rows(max(frame - 2, self.first), frame + 2)
        quiet = self.level[rows] <= _QUIET * np.percentile(self.level, 95)
        return bool((quiet & ~self.speech[rows]).all())

    def has_voice(self, start: int, end: int) -> bool:
        """Whether a voice is almost certain at some time between these frames."""
        return bool((self.voice[self.rows(start, end)] >= _SURE).any())

    def spans(self, mute: bool) -> list[tuple[int, int]]:
        """The start and end frames of the speech in the parts without (`mute`) or with sound."""
        spans: list[tuple[int, int]] = []
        for start, end in runs(self.speech & (self.mute == mute), self.first):
            if spans and (gap := self.mute[self.rows(spans[-1][1], start)]).size < _SHORTEST_PAUSE:
                start = spans.pop()[0] if (gap == mute).all() else start
            spans.append((start, end))
        return [(start, end) for start, end in spans if end - start >= _SHORTEST_SPEECH]


def windows(frames: Iterable[Frame]) -> Iterator[Window]:
    """Yield consecutive windows, each ending in the best pause from 23 to 28 s after its start."""
    buffer: list[Frame] = []
    start = 0
    for frame in frames:
        buffer.append(frame)
        if frame.scene.frame + 1 == start + LONGEST + CONTEXT:
            window = Window.of(buffer, start, start + LONGEST)
            end = best_cut(window, start + SHORTEST, window.end)
            yield Window.of(buffer[window.rows(window.first, end + CONTEXT)], start, end)
            buffer, start = buffer[end - CONTEXT - window.first :], end
    if buffer:
        yield Window.of(buffer, start, buffer[-1].scene.frame + 1)


def runs(mask: np.ndarray, first: int = 0) -> list[tuple[int, int]]:
    """The start and end of each run of true values, where `mask` starts at frame `first`."""
    edges = (np.flatnonzero(np.diff(mask, prepend=0, append=0)) + first).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def best_cut(window: Window, earliest: int, latest: int) -> int:
    """The frame to cut at: in a long pause or, failing that, where the speech is quietest."""
    level = np.where(window.mute, window.lips, window.level / max(window.level.max(), 1e-9))
    pauses = sum(_moving_average(window.speech, radius) for radius in (2, FPS // 2, FPS))
    costs = pauses + 0.1 * _moving_average(level, 1)
    return earliest + int(costs[window.rows(earliest, latest)].argmin())


def _moving_average(values: np.ndarray, radius: int) -> np.ndarray:
    """The moving average over `radius` frames on either side."""
    return np.convolve(values, np.ones(2 * radius + 1) / (2 * radius + 1))[radius:-radius]
