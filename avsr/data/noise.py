"""Additive noise for training and testing, mixed with speech at a chosen signal-to-noise ratio.

An example's audio is (T, 640): one row of 16 kHz samples for each of its T video frames.
"""

import hashlib
import zlib
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Protocol

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.config import AugmentConfig
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore, framed
from avsr.data.table import id_array, id_list
from avsr.data.utterances import Utterances
from avsr.errors import UserError

SOUND_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aif", ".aiff"}

_SPEECH_RANGE = 0.01  # frames within 20 dB of the loudest count as speech
_TALKERS = 8
_BABBLE_CLIPS = 200
_TRAINING_SHARE = 0.75  # of each noise recording; the rest is kept for testing
_MAX_TRAINING_FRAMES = 3 * 3600 * FPS  # for one kind of noise, shared among its recordings
_MAX_OFFSET = 3  # the most frames between the centres of the target and a competing sentence


class Noise(Protocol):
    """A source of additive noise."""

    def draw(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        """Draw noise of unit power, in the shape of the example's audio."""


class WhiteNoise:
    """Gaussian white noise."""

    def draw(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        noise = rng.standard_normal(example.arrays["audio"].shape, dtype=np.float32)
        return noise / float(_frame_powers(noise).mean()) ** 0.5


class Recordings:
    """The sum of `layers` recordings, each looped from a random point."""

    def __init__(self, recordings: Sequence[np.ndarray], layers: int = 1) -> None:
        self.recordings = recordings
        self.layers = layers

    def draw(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        noise = np.zeros_like(example.arrays["audio"], order="C")
        few = len(self.recordings) < self.layers
        for _ in range(100):  # a recording may hold stretches of digital silence
            for index in rng.choice(len(self.recordings), self.layers, replace=few):
                recording = self.recordings[index]
                _add_looped(noise.ravel(), recording, int(rng.integers(len(recording))))
            if power := float(_frame_powers(noise).mean()):
                return noise / power**0.5
        raise UserError("the noise is nearly all silence; give other recordings")

    def without_silence(self) -> "Recordings":
        """These recordings without their frames of digital silence, and cut to three hours."""
        kept, most = [], -(-_MAX_TRAINING_FRAMES // len(self.recordings))
        for samples in self.recordings:
            if len(samples) < SAMPLES_PER_FRAME:
                samples = np.resize(samples, SAMPLES_PER_FRAME)
            frames = samples[: len(samples) - len(samples) % SAMPLES_PER_FRAME]
            frames = frames.reshape(-1, SAMPLES_PER_FRAME)
            audible = np.flatnonzero(frames.any(1))[:most]
            if len(audible):  # copied only if frames are dropped
                kept.append((frames if len(audible) == len(frames) else frames[audible]).ravel())
        if not kept:
            raise UserError("the noise is all silence; give other recordings")
        return Recordings(kept, self.layers)


class Competitor:
    """A competing sentence spoken at the same time, by the same speaker if possible.

    Its power is measured over its speech, as the target's is. At 0 dB the two are equally loud, and
    only the lips tell them apart.
    """

    def __init__(self, store: ExampleStore, utterances: Utterances) -> None:
        speakers = id_array(utterances.speakers())
        order = speakers.argsort(kind="stable")
        self.store, self.ids = store, utterances.ids
        self.speakers, self.by_speaker = speakers[order], self.ids[order]

    def draw(self, example: Example, rng: np.random.Generator) -> np.ndarray:
        key, speaker = example.id.encode(), example.speaker.encode()
        first, last = (self.speakers.searchsorted(speaker, side) for side in ("left", "right"))
        own = self.by_speaker[first:last]
        ids = self.ids if own[:2].tolist() in ([], [key]) else own
        at = int(rng.integers(len(ids)))
        other = _whole_frames(self.store.samples(ids[at - (ids[at] == key)].decode()))
        noise = np.zeros_like(example.arrays["audio"], order="C")
        frames = (
            _speech_centre(other)
            - _speech_centre(example.arrays["audio"])
            + rng.uniform(-_MAX_OFFSET, _MAX_OFFSET)
        )
        _add_looped(noise.ravel(), other.ravel(), round(frames * SAMPLES_PER_FRAME) % other.size)
        return noise / max(speech_power(noise), 1e-12) ** 0.5


def competitor(store: ExampleStore, utterances: Sequence[Utterance]) -> Competitor:
    """Competing speech drawn from those of `utterances` that have audio."""
    utterances = Utterances.of(utterances)
    with_audio = utterances[store.has("audio", utterances.ids)]
    if len(with_audio) < 2:
        raise UserError("a competing speaker needs two clips with sound; choose another noise")
    return Competitor(store, with_audio)


class TrainingNoise:
    """Adds at most one kind of noise to an example, with the probabilities set in `augment`.

    Babble and competing speech are made from `utterances` only, so no test speech is trained on.
    """

    def __init__(self, augment: AugmentConfig, store: ExampleStore, utterances: Utterances) -> None:
        self._kinds: list[tuple[float, Noise, tuple[float, float]]] = []  # share, noise, SNR range
        if augment.babble:
            talkers = babble(store, id_list(utterances.ids), utterances.stable_ids())
            self._kinds.append((augment.babble, talkers.without_silence(), augment.snr))
        if augment.white:
            self._kinds.append((augment.white, WhiteNoise(), augment.snr))
        if augment.noise_folder:
            recordings = training_noise(Path(augment.noise_folder)).without_silence()
            self._kinds.append((augment.recordings, recordings, augment.snr))
        if augment.speaker:
            self._kinds.append(
                (augment.speaker, competitor(store, utterances), augment.speaker_snr)
            )

    def __call__(self, example: Example, rng: np.random.Generator) -> Example:
        if not (self._kinds and "audio" in example.arrays):
            return example
        drawn = rng.random()
        for share, noise, snrs in self._kinds:
            if (drawn := drawn - share) < 0:
                return mix(example, noise.draw(example, rng), rng.uniform(min(snrs), max(snrs)))
        return example


def babble(store: ExampleStore, ids: Iterable[str], stable_ids: Iterable[str] = ()) -> Recordings:
    """Babble noise: eight equally loud talkers at once, drawn from the clips `ids`.

    At most 200 clips are used. They are chosen by a hash of their `stable_ids` (their ids in the
    original corpus), or else of `ids`, so that renaming the utterances does not change the noise.
    """
    ranked = sorted((_id_hash(stable or key), key) for key, stable in zip_longest(ids, stable_ids))
    keys = list(islice((key for _, key in ranked if key in store.sounds), _BABBLE_CLIPS))
    if not keys:
        raise UserError("no clip with sound to make babble from; use --noise white or --streams v")
    talkers = [store.samples(key) for key in keys]
    for samples in talkers:
        samples /= max(speech_power(_whole_frames(samples)), 1e-12) ** 0.5
    return Recordings(talkers, _TALKERS)


def noise_files(folder: Path) -> list[Path]:
    """The audio files in `folder` and its subfolders, in sorted order."""
    paths = [
        path for path in sorted(folder.rglob("[!.]*")) if path.suffix.lower() in SOUND_SUFFIXES
    ]
    if not paths:
        raise UserError(f"{folder}: not a folder of sound files, nor babble, white or speaker")
    return paths


def noise_hash(path: Path) -> str:
    """A hash of a noise file's contents, which identifies it even after it is renamed."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def training_noise(folder: Path) -> Recordings:
    """Training noise: the first three quarters of each recording in `folder`."""
    return Recordings([_split(_read_noise(path))[0] for path in noise_files(folder)])


def recorded_noise(folder: Path, trained_on: Container[str] = ()) -> Recordings:
    """Test noise: each recording, or only its last quarter if its hash is in `trained_on`."""
    recordings = []
    for path in noise_files(folder):
        samples = _read_noise(path)
        seen = trained_on and noise_hash(path) in trained_on
        recordings.append(_split(samples)[1] if seen else samples)
    return Recordings(recordings)


def _read_noise(path: Path) -> np.ndarray:
    from avsr.media.audio import read_audio

    if (samples := read_audio(path)) is None or len(samples) < 2:
        raise UserError(f"{path}: holds no sound; take it out of the noise folder")
    return samples


def _split(samples: np.ndarray) -> list[np.ndarray]:
    return np.split(samples, [int(_TRAINING_SHARE * len(samples))])


def speech_power(audio: np.ndarray) -> float:
    """The mean power of (T, 640) audio over its speech frames, without the silence."""
    power = _frame_powers(audio)
    return float(power[power >= power.max() * _SPEECH_RANGE].mean())


def noise_level(audio: np.ndarray, snr: float) -> float:
    """The gain that puts noise of unit power `snr` dB below the speech in `audio`."""
    return (speech_power(audio) / 10 ** (snr / 10)) ** 0.5


def load_test_example(store: ExampleStore, utterance: Utterance) -> Example:
    """Load the example under its original corpus id, which seeds its test noise and corruption."""
    return replace(store.load(utterance), id=utterance.stable_id)


def add_test_noise(example: Example, noise: Noise, snr: float, seed: int) -> Example:
    """Add noise at `snr` dB. The noise depends only on `seed` and the example's id."""
    if "audio" not in example.arrays:
        return example
    return mix(example, noise.draw(example, clip_generator(example, seed)), snr)


def mix(example: Example, noise: np.ndarray, snr: float) -> Example:
    """Add `noise` of unit power to the example's audio, `snr` dB below its speech."""
    audio = example.arrays["audio"]
    return replace(
        example, arrays=example.arrays | {"audio": audio + noise * noise_level(audio, snr)}
    )


def clip_generator(example: Example, *seeds: int) -> np.random.Generator:
    """A random generator that depends only on the seeds and the example's id."""
    return np.random.default_rng([*seeds, _id_hash(example.id)])


def _id_hash(key: str) -> int:
    return zlib.crc32(key.encode())


def _frame_powers(audio: np.ndarray) -> np.ndarray:
    return np.einsum("ts,ts->t", audio, audio) / audio.shape[1]


def _whole_frames(samples: np.ndarray) -> np.ndarray:
    return framed(samples, len(samples) // SAMPLES_PER_FRAME + 1)


def _speech_centre(audio: np.ndarray) -> float:
    """The mean index of the speech frames."""
    power = _frame_powers(audio)
    return float(np.flatnonzero(power >= power.max() * _SPEECH_RANGE).mean())


def _add_looped(samples: np.ndarray, recording: np.ndarray, start: int) -> None:
    filled = 0
    while filled < len(samples):
        piece = recording[start : start + len(samples) - filled]
        samples[filled : filled + len(piece)] += piece
        start, filled = 0, filled + len(piece)
