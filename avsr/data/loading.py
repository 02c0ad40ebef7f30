"""Training and dev batches. An epoch's batches depend only on the seed and the epoch's number."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.utils.data import Dataset, get_worker_info

from avsr.clock import FPS
from avsr.data.augment import (
    Splicer,
    change_pace,
    change_speed,
    excerpt,
    mask_time,
    stutter,
    trim,
    vary_length,
)
from avsr.data.batch import IGNORE, Batch, collate, collate_streams
from avsr.data.config import AugmentConfig
from avsr.data.damage import KINDS, damaged
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.mixing import TrainingNoise
from avsr.data.plans import BatchPlan
from avsr.data.utterances import Utterances
from avsr.text.tokenizer import Tokenizer

_TRIMMED_MARGIN, _FULL_MARGIN = 5, 50  # frames of silence
_EXCERPTS_A_CLIP = 2
_WHILE_SETTLING = 1 / 3  # of the disguises; with none, what they taught is forgotten
_KEPT_BYTES = 2**30
_MOST_REPEATS = 8
_MOST_GROWTH = 0.5  # of a set; or a crowd of speakers with a clip each would swamp the others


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
        repeated = balanced(Utterances.of(utterances), augment.balance)
        self.utterances, self.labelled = repeated + unlabelled, len(repeated)
        self.store, self.tokenizer, self.augment, self.units = store, tokenizer, augment, units
        self.streams, self.clean_streams = streams, clean_streams
        self.splicer = Splicer(utterances if augment.splice else (), self._load)
        voices = Utterances.of(utterances) + unlabelled
        self._frames, self._kept = int(store.frames.of(voices.ids).sum()), dict[str, Example]()
        # Part of a word stands for all of it only where the word is one token.
        by_word = tokenizer.config.kind == "word" and not tokenizer.config.phrases
        texts = repeated.texts() if augment.excerpts and by_word else []
        self._word_counts = Counter(word for text in texts for word in text.split())
        heard = "audio" in streams and store.sounds and augment.changes_sound
        self.noise = TrainingNoise(augment, store, voices) if heard else None

    def __getitem__(self, plan: BatchPlan) -> Batch:
        rng, augment = np.random.default_rng(plan.seed), self.augment
        clips, utterances = plan.clips, [self.utterances[clip] for clip in plan.clips]
        excerpts = self._draws_excerpts(utterances, rng)
        if excerpts:
            clips, utterances = clips * _EXCERPTS_A_CLIP, utterances * _EXCERPTS_A_CLIP
        # One margin for the whole batch, or its longest clip would undo the saving.
        margin = _TRIMMED_MARGIN if rng.random() < augment.trim and not excerpts else _FULL_MARGIN
        share = augment.disguise * (_WHILE_SETTLING if plan.settling else 1)
        disguised = int(rng.binomial(len(clips), share))
        clean = [
            self._retimed(utterance, margin, row < disguised, excerpts, rng)
            for row, utterance in enumerate(utterances)
        ]
        audible = np.zeros((len(clean), max(map(len, clean))), bool)
        examples = [self._spoilt(x, row, rng) for x, row in zip(clean, audible, strict=True)]
        batch = collate(examples, self.tokenizer, self.streams)._replace(disguised=disguised)
        if self.noise and "audio" in batch.streams:
            batch = batch._replace(noise=self.noise.plan(clean, audible, rng))
        if self.labelled < len(self.utterances):
            batch = batch._replace(labelled=torch.tensor(clips) < self.labelled)
        if self.clean_streams:
            batch = batch._replace(clean=collate_streams(clean, self.clean_streams))
        return batch

    def finish(self, batch: Batch) -> Batch:
        """The part of the augmentation that is left until the batch is on its device."""
        return self.noise.mixed(batch) if self.noise and batch.noise else batch

    def _load(self, utterance: Utterance) -> Example:
        """Splicing reads several clips for each one, so it keeps a small set in memory."""
        if utterance.id in self._kept:
            return self._kept[utterance.id]
        example = self.store.load(utterance)
        if self.units is not None:
            example.arrays["units"] = self.units.get(utterance.id, np.full(len(example), IGNORE))
        a_frame = sum(array[:1].nbytes for array in example.arrays.values())
        small = self.augment.splice and a_frame * self._frames <= _KEPT_BYTES
        if small and not get_worker_info():  # each worker would hold a copy
            self._kept[utterance.id] = example
        return example

    def _draws_excerpts(self, utterances: Sequence[Utterance], rng: np.random.Generator) -> bool:
        drawn = bool(self._word_counts) and rng.random() < self.augment.excerpts
        return drawn and all(each.words for each in utterances)

    def _rare_word(self, utterance: Utterance, rng: np.random.Generator) -> int:
        """A position in the clip, drawn so that each word of the vocabulary gets as many turns."""
        weights = 1 / np.array([self._word_counts[each.word] for each in utterance.words])
        return int(rng.choice(len(weights), p=weights / weights.sum()))

    def _retimed(
        self,
        utterance: Utterance,
        margin: int,
        disguised: bool,
        short: bool,
        rng: np.random.Generator,
    ) -> Example:
        augment, about = self.augment, self._rare_word(utterance, rng) if short else None
        example = self.splicer.splice(utterance, augment.splice, rng, about)
        if augment.trim:
            example = trim(example, margin, rng)
        if augment.variable_length:
            example = vary_length(example, rng)
        if augment.stutter:
            example = stutter(example, augment.stutter, rng)
        if augment.speed:
            example = change_speed(example, 1 + augment.speed * rng.uniform(-1, 1))
        if disguised:
            example = change_pace(example, rng)
        return example if about is None else excerpt(example, about, rng)

    def _spoilt(self, example: Example, audible: np.ndarray, rng: np.random.Generator) -> Example:
        """With damage and masks. Those of the sound must follow the noise, so go in `audible`."""
        augment, sound = self.augment, example.arrays.get("audio")
        if sound is not None:
            example = replace(example, arrays=example.arrays | {"audio": np.ones(len(sound), bool)})
        for kind in KINDS:
            if (share := getattr(augment, kind)) and rng.random() < share:
                example = damaged(example, kind, rng)
        for _ in range(augment.time_masks if augment.time_mask else 0):
            example = mask_time(example, augment.time_mask, rng)
        for _ in range(round(len(example) / FPS) if augment.time_mask_seconds else 0):
            example = mask_time(
                example, min(1, augment.time_mask_seconds * FPS / len(example)), rng
            )
        if sound is None:
            return example
        audible[: len(sound)] = example.arrays["audio"]
        return replace(example, arrays=example.arrays | {"audio": sound})


def balanced(utterances: Utterances, balance: float) -> Utterances:
    """With the clips of speakers who have few repeated; at 1, until they have the usual number."""
    if not (balance and utterances):
        return utterances
    _, speakers, counts = np.unique(utterances.speakers(), return_inverse=True, return_counts=True)
    own = counts[speakers]
    more = ((np.median(own) / own) ** balance).round().clip(1, _MOST_REPEATS) - 1
    more *= min(1, _MOST_GROWTH * len(own) / max(1, more.sum()))
    return utterances[np.arange(len(own)).repeat(1 + more.astype(int))]
