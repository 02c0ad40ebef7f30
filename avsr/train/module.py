"""The one Lightning module."""

import math
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

import lightning
import numpy as np
import torch
from torch import Tensor

from avsr.console import log
from avsr.errors import UserError
from avsr.train.config import TrainConfig
from avsr.train.epochs import Epochs
from avsr.train.feed import Feed, Piece
from avsr.train.optimizer import make_optimizer, make_schedule, upgrade_optimizer_state
from avsr.train.task import Task

Report = Callable[[dict[str, float], int], None]  # figures, at a step

_STEPS_BETWEEN_LOOKS = 50  # each look at the losses makes the host wait for the device


class Training(lightning.LightningModule):
    def __init__(
        self, task: Task[Any], config: TrainConfig, train: Feed, dev: Feed, report: Report
    ) -> None:
        super().__init__()
        self.model, self.task, self.config, self.report = task.model, task, config, report
        self.train_feed, self.dev_feed, self.hosts = train, dev, train.hosts
        self.epochs = Epochs(config, len(train.sampler.limits), task.dev_loss_slack)
        self.pieces = train.turns * self.hosts.count  # batches in a step
        self.steps = [self._steps(train.sampler.batches(x)) for x in range(self.epochs.planned)]
        self._so_far = _new_epoch()
        self._random: list[list[Tensor]] = []  # each rank's generators, at a resumed step
        self._dev: Counter[str] = Counter()
        # Figures that are still on the device, each with the names of the clips behind it.
        self._losses: list[tuple[Tensor, list[str]]] = []
        self._norms: list[tuple[Tensor, list[str]]] = []
        self._in_step: list[str] = []
        self._looked = 0.0

    def _steps(self, batches: float) -> int:
        return math.ceil(batches / self.pieces)

    @property
    def epoch(self) -> int:
        """From 0, since the run began. Lightning's count starts afresh when a run resumes."""
        return len(self.epochs.history)

    @property
    def step(self) -> int:
        """Of the optimiser, since the run began."""
        return sum(self.steps[: self.epoch]) + self._steps(self._so_far["batches"])

    def train_dataloader(self) -> Feed:
        self.train_feed.sampler.start(self.epoch, int(self._so_far["batches"]))
        return self.train_feed

    def val_dataloader(self) -> Feed:
        self.dev_feed.sampler.start(self.epoch)
        return self.dev_feed

    def configure_optimizers(self) -> Any:
        optimizer = make_optimizer(self.model, self.config)
        schedule = make_schedule(optimizer, sum(self.steps), self.config)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(self, *_: Any, **__: Any) -> None:
        # Lightning's own refuses a fused optimiser under autocast, even with no loss scaling.
        norm = torch.nn.utils.clip_grad_norm_(self.parameters(), self.config.gradient_clip)
        self._norms.append((norm, self._in_step))
        self._in_step = []

    def on_fit_start(self) -> None:
        self.task.move(self.device)

    def on_train_epoch_start(self) -> None:
        # Seeded afresh, so that a resumed run draws what an unbroken one would.
        seeds = np.random.SeedSequence([self.config.seed, self.epoch, self.global_rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        if self.global_rank < len(self._random):
            states = self._random[self.global_rank]
            for generator, state in zip(self._generators(), states, strict=False):
                generator.set_state(state)
        self._random, self._looked = [], time.monotonic()

    def _generators(self) -> list[torch.Generator]:
        gpus = [self.device.index] if self.on_gpu else []
        return [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)]

    def training_step(self, piece: Piece, _: int) -> Tensor:
        loss, names = self.task.loss(piece.batch, piece.shares), self.task.names(piece.batch)
        self._losses.append((loss.detach(), names))
        self._in_step += names
        self._so_far["batches"] += self.hosts.count
        # Lightning and DDP take the mean of the pieces, and shares are made to be added.
        return loss * self.pieces

    def on_train_batch_end(self, *_: Any) -> None:
        if len(self._norms) >= _STEPS_BETWEEN_LOOKS:
            self._look()

    def _look(self) -> None:
        """Between steps: log those since the last look, and stop if one was not finite."""
        if not self._norms:
            return
        losses, norms = (torch.stack([x for x, _ in y]).cpu() for y in (self._losses, self._norms))
        loss = float(self.hosts.sum(losses.double().sum()))
        if not (math.isfinite(loss) and norms.isfinite().all()):
            self._blame(losses, norms)
        seconds, self._looked = time.monotonic() - self._looked, time.monotonic()
        self._so_far["loss"] += loss
        self._so_far["seconds"] += seconds
        figures = {
            "step/loss": loss / len(norms),
            "step/gradient_norm": float(norms.mean()),
            "step/learning_rate": self.trainer.optimizers[0].param_groups[0]["lr"],
            "step/seconds": seconds / len(norms),
        }
        self.report(figures, self.step)
        self._losses, self._norms = [], []

    def _blame(self, losses: Tensor, norms: Tensor) -> NoReturn:
        """Name the first batch with such a loss or, if a gradient came first, its whole step."""
        turns, faults = self.train_feed.turns, []
        for at in losses.isfinite().logical_not().nonzero()[:1, 0].tolist():
            faults.append(((at // turns, at % turns), self._losses[at][1]))
        for at in norms.isfinite().logical_not().nonzero()[:1, 0].tolist():
            faults.append(((at, turns), self._norms[at][1]))
        faults = [fault for own in self.hosts.gather(faults) for fault in own]
        first = min(when for when, _ in faults)
        names = dict.fromkeys(name for when, own in faults if when == first for name in own)
        self._diverged(f", at the batch of {', '.join(names)}; check these, or")

    def _diverged(self, where: str = ";") -> NoReturn:
        raise UserError(
            f"training diverged in epoch {self.epoch + 1}{where} "
            f"lower {self.task.section}.learning_rate"
        )

    def _check_weights(self) -> None:
        """Batch statistics can overflow while the loss stays finite."""
        finite = torch.stack([x.isfinite().all() for x in self.model.state_dict().values()])
        if self.hosts.most(int(not finite.all())):
            self._diverged()

    def on_validation_start(self) -> None:
        self._look()

    def validation_step(self, piece: Piece, _: int) -> None:
        if not piece.filler:
            self._dev.update(self.task.tally(piece.batch))

    def on_train_epoch_end(self) -> None:
        self._look()
        self._check_weights()
        totals, epoch = Counter[str](), self.epoch + 1
        for own in self.hosts.gather(self._dev):
            totals.update(own)
        figures = {"train_loss": self._so_far["loss"] / self.steps[self.epoch]}
        figures |= self.task.figures(totals) if totals else {}
        if not all(map(math.isfinite, figures.values())):
            self._diverged()
        shown = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
        log.info("epoch %d/%d: %s", epoch, self.epochs.planned, shown)
        self.report({f"epoch/{name}": value for name, value in figures.items()}, self.step)
        seconds = self._so_far["seconds"] + time.monotonic() - self._looked
        self.epochs.history.append({"epoch": epoch, "seconds": seconds} | figures)
        self._so_far, self._dev = _new_epoch(), Counter()
        if self.trainer.is_global_zero:
            self.epochs.keep(self.model.state_dict())
        if self.epochs.stopped_early:
            log.info("stopping early: no lower dev loss for %d epochs", self.epochs.since_best)
        self._stop_if_done()

    def _stop_if_done(self) -> None:
        self.trainer.should_stop = self.epoch == self.epochs.planned or self.epochs.stopped_early

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(history=self.epochs.history, kept=self.epochs.kept)
        if self._so_far["batches"]:
            self._look()
            self._check_weights()
            random = self.hosts.gather([each.get_state() for each in self._generators()])
            checkpoint.update(so_far=self._so_far, random=random)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.epochs.history = checkpoint["history"]
        self.epochs.kept = checkpoint["kept"] if self.trainer.is_global_zero else {}
        self._so_far = checkpoint.get("so_far", _new_epoch())
        self._random = checkpoint.get("random", [])
        # Lightning cannot find its place again in a loader, nor on another number of ranks. So
        # it is made to begin a fresh epoch, which holds the batches that are left.
        del checkpoint["loops"]
        upgrade_optimizer_state(checkpoint["optimizer_states"][0], self.model)
        checkpoint["lr_schedulers"][0]["last_epoch"] = self.step
        self._stop_if_done()


def _new_epoch() -> dict[str, float]:
    """Totals over all ranks."""
    return {"batches": 0, "loss": 0.0, "seconds": 0.0}
