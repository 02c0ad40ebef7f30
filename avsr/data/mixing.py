"""Additive noise for training. The data loader draws it, and the training device mixes it in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.batch import Batch, NoisePlan
from avsr.data.config import AugmentConfig
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.noise import Recordings, babble, competitor, noise_level, training_noise
from avsr.data.table import id_list
from avsr.data.utterances import Utterances
from avsr.errors import UserError

_WHITE_FRAMES = 60 * FPS
_MOST_FRAMES = 3 * 3600 * FPS  # for one kind of noise, divided evenly among its recordings


class TrainingNoise:
    """Babble, white noise, noise recordings and a competing speaker, as `augment` asks.

    Babble and competing speech are made from `utterances` only, so no test speech is heard.
    """

    def __init__(
        self, augment: AugmentConfig, store: ExampleStore, utterances: Sequence[Utterance]
    ) -> None:
        self.augment = augment
        self.competitor = competitor(store, utterances) if augment.speaker else None
        kinds: list[tuple[float, Recordings]] = []
        if augment.babble:
            talkers = Utterances.of(utterances)
            noise = babble(store, id_list(talkers.ids), talkers.stable_ids())
            kinds.append((augment.babble, noise))
        if augment.white:
            samples = np.random.default_rng(0).normal(size=_WHITE_FRAMES * SAMPLES_PER_FRAME)
            kinds.append((augment.white, Recordings([samples])))
        if augment.noise_folder:
            kinds.append((augment.recordings, training_noise(Path(augment.noise_folder))))

        # Every recording's frames lie in one bank, after a frame of silence.
        frames, first = [np.zeros((1, SAMPLES_PER_FRAME), np.float32)], 1
        self.kinds: list[tuple[float, int, list[range]]] = []  # share, layers, rows of each
        for share, noise in kinds:
            spans = []
            for audible in _audible_frames(noise.recordings):
                frames.append(audible)
                spans.append(range(first, first := first + len(audible)))
            self.kinds.append((share, noise.layers, spans))
        self.bank = torch.from_numpy(np.concatenate(frames))
        self._banks = {self.bank.device: self.bank}

    def plan(
        self, examples: Sequence[Example], audible: np.ndarray, rng: np.random.Generator
    ) -> NoisePlan:
        """Draw each example's kind of noise, its frames in the noise bank, and its level.

        `audible` is (B, T), and true for the frames that are not masked.
        """
        layers = max((layers for _, layers, _ in self.kinds), default=1)
        rows, levels = np.zeros((*audible.shape, layers), np.int32), np.zeros(len(examples), "f4")
        voices = np.zeros((*audible.shape, SAMPLES_PER_FRAME), "f4") if self.competitor else None
        ends = np.cumsum([*(share for share, *_ in self.kinds), self.augment.speaker])
        for clip, example in enumerate(examples):
            kind = int(ends.searchsorted(rng.random(), "right"))
            if kind == len(ends) or "audio" not in example.arrays:
                continue
            if kind < len(self.kinds):
                _, count, spans = self.kinds[kind]
                snrs, frames = self.augment.snr, np.arange(len(example))
                for layer, at in enumerate(rng.choice(len(spans), count, len(spans) < count)):
                    looped = (rng.integers(len(spans[at])) + frames) % len(spans[at])
                    rows[clip, frames, layer] = spans[at].start + looped
            else:
                assert self.competitor and voices is not None
                snrs = self.augment.speaker_snr
                voices[clip, : len(example)] = self.competitor.draw(example, rng)
            levels[clip] = noise_level(example.arrays["audio"], rng.uniform(min(snrs), max(snrs)))
        arrays = rows, levels, audible, voices
        return NoisePlan._make(None if x is None else torch.from_numpy(x) for x in arrays)

    def mixed(self, batch: Batch) -> Batch:
        """Add the noise that `batch.noise` describes to the batch's audio, on its device."""
        assert batch.noise
        (rows, levels, audible, voices), audio = batch.noise, batch.streams["audio"]
        if rows.device not in self._banks:
            self._banks[rows.device] = self.bank.to(rows.device)
        noise = self._banks[rows.device][rows].sum(2)
        power = noise.square().sum((1, 2)) / (audio.lengths * SAMPLES_PER_FRAME)
        noise *= power.clamp(min=1e-12).rsqrt()[:, None, None]
        if voices is not None:
            noise += voices
        noisy = audio.replace(audio.x.addcmul(noise, levels[:, None, None]) * audible[..., None])
        return batch._replace(streams=batch.streams | {"audio": noisy}, noise=None)


def _audible_frames(recordings: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Reshape each recording to (frames, 640), and drop the frames of digital silence."""
    kept = []
    for samples in recordings:
        count = max(1, len(samples) // SAMPLES_PER_FRAME)
        frames = np.resize(samples, (count, SAMPLES_PER_FRAME)).astype(np.float32)
        if len(frames := frames[frames.any(1)]):
            kept.append(frames[: -(-_MOST_FRAMES // len(recordings))].copy())
    if not kept:
        raise UserError("the noise is all silence; give other recordings")
    return kept
