"""A recogniser as a task of the training loop."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from avsr.data.batch import Batch, Stream
from avsr.data.loading import Batches
from avsr.models.heads.classifier import Classifier
from avsr.models.heads.ctc import CTC
from avsr.models.model import Model
from avsr.search.best_path import greedy
from avsr.train.objective import Objective
from avsr.train.shares import term_counts
from avsr.train.task import Clips, Task


class Recognition(Task[Batch]):
    model: Model
    section = "train"
    dev_loss_slack = 1.05  # a small dev set is noisy, and late epochs are better on the whole

    def __init__(self, objective: Objective, train: Batches, dev: Batches) -> None:
        self.objective, self.model, self.views = objective, objective.model, objective.views
        self.train, self.dev = _clips(train), _clips(dev)
        self._tokenizer, self._finish = train.tokenizer, train.finish

    def move(self, device: torch.device) -> None:
        if teacher := self.objective.teacher:
            teacher.model.to(device)

    def counts(self, batch: Batch) -> Tensor:
        return term_counts(self.objective, batch)

    def loss(self, batch: Batch, shares: Sequence[float] | None) -> Tensor:
        with torch.autocast(batch.targets.tokens.device.type, enabled=False):
            batch = self._finish(batch)
        return self.objective(batch, shares)

    def names(self, batch: Batch) -> list[str]:
        return batch.ids

    def tally(self, batch: Batch) -> Mapping[str, float]:
        encoded, clips = self.model(batch.streams, self.views), len(batch.ids)
        loss = float(self.objective.heads_loss(encoded, batch))
        totals = defaultdict[str, float](float, loss=clips * loss, clips=clips)
        units = self._tokenizer.config.units
        if best := self._best_tokens(encoded["output"]):
            totals["words"] = sum(len(units(text)) for text in batch.texts)
        for row, tokens in enumerate(best):
            words = units(self._tokenizer.decode(tokens))
            errors = Levenshtein.distance(units(batch.texts[row % clips]), words)
            totals[self.views[row // clips]] += errors
        return totals

    def _best_tokens(self, output: Stream) -> list[list[int]]:
        """Of each row, where a head gives them without a search."""
        if classifier := self.model.output_head(Classifier):
            return classifier(output).argmax(1, keepdim=True).tolist()
        if ctc := self.model.output_head(CTC):
            rows = zip(ctc(output).cpu().numpy(), output.lengths.tolist(), strict=True)
            return [greedy(log_probs[:length]).tokens for log_probs, length in rows]
        return []

    def figures(self, totals: Mapping[str, float]) -> dict[str, float]:
        figures = {"dev_loss": totals["loss"] / totals["clips"]}
        for view in self.views if totals.get("words") else ():
            wrong = 100 * totals[view] / totals["words"]
            if self.model.output_head(Classifier):
                figures[f"dev_top1_{view}"] = 100 - wrong
            else:
                figures[f"dev_wer_{view}"] = wrong
        return figures

    def memory_advice(self, budgeted: bool) -> str:
        return (
            f"lower train.{'batch_frames' if budgeted else 'batch_size'} and raise "
            "train.accumulate, lower train.max_frames, or set train.checkpoint_activations=true"
        )


def _clips(batches: Batches) -> Clips:
    frames = batches.store.frames
    return Clips(batches, frames.of(batches.utterances.ids))
