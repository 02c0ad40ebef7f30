"""The one Lightning module."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import lightning
import numpy as np
import torch
from rapidfuzz.distance import Levenshtein
from torch import Tensor

from avsr.console import log
from avsr.data.batch import Batch
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.models.heads.ctc import CTC
from avsr.models.model import Model
from avsr.search.best_path import greedy
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import TrainConfig
from avsr.train.objective import weighted_loss
from avsr.train.optimizer import make_optimizer, make_schedule

# A small dev set is noisy, and late epochs are better on the whole: an epoch replaces the kept
# one unless its dev loss is this much above the lowest.
_DEV_LOSS_SLACK = 1.05


class Training(lightning.LightningModule):
    def __init__(
        self, model: Model, tokenizer: Tokenizer, views: Sequence[View], config: TrainConfig
    ) -> None:
        super().__init__()
        self.model, self.tokenizer, self.views, self.config = model, tokenizer, views, config
        self.history: list[dict[str, float]] = []
        self.kept: dict[str, Tensor] = {}  # the weights chosen on the dev set
        self._losses: list[Tensor] = []
        self._dev: dict[str, float] = Counter()  # type: ignore[assignment]
        self._started = 0.0

    def configure_optimizers(self) -> Any:
        optimizer = make_optimizer(self.model, self.config)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = make_schedule(optimizer, steps, self.config.warmup)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        # Lightning's own refuses a fused optimiser under autocast, even with no loss scaling.
        torch.nn.utils.clip_grad_norm_(self.parameters(), self.config.gradient_clip)

    def on_train_epoch_start(self) -> None:
        # Seeded afresh, so that a resumed run draws what an unbroken one would.
        seeds = np.random.SeedSequence([self.config.seed, self.current_epoch])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self._losses.clear()
        self._dev.clear()
        self._started = time.monotonic()

    def training_step(self, batch: Batch, _: int) -> Tensor:
        loss = weighted_loss(self.model, self.model(batch.streams, self.views), batch.targets)
        self._losses.append(loss.detach())
        return loss

    def validation_step(self, batch: Batch, _: int) -> None:
        encoded, clips = self.model(batch.streams, self.views), len(batch.ids)
        self._dev["loss"] += clips * float(weighted_loss(self.model, encoded, batch.targets))
        self._dev["clips"] += clips
        if ctc := self.model.output_head(CTC):
            self._dev["words"] += sum(len(text.split()) for text in batch.texts)
            log_probs, lengths = ctc(encoded["output"]).cpu().numpy(), encoded["output"].lengths
            for row, length in enumerate(lengths.tolist()):
                text = self.tokenizer.decode(greedy(log_probs[row, :length]).tokens)
                errors = Levenshtein.distance(batch.texts[row % clips].split(), text.split())
                self._dev[self.views[row // clips]] += errors

    def on_train_epoch_end(self) -> None:
        figures = {"train_loss": float(torch.stack(self._losses).mean())}
        if self._dev["clips"]:
            figures["dev_loss"] = self._dev["loss"] / self._dev["clips"]
        for view in self.views if self._dev["words"] else ():
            figures[f"dev_wer_{view}"] = 100 * self._dev[view] / self._dev["words"]
        epoch = self.current_epoch + 1
        if not all(map(math.isfinite, figures.values())):
            raise UserError(f"training diverged in epoch {epoch}; lower train.learning_rate")
        shown = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
        log.info("epoch %d/%d: %s", epoch, self.config.epochs, shown)
        self.history.append({"epoch": epoch, "seconds": time.monotonic() - self._started} | figures)
        losses = [each.get("dev_loss", 0) for each in self.history]
        if losses[-1] <= _DEV_LOSS_SLACK * min(losses):
            self.kept = {
                k: value.to("cpu", copy=True) for k, value in self.model.state_dict().items()
            }

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.history, kept=self.kept)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.kept = checkpoint["history"], checkpoint["kept"]
