"""A `Chunk`: one speaker's turn in a recording, as a recognizer is given it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from avsr.clock import FPS
from avsr.search.word_times import Word

MAX_CLIP_FRAMES = 8 * FPS  # frames; the pauses of a recording no longer than this are not trimmed
MIN_VOICE_PROBABILITY = 0.1  # sound with at least this probability of a voice may be speech
VOICELESS_THRESHOLD = 0.2  # a lower mean probability of a voice most likely means music or noise
MIN_MEAN_CLARITY = 0.45  # a span whose mean `Chunk.clarity` is at least this counts as clear speech

_WORD_RADIUS = 2  # frames on either side of a word's middle that are checked for speech
_DOUBTFUL_WEIGHT = 0.8  # for frames that may be speech, although none was detected


@dataclass(frozen=True)
class Chunk:
    """The model's input for one turn, which includes a margin of context on either side.

    A recording is processed in windows of about 25 s. `Window` in `avsr/transcribe/windows.py`
    computes `speech`, `clarity` and `voice` from a voice activity detector and from lip movement.
    `clarity` is 1 where a voice is clearly heard, lower where the speaker's lips move without a
    clear voice, and otherwise 0.
    """

    start: int  # frames from the start of playback
    arrays: dict[str, np.ndarray]  # the streams, as in an `Example`
    speech: np.ndarray  # (T,) True where speech was detected
    clarity: np.ndarray  # (T,) from 0 to 1, the evidence that this is speech and not babble
    own_frames: range  # the frames whose words belong to this turn and not to an adjacent one
    starts_mid_turn: bool = False  # whether the turn began in the previous window
    ends_mid_turn: bool = False  # whether the turn ends in the next window
    voice: np.ndarray | None = None  # (T,) the probability of a voice; None to use `speech`

    @property
    def end(self) -> int:
        return self.start + len(self.speech)

    @property
    def voice_probability(self) -> np.ndarray:
        """(T,) `voice`, or the `speech` mask as 0 and 1 if there is none."""
        return self.speech.astype(float) if self.voice is None else self.voice

    @property
    def is_voiceless(self) -> bool:
        """Whether the detector found no speech here, and little that resembles a voice."""
        return not self.speech.any() and self.voice_probability.mean() < VOICELESS_THRESHOLD

    def part(self, start: int, end: int) -> "Chunk":
        """The part of this chunk between two frames of the recording."""
        rows = slice(start - self.start, end - self.start)
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        own_frames = range(max(start, self.own_frames.start), min(end, self.own_frames.stop))
        return replace(
            self,
            start=start,
            arrays=arrays,
            speech=self.speech[rows],
            clarity=self.clarity[rows],
            own_frames=own_frames,
            voice=self.voice_probability[rows],
        )

    def is_clear(self, words: Sequence[Word]) -> bool:
        """Whether there is clear evidence of speech during these words."""
        first, last = (int(x * FPS) - self.start for x in (words[0].start, words[-1].end))
        clarity = self.clarity[max(first, 0) : last + 1]
        return bool(clarity.sum() >= MIN_MEAN_CLARITY * len(clarity))

    def in_pause(self, word: Word) -> bool:
        """Whether the middle of this word has neither detected speech nor a clear voice near it."""
        middle = round((word.start + word.end) / 2 * FPS) - self.start
        rows = slice(max(middle - _WORD_RADIUS, 0), middle + _WORD_RADIUS + 1)
        return not (self.speech[rows].any() or (self.clarity[rows] == 1).any())


def speech_weights(speech: np.ndarray, voice: np.ndarray) -> np.ndarray:
    """(T,) weights that guide Whisper's word times: 1 in detected speech, and 0 in pauses."""
    return np.where(speech, 1, _DOUBTFUL_WEIGHT * (voice >= MIN_VOICE_PROBABILITY))
