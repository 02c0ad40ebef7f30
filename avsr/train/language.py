"""Language-model training, as a task for the training loop."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import Dataset

from avsr.data.batch import IGNORE
from avsr.data.sampler import BatchPlan
from avsr.text.tokenizer import BLANK
from avsr.train.task import BatchedSet, Task

Sentences = Sequence[Sequence[int]]

_LARGEST_LOSS = 700  # whose perplexity a float can hold


class _Batch(NamedTuple):
    names: list[str]
    labels: Tensor  # (B, U): B sentences' tokens, then `BLANK` as end-of-sentence, then `IGNORE`


class _Batches(Dataset[_Batch]):
    """Sentences in flat arrays, which the loader's workers share without copying.

    An item is a whole batch. `plan.clips` holds the indices of its sentences.
    """

    def __init__(self, sentences: Sentences) -> None:
        self.lengths = np.array([len(each) + 1 for each in sentences], int)
        self.starts = self.lengths.cumsum() - self.lengths
        self.tokens = np.fromiter((x for each in sentences for x in (*each, BLANK)), np.int32)

    def __getitem__(self, plan: BatchPlan) -> _Batch:
        lengths, starts = self.lengths[plan.clips, None], self.starts[plan.clips, None]
        places = np.arange(lengths.max())
        labels = np.where(places < lengths, self.tokens.take(starts + places, mode="clip"), IGNORE)
        return _Batch([f"sentence {x + 1}" for x in plan.clips], torch.from_numpy(labels).long())


class LanguageModelling(Task[_Batch]):
    """Next-token prediction. Its losses are means over tokens, and so are log-perplexities."""

    config_section = "lm"
    dev_loss_tolerance = 1.0

    def __init__(self, lm: nn.Module, train: Sentences, dev: Sentences) -> None:
        super().__init__()
        self.model = lm
        self.train_set, self.dev_set = (
            BatchedSet(x, x.lengths) for x in (_Batches(train), _Batches(dev))
        )

    def term_counts(self, batch: _Batch) -> Tensor:
        return (batch.labels != IGNORE).sum()[None]

    def forward(self, batch: _Batch, shares: Sequence[float] | None) -> Tensor:
        logits = self.model(None, F.pad(batch.labels[:, :-1].clamp(min=0), (1, 0), value=BLANK))
        loss = F.cross_entropy(logits.flatten(0, 1), batch.labels.flatten(), ignore_index=IGNORE)
        return loss * shares[0] if shares else loss

    def names(self, batch: _Batch) -> list[str]:
        return batch.names

    def dev_totals(self, batch: _Batch) -> Mapping[str, float]:
        tokens = int(self.term_counts(batch))
        return {"loss": tokens * float(self(batch, None)), "tokens": tokens}

    def dev_figures(self, totals: Mapping[str, float]) -> dict[str, float]:
        loss = totals["loss"] / totals["tokens"]
        return {"dev_loss": loss, "dev_perplexity": math.exp(min(loss, _LARGEST_LOSS))}

    def memory_advice(self, has_frame_budget: bool) -> str:
        return f"lower lm.{'batch_tokens' if has_frame_budget else 'batch_size'}"
