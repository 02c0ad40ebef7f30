"""Training a language model, with the loop and the optimiser that train a recogniser."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from avsr.data.batch import IGNORE
from avsr.data.plans import BatchPlan
from avsr.text.tokenizer import BLANK, Tokenizer
from avsr.train.config import TrainConfig
from avsr.train.fit import fit
from avsr.train.module import Training
from avsr.train.objective import Objective

Sentences = Sequence[Sequence[int]]


class _Batches(Dataset[Tensor]):
    """(B, U) labels: each sentence's tokens, its end, then `IGNORE`."""

    def __init__(self, sentences: Sentences) -> None:
        self.utterances = sentences

    def __getitem__(self, plan: BatchPlan) -> Tensor:
        rows = [torch.tensor([*self.utterances[number], BLANK]) for number in plan[1]]
        return pad_sequence(rows, batch_first=True, padding_value=IGNORE)


class _LMTraining(Training):
    """Its losses are per token, so they are the logarithms of perplexities."""

    dev_loss_slack = 1.0

    def _loss(self, labels: Tensor) -> Tensor:
        logits = self.model(None, F.pad(labels[:, :-1].clamp(min=0), (1, 0), value=BLANK))
        return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=IGNORE)

    def training_step(self, batch: Any, _: int) -> Tensor:
        loss = self._loss(batch)
        self._losses.append(loss.detach())
        return loss

    def validation_step(self, batch: Any, _: int) -> None:
        tokens = int((batch != IGNORE).sum())
        self._dev["loss"] += tokens * float(self._loss(batch))
        self._dev["clips"] += tokens

    def on_train_epoch_end(self) -> None:
        super().on_train_epoch_end()
        if "dev_loss" in (last := self.history[-1]):
            last["dev_perplexity"] = math.exp(last["dev_loss"])


def fit_language_model(
    lm: nn.Module,
    tokenizer: Tokenizer,
    train: Sentences,
    dev: Sentences,
    config: TrainConfig,
    checkpoint: Path,
    device: torch.device,
) -> list[dict[str, float]]:
    """Leave in `lm` the epoch with the lowest dev perplexity, and return each epoch's figures."""
    training = _LMTraining(Objective(lm, []), tokenizer, config)  # type: ignore[arg-type]
    fit(training, _Batches(train), _Batches(dev), checkpoint, device)  # type: ignore[arg-type]
    return training.history
