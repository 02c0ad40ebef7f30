"""Noise, and mixing it with speech at a chosen signal-to-noise ratio."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.example import Example, ExampleStore, framed
from avsr.errors import UserError

_SPEECH_RANGE = 0.01  # frames within 20 dB of the loudest count as speech
_TALKERS = 8
_BABBLE_CLIPS = 200


class Noise(Protocol):
    def draw(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        """A stretch of noise, at any level."""


class WhiteNoise:
    def draw(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal(samples, dtype=np.float32)


class Recordings:
    """The sum of `layers` recordings, each looped from a random point."""

    def __init__(self, recordings: Sequence[np.ndarray], layers: int = 1) -> None:
        self.recordings = recordings
        self.layers = layers

    def draw(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        noise = np.zeros(samples, np.float32)
        few = len(self.recordings) < self.layers
        for index in rng.choice(len(self.recordings), self.layers, replace=few):
            recording = self.recordings[index]
            start, filled = int(rng.integers(len(recording))), 0
            while filled < samples:
                piece = recording[start : start + samples - filled]
                noise[filled : filled + len(piece)] += piece
                start, filled = 0, filled + len(piece)
        return noise


def babble(store: ExampleStore, ids: Iterable[str]) -> Recordings:
    """Eight equally loud talkers at once, drawn from the clips `ids`."""
    keys = sorted((key for key in ids if key in store.sounds), key=_number)[:_BABBLE_CLIPS]
    if not keys:
        raise UserError("no clip with sound to make babble from; use --noise white or --streams v")
    clips = [store.samples(key) for key in keys]
    levels = [speech_power(framed(clip, len(clip) // SAMPLES_PER_FRAME + 1)) for clip in clips]
    talkers = [clip / max(level, 1e-12) ** 0.5 for clip, level in zip(clips, levels, strict=True)]
    return Recordings(talkers, _TALKERS)


def noise_files(folder: Path) -> list[Path]:
    suffixes = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aif", ".aiff"}
    paths = [path for path in sorted(folder.rglob("[!.]*")) if path.suffix.lower() in suffixes]
    if not paths:
        raise UserError(f"--noise {folder}: give babble, white, or a folder of sound files")
    return paths


def recorded_noise(folder: Path) -> Recordings:
    from avsr.media.audio import read_audio

    recordings = []
    for path in noise_files(folder):
        if (samples := read_audio(path)) is None:
            raise UserError(f"{path}: holds no sound; take it out of the noise folder")
        recordings.append(samples)
    return Recordings(recordings)


def speech_power(audio: np.ndarray) -> float:
    """Mean power of (T, 640) sound over its speech, leaving out the silence around it."""
    power = np.einsum("ts,ts->t", audio, audio) / audio.shape[1]
    return float(power[power >= power.max() * _SPEECH_RANGE].mean())


def add_noise(example: Example, noise: Noise, snr: float, rng: np.random.Generator) -> Example:
    if (audio := example.arrays.get("audio")) is None:
        return example
    for _ in range(100):  # a recording may hold stretches of digital silence
        stretch = noise.draw(audio.size, rng)
        if power := float(np.einsum("s,s->", stretch, stretch)) / audio.size:
            gain = (speech_power(audio) / power / 10 ** (snr / 10)) ** 0.5
            noisy = audio + gain * stretch.reshape(audio.shape)
            return replace(example, arrays=example.arrays | {"audio": noisy})
    raise UserError("the noise is nearly all silence; give other recordings with --noise")


def add_test_noise(example: Example, noise: Noise, snr: float, seed: int) -> Example:
    """The noise depends on the seed and the utterance's id alone."""
    return add_noise(example, noise, snr, np.random.default_rng([seed, _number(example.id)]))


def _number(key: str) -> int:
    return zlib.crc32(key.encode())
