"""Training and dev batches. An epoch's batches depend only on the seed and the epoch's number."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from avsr.console import log
from avsr.data.augment import Splicer, change_speed, mask_time, stutter, trim, vary_length
from avsr.data.batch import IGNORE, Batch, collate, collate_streams
from avsr.data.config import AugmentConfig
from avsr.data.damage import KINDS, damaged
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore, word_spans
from avsr.data.noise import Noise, WhiteNoise, add_noise, babble, competitor, recorded_noise
from avsr.data.plans import BatchPlan
from avsr.text.tokenizer import Tokenizer

_TRIMMED_MARGIN, _FULL_MARGIN = 5, 50  # frames of silence


def usable(
    utterances: Sequence[Utterance],
    store: ExampleStore,
    name: str,
    streams: Collection[str] = ("video", "audio"),
) -> list[Utterance]:
    """The clips that have one of `streams`, and that last until their last word has ended."""
    failures = [store.failures[stream] for stream in streams if stream in store.failures]
    kept = [
        each
        for each in utterances
        if store.frames.get(each.id, 0) >= max((span.end for span in word_spans(each)), default=1)
        and not all(each.id in failed for failed in failures)
    ]
    if left_out := len(utterances) - len(kept):
        log.warning("%s: %d clips are left out, being unreadable or cut short", name, left_out)
    return kept


class Batches(Dataset[Batch]):
    """`streams` are those to collate, and `clean_streams` those to give undamaged as well.

    `units` holds each clip's targets for pretraining, one a frame.
    """

    def __init__(
        self,
        utterances: Sequence[Utterance],
        store: ExampleStore,
        tokenizer: Tokenizer,
        augment: AugmentConfig,
        streams: Collection[str] = ("video", "audio"),
        *,
        unlabelled: Sequence[Utterance] = (),
        clean_streams: Collection[str] = (),
        units: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.utterances, self.labelled = [*utterances, *unlabelled], len(utterances)
        self.store, self.tokenizer, self.augment, self.units = store, tokenizer, augment, units
        self.streams, self.clean_streams = streams, clean_streams
        self.splicer = Splicer(utterances, self._load)
        self.noises = _noises(augment, store, self.utterances) if "audio" in streams else []

    def __getitem__(self, plan: BatchPlan) -> Batch:
        seed, clips = plan[:2]
        rng, clean, examples = np.random.default_rng(seed), [], []
        # One margin for the whole batch, or its longest clip would undo the saving.
        margin = _TRIMMED_MARGIN if rng.random() < self.augment.trim else _FULL_MARGIN
        for clip in clips:
            clean.append(self._retimed(self.utterances[clip], margin, rng))
            examples.append(self._spoilt(clean[-1], rng))
        batch = collate(examples, self.tokenizer, self.streams)
        if self.labelled < len(self.utterances):
            batch = batch._replace(labelled=torch.tensor(clips) < self.labelled)
        if self.clean_streams:
            batch = batch._replace(clean=collate_streams(clean, self.clean_streams))
        return batch

    def _load(self, utterance: Utterance) -> Example:
        example = self.store.load(utterance)
        if self.units is None:
            return example
        units = self.units.get(utterance.id, np.full(len(example), IGNORE))
        return replace(example, arrays=example.arrays | {"units": units})

    def _retimed(self, utterance: Utterance, margin: int, rng: np.random.Generator) -> Example:
        augment = self.augment
        example = self.splicer.splice(utterance, augment.splice, rng)
        if augment.trim:
            example = trim(example, margin, rng)
        if augment.variable_length:
            example = vary_length(example, rng)
        if augment.stutter:
            example = stutter(example, augment.stutter, rng)
        if augment.speed:
            example = change_speed(example, 1 + augment.speed * rng.uniform(-1, 1))
        return example

    def _spoilt(self, example: Example, rng: np.random.Generator) -> Example:
        augment = self.augment
        draw = rng.random() if self.noises else 1
        for share, noise, snrs in self.noises:
            if 0 <= draw < share:
                example = add_noise(example, noise, rng.uniform(min(snrs), max(snrs)), rng)
            draw -= share
        for kind in KINDS:
            if (share := getattr(augment, kind)) and rng.random() < share:
                example = damaged(example, kind, rng)
        for _ in range(augment.time_masks if augment.time_mask else 0):
            example = mask_time(example, augment.time_mask, rng)
        return example


def _noises(
    augment: AugmentConfig, store: ExampleStore, utterances: Sequence[Utterance]
) -> list[tuple[float, Noise, tuple[float, float]]]:
    """Each noise's share of the clips and range of SNRs. Voices come from `utterances` alone."""
    makers: list[tuple[float, Callable[[], Noise], tuple[float, float]]] = [
        (augment.babble, lambda: babble(store, (each.id for each in utterances)), augment.snr),
        (augment.white, WhiteNoise, augment.snr),
        (augment.recordings, lambda: recorded_noise(Path(augment.noise_folder or "")), augment.snr),
        (augment.speaker, lambda: competitor(store, utterances), augment.speaker_snr),
    ]
    return [(share, make(), snrs) for share, make, snrs in makers if share and store.sounds]
