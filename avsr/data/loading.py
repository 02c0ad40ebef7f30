"""The dataset that loads, augments and collates training and dev batches."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from avsr.data.augment import timing
from avsr.data.augment.span_masks import mask_spans
from avsr.data.augment.splicing import Splicer
from avsr.data.batch import IGNORE, Batch, collate, collate_streams
from avsr.data.config import AugmentConfig, MaskedPredictionConfig
from avsr.data.damage import KINDS, damaged_at_random
from avsr.data.directory import Utterance
from avsr.data.example import Example, ExampleStore
from avsr.data.noise import TrainingNoise
from avsr.data.sampler import BatchPlan
from avsr.data.utterances import Utterances
from avsr.text.tokenizer import Tokenizer

Transform = Callable[..., Example]  # called as `transform(example, rng=rng)`

_TRIMMED_MARGIN, _FULL_MARGIN = 5, 50  # the most frames of silence kept at each end of a clip
_EXCERPTS_PER_CLIP = 2  # an excerpt is a short window that is cut out around a rare word
_LAST_EPOCHS_FACTOR = 1 / 3  # scales the share of perturbed clips late in training
_MAX_REPEATS = 8  # the most times that oversampling puts one clip in an epoch
_MAX_GROWTH = 0.5  # oversampling enlarges the training set by at most this share


class Batches(Dataset[Batch]):
    """Maps a `BatchPlan`, which holds utterance (clip) indices and a seed, to an augmented batch.

    `streams` are the modalities to collate. `clean_streams` are also collated without noise or
    corruption, for a teacher model. `unlabelled` clips are added without transcripts. `units` holds
    each clip's frame-level cluster ids, the targets of self-supervised pretraining, whose inputs
    are masked as `masking` says. `head_targets` builds the targets of those output heads that
    define their own.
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
        masking: MaskedPredictionConfig | None = None,
        head_targets: Callable[[Sequence[Example], Tokenizer], dict[str, Tensor]] | None = None,
    ) -> None:
        utterances = Utterances.of(utterances)
        repeated = balanced(utterances, augment.balance)
        self.utterances, self.labelled = repeated + unlabelled, len(repeated)
        self.store, self.tokenizer, self.augment, self.units = store, tokenizer, augment, units
        self.streams, self.clean_streams, self.head_targets = streams, clean_streams, head_targets
        self._splicer = Splicer(utterances if augment.splice else (), self._load_addresses)
        # An excerpt may cut through a word, which can be labelled only if each word is one token.
        by_word = tokenizer.config.kind == "word" and not tokenizer.config.phrases
        texts = repeated.texts() if augment.excerpts and by_word else []
        self._word_counts = Counter(chain.from_iterable(map(str.split, texts)))

        # Masks come after the noise, so that masked audio stays silent.
        self._corruptions: list[Transform] = []
        if "audio" in streams and store.sounds:
            self._corruptions.append(TrainingNoise(augment, store, utterances + unlabelled))
        for kind in KINDS:
            if chance := getattr(augment, kind):
                self._corruptions.append(partial(damaged_at_random, kind=kind, chance=chance))
        if longest := augment.time_mask:
            self._corruptions += [partial(timing.mask_time, longest=longest)] * augment.time_masks
        if seconds := augment.time_mask_seconds:
            self._corruptions.append(partial(timing.mask_each_second, seconds=seconds))
        if masking:
            self._corruptions.append(partial(mask_spans, config=masking))

    def __getitem__(self, plan: BatchPlan) -> Batch:
        rng, augment = np.random.default_rng(plan.seed), self.augment
        clips, utterances = plan.clips, [self.utterances[clip] for clip in plan.clips]
        # These two draws set the length of the clips, so they are made once for the whole batch.
        excerpts = self._draws_excerpts(utterances, rng)
        margin = _TRIMMED_MARGIN if rng.random() < augment.trim and not excerpts else _FULL_MARGIN
        if excerpts:
            clips, utterances = clips * _EXCERPTS_PER_CLIP, utterances * _EXCERPTS_PER_CLIP
        # Speaker perturbation changes the face, voice and speaking rate of the first clips.
        share = augment.disguise * (_LAST_EPOCHS_FACTOR if plan.settling else 1)
        perturbed = int(rng.binomial(len(clips), share))
        # Ranks that split a batch share the draws above, so that their parts take equally long.
        if plan.part:
            rng = np.random.default_rng([*plan.seed, plan.part])

        clean = []
        for row, utterance in enumerate(utterances):
            word = self._draw_rare_word(utterance, rng) if excerpts else None
            transforms = self._timing_transforms(margin, row < perturbed, word)
            clean.append(_apply(transforms, self._load_addresses(utterance), rng))
        examples = [_apply(self._corruptions, example, rng) for example in clean]

        has_unlabelled = self.labelled < len(self.utterances)
        return collate(examples, self.tokenizer, self.streams)._replace(
            labelled=torch.tensor(clips) < self.labelled if has_unlabelled else None,
            clean=collate_streams(clean, self.clean_streams) if self.clean_streams else None,
            perturbed=perturbed,
            head_targets=self.head_targets(clean, self.tokenizer) if self.head_targets else None,
        )

    def _timing_transforms(self, margin: int, perturbed: bool, word: int | None) -> list[Transform]:
        """The transforms that choose an example's frames, and the one that reads them from disk.

        Reading comes last, so that no frame is read only to be dropped. Speed perturbation is the
        exception, as it needs the samples. `word` is the index of an excerpt's word, if any.
        """
        augment = self.augment

        def read(example: Example, rng: np.random.Generator) -> Example:
            return self.store.read_frames(example)

        transforms: list[tuple[object, Transform]] = [
            (augment.splice, partial(self._splicer.splice, chance=augment.splice, near=word)),
            (augment.trim, partial(timing.trim, margin=margin)),
            (augment.variable_length, timing.vary_length),
            (augment.stutter, partial(timing.stutter, chance=augment.stutter)),
            (augment.speed, read),
            (augment.speed, partial(timing.perturb_speed, largest=augment.speed)),
            (perturbed, timing.change_speaking_rate),
            (word is not None, partial(timing.excerpt, position=word or 0)),
            (not augment.speed, read),
        ]
        return [transform for is_on, transform in transforms if is_on]

    def _load_addresses(self, utterance: Utterance) -> Example:
        """The example with frame indices in place of its data, which `read_frames` reads later."""
        example = self.store.load_addresses(utterance)
        if self.units is not None:
            example.arrays["units"] = self.units.get(utterance.id, np.full(len(example), IGNORE))
        return example

    def _draws_excerpts(self, utterances: Sequence[Utterance], rng: np.random.Generator) -> bool:
        drawn = bool(self._word_counts) and rng.random() < self.augment.excerpts
        return drawn and all(each.words for each in utterances)

    def _draw_rare_word(self, utterance: Utterance, rng: np.random.Generator) -> int:
        """Draw the position of a word, with probability inverse to the word's frequency."""
        weights = 1 / np.array([self._word_counts[each.word] for each in utterance.words])
        return int(rng.choice(len(weights), p=weights / weights.sum()))


def _apply(transforms: Sequence[Transform], example: Example, rng: np.random.Generator) -> Example:
    for transform in transforms:
        example = transform(example, rng=rng)
    return example


def balanced(utterances: Utterances, balance: float) -> Utterances:
    """Oversample speakers who have few clips.

    A `balance` of 0 turns this off. At 1, their clips are repeated until they have as many as the
    speaker of the median clip, within limits on the repeats and on the growth of the set.
    """
    if not (balance and utterances):
        return utterances
    _, speakers, counts = np.unique(utterances.speakers(), return_inverse=True, return_counts=True)
    own = counts[speakers]
    more = ((np.median(own) / own) ** balance).round().clip(1, _MAX_REPEATS) - 1
    more *= min(1, _MAX_GROWTH * len(own) / max(1, more.sum()))
    return utterances[np.arange(len(own)).repeat(1 + more.astype(int))]
