"""Training and dev batches. An epoch's batches depend only on the seed and the epoch's number."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch.utils.data import Dataset, Sampler

from avsr.console import log
from avsr.data.augment import Splicer, stutter, trim
from avsr.data.batch import Batch, collate
from avsr.data.config import AugmentConfig
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore, word_spans
from avsr.data.noise import add_noise, babble
from avsr.text.tokenizer import Tokenizer

_TRIMMED_MARGIN, _FULL_MARGIN = 5, 50  # frames of silence

# The seed of the batch's augmentation, and the numbers of its clips.
BatchPlan = tuple[tuple[int, ...], list[int]]


def usable(utterances: Sequence[Utterance], store: ExampleStore, name: str) -> list[Utterance]:
    """The clips that could be read, and that last until their last word has ended."""
    kept = [
        each
        for each in utterances
        if store.frames.get(each.id, 0) >= max((span.end for span in word_spans(each)), default=1)
    ]
    if left_out := len(utterances) - len(kept):
        log.warning("%s: %d clips are left out, being unreadable or cut short", name, left_out)
    return kept


class BatchPlans(Sampler[BatchPlan]):
    """Every clip once an epoch, in a new order."""

    def __init__(self, clips: int, batch_size: int, seed: int) -> None:
        self.clips, self.batch_size, self.seed, self.epoch = clips, batch_size, seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-self.clips // self.batch_size)

    def __iter__(self) -> Iterator[BatchPlan]:
        order = np.random.default_rng([self.seed, self.epoch]).permutation(self.clips)
        for number, clips in enumerate(np.array_split(order, len(self)) if self.clips else [], 1):
            yield (self.seed, self.epoch, number), clips.tolist()


class Batches(Dataset[Batch]):
    def __init__(
        self,
        utterances: Sequence[Utterance],
        store: ExampleStore,
        tokenizer: Tokenizer,
        augment: AugmentConfig,
    ) -> None:
        self.utterances, self.tokenizer, self.augment = utterances, tokenizer, augment
        self.splicer = Splicer(utterances, store.load)
        noisy = augment.babble and store.sounds
        self.babble = babble(store, (each.id for each in utterances)) if noisy else None

    def __getitem__(self, plan: BatchPlan) -> Batch:
        seed, clips = plan
        rng, augment, examples = np.random.default_rng(seed), self.augment, []
        # One margin for the whole batch, or its longest clip would undo the saving.
        margin = _TRIMMED_MARGIN if rng.random() < augment.trim else _FULL_MARGIN
        for clip in clips:
            example = self.splicer.splice(self.utterances[clip], augment.splice, rng)
            if augment.trim:
                example = trim(example, margin, rng)
            if augment.stutter:
                example = stutter(example, augment.stutter, rng)
            if self.babble and rng.random() < augment.babble:
                snr = rng.uniform(min(augment.snr), max(augment.snr))
                example = add_noise(example, self.babble, snr, rng)
            examples.append(example)
        return collate(examples, self.tokenizer)
