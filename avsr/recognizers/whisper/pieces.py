"""Cuts sound into the pieces of at most 30 s that Whisper encodes, and computes their features.

Lengths are in video frames, each of which is 40 ms or 640 audio samples.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from avsr.data.example import Example, framed
from avsr.data.mel import WHISPER_LEVEL
from avsr.recognizers.whisper.network import WINDOW, log_mel

_PAUSE = 5  # frames over which the power is smoothed, to find the quietest place for a cut
_SILENT = 2e-5  # a standard deviation below one quantisation step of 16-bit audio


class Piece(NamedTuple):
    """At most 30 s of one example's sound, which Whisper encodes at once."""

    clip: int  # the index of the example
    start: int  # frames from the start of the example
    sound: np.ndarray  # (frames, 640)
    speech: np.ndarray | None  # (frames,): 1 in detected speech, 0 in pauses, between if uncertain

    def features(self, frames: int, bins: int) -> np.ndarray:
        """The log-mel spectrogram, after the sound's level is normalised and padding is added."""
        gain = WHISPER_LEVEL / max(self.sound.std(), _SILENT)
        return log_mel(
            framed((self.sound - self.sound.mean()).ravel() * gain, frames).ravel(), bins
        )


def audible_pieces(examples: Sequence[Example]) -> Iterator[Piece]:
    """The pieces of the examples that have sound, except the silent ones."""
    for clip, example in enumerate(examples):
        if "audio" not in example.arrays:
            continue
        speech = example.arrays.get("speech")
        for start, sound in cut_at_pauses(example.arrays["audio"]):
            if sound.std() > _SILENT:
                own = None if speech is None else speech[start : start + len(sound)]
                yield Piece(clip, start, sound, own)


def cut_at_pauses(sound: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Cut (T, 640) sound into pieces of at most 30 s, each with the index of its first frame.

    Each cut is at the quietest moment between 20 and 30 s after the start of the piece.
    """
    power, start = np.convolve(np.square(sound).mean(1), np.ones(_PAUSE), "same"), 0
    while len(sound) - start > WINDOW:
        earliest = start + WINDOW * 2 // 3
        end = earliest + int(power[earliest : start + WINDOW].argmin())
        yield start, sound[start:end]
        start = end
    yield start, sound[start:]
