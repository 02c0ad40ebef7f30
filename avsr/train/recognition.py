"""Speech recognition as a task for the training loop."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from avsr.data.batch import Batch, Stream
from avsr.data.loading import Batches
from avsr.models.model import Model
from avsr.search.best_path import greedy
from avsr.train.objective import Objective
from avsr.train.task import BatchedSet, Task


class Recognition(Task[Batch]):
    """Trains on an `Objective`, and reports the dev loss with greedy WER or top-1 accuracy."""

    model: Model
    config_section = "train"
    dev_loss_tolerance = 1.05  # a small dev set is noisy, and late epochs tend to be better

    def __init__(self, objective: Objective, train: Batches, dev: Batches) -> None:
        super().__init__()
        self.objective, self.model, self.views = objective, objective.model, objective.views
        self.train_set, self.dev_set = _batched_set(train), _batched_set(dev)
        self._tokenizer = train.tokenizer

    def move(self, device: torch.device) -> None:
        if teacher := self.objective.teacher:
            teacher.model.to(device)

    def term_counts(self, batch: Batch) -> Tensor:
        return self.objective.term_counts(batch)

    def forward(self, batch: Batch, shares: Sequence[float] | None) -> Tensor:
        return self.objective(batch, shares)

    def names(self, batch: Batch) -> list[str]:
        return batch.ids

    def dev_totals(self, batch: Batch) -> Mapping[str, float]:
        """Sum the loss, and the word errors of each view (video, audio or both as the input)."""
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
        """The greedy tokens of each view and clip; empty with no CTC, classifier or custom head."""
        if head := self.model.output_head("classifier", "custom"):
            return [clip[0].tokens if clip else [] for clip in head.decode(output, 1)]
        if ctc := self.model.output_head("ctc"):
            rows = zip(ctc(output).cpu().numpy(), output.lengths.tolist(), strict=True)
            return [greedy(log_probs[:length]).tokens for log_probs, length in rows]
        return []

    def dev_figures(self, totals: Mapping[str, float]) -> dict[str, float]:
        figures = {"dev_loss": totals["loss"] / totals["clips"]}
        for view in self.views if totals.get("words") else ():
            wrong = 100 * totals[view] / totals["words"]
            if self.model.output_head("classifier"):
                figures[f"dev_top1_{view}"] = 100 - wrong
            else:
                figures[f"dev_wer_{view}"] = wrong
        return figures

    def memory_advice(self, has_frame_budget: bool) -> str:
        return (
            f"lower train.{'batch_frames' if has_frame_budget else 'batch_size'} and raise "
            "train.accumulate, lower train.max_frames, or set train.checkpoint_activations=true"
        )


def _batched_set(batches: Batches) -> BatchedSet:
    frames = batches.store.frames
    return BatchedSet(batches, frames.of(batches.utterances.ids))
