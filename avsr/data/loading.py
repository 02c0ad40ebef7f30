"""The dataset that loads, augments and collates training and dev batches."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, get_worker_info

from avsr.clock import FPS
from avsr.data.augment import (
    Splicer,
    change_speaking_rate,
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
_LAST_EPOCHS_FACTOR = 1 / 3  # scales speaker perturbation; at 0 its benefit is lost
_CACHE_BYTES = 2**30
_MOST_REPEATS = 8
_MOST_GROWTH = 0.5  # of the set, so that many speakers of one clip do not swamp the rest


class Batches(Dataset[Batch]):
    """Maps a `BatchPlan`, which names clips and a seed, to an augmented batch.

    `streams` are the streams to collate. `clean_streams` are also given without noise or
    corruption, for a teacher model. `unlabelled` clips are added without transcripts. `units` holds
    each clip's frame-level cluster ids, the targets of self-supervised pretraining. `head_targets`
    is the model's method of that name.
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
        head_targets: Callable[[Sequence[Example], Tokenizer], dict[str, Tensor]] | None = None,
    ) -> None:
        repeated = balanced(Utterances.of(utterances), augment.balance)
        self.utterances, self.labelled = repeated + unlabelled, len(repeated)
        self.store, self.tokenizer, self.augment, self.units = store, tokenizer, augment, units
        self.streams, self.clean_streams, self.head_targets = streams, clean_streams, head_targets
        self.splicer = Splicer(utterances if augment.splice else (), self._load)
        all_clips = Utterances.of(utterances) + unlabelled
        self._frames, self._cache = int(store.frames.of(all_clips.ids).sum()), dict[str, Example]()
        # Part of a word stands for all of it only where the word is one token.
        by_word = tokenizer.config.kind == "word" and not tokenizer.config.phrases
        texts = repeated.texts() if augment.excerpts and by_word else []
        self._word_counts = Counter(word for text in texts for word in text.split())
        adds_noise = "audio" in streams and store.sounds and augment.changes_sound
        self.noise = TrainingNoise(augment, store, all_clips) if adds_noise else None

    def __getitem__(self, plan: BatchPlan) -> Batch:
        rng, augment = np.random.default_rng(plan.seed), self.augment
        clips, utterances = plan.clips, [self.utterances[clip] for clip in plan.clips]
        excerpts = self._draws_excerpts(utterances, rng)
        if excerpts:
            clips, utterances = clips * _EXCERPTS_A_CLIP, utterances * _EXCERPTS_A_CLIP
        # One margin for the whole batch, or its longest clip would undo the saving.
        margin = _TRIMMED_MARGIN if rng.random() < augment.trim and not excerpts else _FULL_MARGIN
        share = augment.disguise * (_LAST_EPOCHS_FACTOR if plan.settling else 1)
        disguised = int(rng.binomial(len(clips), share))
        clean = [
            self._augment_timing(utterance, margin, row < disguised, excerpts, rng)
            for row, utterance in enumerate(utterances)
        ]
        audible = np.zeros((len(clean), max(map(len, clean))), bool)
        examples = [self._corrupt(x, row, rng) for x, row in zip(clean, audible, strict=True)]
        batch = collate(examples, self.tokenizer, self.streams)._replace(disguised=disguised)
        if self.head_targets:
            batch = batch._replace(head_targets=self.head_targets(clean, self.tokenizer))
        if self.noise and "audio" in batch.streams:
            batch = batch._replace(noise=self.noise.plan(clean, audible, rng))
        if self.labelled < len(self.utterances):
            batch = batch._replace(labelled=torch.tensor(clips) < self.labelled)
        if self.clean_streams:
            batch = batch._replace(clean=collate_streams(clean, self.clean_streams))
        return batch

    def finish(self, batch: Batch) -> Batch:
        """Mix in the noise. Call this once the batch is on the training device."""
        return self.noise.mixed(batch) if self.noise and batch.noise else batch

    def _load(self, utterance: Utterance) -> Example:
        """Load an example. A small set is cached, since splicing reads several clips for each."""
        if utterance.id in self._cache:
            return self._cache[utterance.id]
        example = self.store.load(utterance)
        if self.units is not None:
            example.arrays["units"] = self.units.get(utterance.id, np.full(len(example), IGNORE))
        a_frame = sum(array[:1].nbytes for array in example.arrays.values())
        small = self.augment.splice and a_frame * self._frames <= _CACHE_BYTES
        if small and not get_worker_info():  # each worker would hold a copy
            self._cache[utterance.id] = example
        return example

    def _draws_excerpts(self, utterances: Sequence[Utterance], rng: np.random.Generator) -> bool:
        drawn = bool(self._word_counts) and rng.random() < self.augment.excerpts
        return drawn and all(each.words for each in utterances)

    def _draw_rare_word(self, utterance: Utterance, rng: np.random.Generator) -> int:
        """Draw the position of a word, with probability inverse to the word's frequency."""
        weights = 1 / np.array([self._word_counts[each.word] for each in utterance.words])
        return int(rng.choice(len(weights), p=weights / weights.sum()))

    def _augment_timing(
        self,
        utterance: Utterance,
        margin: int,
        disguised: bool,
        short: bool,
        rng: np.random.Generator,
    ) -> Example:
        """Load the utterance, and apply the augmentations that change its timing."""
        augment, position = self.augment, self._draw_rare_word(utterance, rng) if short else None
        example = self.splicer.splice(utterance, augment.splice, rng, position)
        if augment.trim:
            example = trim(example, margin, rng)
        if augment.variable_length:
            example = vary_length(example, rng)
        if augment.stutter:
            example = stutter(example, augment.stutter, rng)
        if augment.speed:
            example = change_speed(example, 1 + augment.speed * rng.uniform(-1, 1))
        if disguised:
            example = change_speaking_rate(example, rng)
        return example if position is None else excerpt(example, position, rng)

    def _corrupt(self, example: Example, audible: np.ndarray, rng: np.random.Generator) -> Example:
        """Apply corruptions and time masks.

        Audio must be masked after noise is added on the device, so it is left unchanged here, and
        its (T,) mask is written into `audible` instead.
        """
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
    """Oversample speakers who have few clips.

    A `balance` of 0 turns this off. At 1, their clips are repeated until they have as many as the
    speaker of the median clip, within limits on the repeats and on the growth of the set.
    """
    if not (balance and utterances):
        return utterances
    _, speakers, counts = np.unique(utterances.speakers(), return_inverse=True, return_counts=True)
    own = counts[speakers]
    more = ((np.median(own) / own) ** balance).round().clip(1, _MOST_REPEATS) - 1
    more *= min(1, _MOST_GROWTH * len(own) / max(1, more.sum()))
    return utterances[np.arange(len(own)).repeat(1 + more.astype(int))]
