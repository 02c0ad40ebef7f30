"""The training loop, on Lightning Fabric. Every process (rank) of a run executes it."""

import math
import time
import warnings
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.fabric import Fabric

from avsr.console import log
from avsr.errors import UserError
from avsr.models.allocator import keep_freed_memory
from avsr.models.device import uses_bfloat16
from avsr.models.speed import prepare_for_training
from avsr.train.checkpoints import (
    StopSignals,
    TrainingState,
    get_rng_states,
    load_checkpoint,
    save_checkpoint,
    set_rng_states,
)
from avsr.train.config import TrainConfig
from avsr.train.data_loader import MicroBatch, StepLoader, make_loaders
from avsr.train.distributed import Ranks, broadcast_from_rank_0, launch_fabric
from avsr.train.epochs import EpochHistory
from avsr.train.monitor import Monitor, RecentSteps, diverged
from avsr.train.optimizer import make_optimizer, make_schedule
from avsr.train.shared_memory import SharedSum
from avsr.train.task import Task

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory")  # as CUDA says it, and the CPU
_LOG_INTERVAL = 50  # steps; reading the losses makes the host wait for the GPU


def fit(
    task: Task[Any], config: TrainConfig, ranks: Ranks, checkpoint: Path, logs: Path
) -> list[dict[str, float]]:
    """Train `task.model`, and return each epoch's metrics (`figures`), such as the dev loss.

    The run resumes from the file `checkpoint` if that exists. On as many ranks as before, it ends
    with the same weights as an uninterrupted one. TensorBoard logs go to the folder `logs`. On rank
    0, the model is left with the selected weights: the best epoch's, or the average of several.
    """
    fabric = launch_fabric(ranks)
    try:
        with make_loaders(task, config, ranks) as (train_loader, dev_loader):
            trainer = Trainer(task, config, ranks, fabric, train_loader, dev_loader, checkpoint)
            trainer.run(logs)
    except RuntimeError as error:
        if not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        place, advice = ranks.device.type.upper(), task.memory_advice(bool(config.batch_frames))
        raise UserError(f"training ran out of {place} memory; {advice}") from None
    if ranks.rank == 0:
        task.model.load_state_dict(trainer.state.epochs.selected_weights)
    return trainer.state.epochs.figures


class Trainer:
    """The state and the loop of one training process. Use it through `fit`."""

    def __init__(
        self,
        task: Task[Any],
        config: TrainConfig,
        ranks: Ranks,
        fabric: Fabric,
        train_loader: StepLoader,
        dev_loader: StepLoader,
        checkpoint: Path,
    ) -> None:
        self.task, self.config, self.ranks, self.fabric = task, config, ranks, fabric
        self.train_loader, self.dev_loader, self.checkpoint = train_loader, dev_loader, checkpoint
        self.bfloat16 = uses_bfloat16(config.precision, fabric.device)
        if fabric.device.type == "cpu":
            keep_freed_memory()
        prepare_for_training(
            task.model, fabric.device, config.compile, config.checkpoint_activations
        )
        task.move(fabric.device)
        self.wrapped_task = fabric.setup_module(task)  # in DistributedDataParallel, if need be

        self.shared_sum = None
        if ranks.split_batches:
            broadcast_from_rank_0(task.model.parameters())
            weights = self.trained_weights()
            self.shared_sum = SharedSum(ranks, sum(x.numel() for x in weights), weights[0].dtype)

        self.steps_per_epoch = train_loader.steps_per_epoch()
        self.optimizer = make_optimizer(task.model, config, self.shared_sum)
        self.schedule = make_schedule(self.optimizer, sum(self.steps_per_epoch), config)
        history = EpochHistory(config, len(self.steps_per_epoch), task.dev_loss_tolerance)
        self.state = TrainingState(history)
        self.recent_steps = RecentSteps(ranks, task.config_section)
        self.signals = StopSignals(ranks)
        self.monitor = Monitor(sum(self.steps_per_epoch))
        self.last_saved = self.last_logged = time.monotonic()

    @property
    def step(self) -> int:
        """The number of optimiser steps since the run began."""
        in_this_epoch = math.ceil(self.state.batches / self.train_loader.batches_per_step)
        return sum(self.steps_per_epoch[: self.state.epoch]) + in_this_epoch

    def trained_weights(self) -> list[torch.Tensor]:
        return [weight for weight in self.task.model.parameters() if weight.requires_grad]

    def run(self, logs: Path) -> None:
        self.log_plan()
        if self.checkpoint.exists():
            log.info("resuming from %s", self.checkpoint)
            load_checkpoint(self.checkpoint, self.task.model, self.optimizer, self.state)
            self.schedule.last_epoch = self.step
            if self.ranks.rank > 0:  # only rank 0 selects and saves weights
                self.state.epochs.selected_weights = {}
        with ExitStack() as stack:
            stack.enter_context(self.signals.deferred())
            stack.enter_context(warnings.catch_warnings())
            # DDP says this of channels-last kernels, which cost it only one small copy.
            warnings.filterwarnings("ignore", "Grad strides do not match")
            if self.ranks.rank == 0:
                stack.enter_context(self.monitor.showing(logs, self.step))
            while not self.state.epochs.finished:
                self.train_one_epoch()
                self.finish_epoch(self.validate())
                self.save()

    def train_one_epoch(self) -> None:
        state, loader = self.state, self.train_loader
        # Each epoch has its own seed, so that a resumed run draws what an uninterrupted one would.
        seeds = np.random.SeedSequence([self.config.seed, state.epoch, self.ranks.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        if self.ranks.rank < len(state.rng_states):
            set_rng_states(state.rng_states[self.ranks.rank], self.fabric.device)
        state.rng_states, self.last_logged = [], time.monotonic()

        last_step = sum(self.steps_per_epoch[: state.epoch + 1])
        for micro_batches in loader.steps(state.epoch, skip_batches=state.batches):
            self.train_step(micro_batches)
            state.batches += len(micro_batches) * self.ranks.batches_at_once
            self.monitor.advance()
            if len(self.recent_steps) >= _LOG_INTERVAL:
                self.log_recent_steps()
            due = time.monotonic() - self.last_saved > 60 * self.config.checkpoint_minutes
            if self.step < last_step and self.ranks.max(due or self.signals.received):
                self.check_progress()
                state.rng_states = self.ranks.gather(get_rng_states(self.fabric.device))
                self.save()
                state.rng_states = []
        self.check_progress()

    def train_step(self, micro_batches: list[MicroBatch]) -> None:
        """Accumulate the gradients of this rank's micro-batches, and update the weights."""
        losses = []
        for number, (batch, shares, _) in enumerate(micro_batches, 1):
            accumulating = self.ranks.batches_at_once > 1 and number < len(micro_batches)
            with self.fabric.no_backward_sync(self.wrapped_task, enabled=accumulating):
                with self.autocast():
                    loss = self.wrapped_task(self.fabric.to_device(batch), shares)
                # `shares` weight the micro-batches' losses for a sum, but DDP averages over ranks.
                self.fabric.backward(loss * self.ranks.batches_at_once)
            losses.append(loss.detach())
        if self.shared_sum:  # CPU ranks that split each batch sum their gradients without DDP
            weights = self.trained_weights()
            gradients = self.shared_sum([weight.grad for weight in weights], like=weights)
            for weight, gradient in zip(weights, gradients, strict=True):
                weight.grad = gradient
        norm = torch.nn.utils.clip_grad_norm_(self.task.parameters(), self.config.gradient_clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.schedule.step()
        self.recent_steps.add(losses, norm, [self.task.names(x.batch) for x in micro_batches])

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        """The dev loss and error rates, over the dev batches of all ranks."""
        modes = {module: module.training for module in self.task.model.modules()}
        self.task.model.eval()
        if self.ranks.count > 1:  # each rank has its own batch statistics, and rank 0's are saved
            broadcast_from_rank_0(self.task.model.buffers())
        rank_totals: Counter[str] = Counter()
        for [(batch, _, is_filler)] in self.dev_loader.steps(self.state.epoch):
            if not is_filler:
                with self.autocast():
                    rank_totals.update(self.task.dev_totals(self.fabric.to_device(batch)))
        for module, training in modes.items():
            module.training = training
        totals: Counter[str] = Counter()
        for each in self.ranks.gather(rank_totals):
            totals.update(each)
        return self.task.dev_figures(totals) if totals else {}

    def finish_epoch(self, dev_figures: dict[str, float]) -> None:
        state, epoch = self.state, self.state.epoch + 1
        figures = {"train_loss": state.loss / self.steps_per_epoch[state.epoch]} | dev_figures
        if not all(map(math.isfinite, figures.values())):
            raise diverged(epoch, self.task.config_section)
        shown = ", ".join(f"{name} {value:.2f}" for name, value in figures.items())
        log.info("epoch %d/%d: %s", epoch, state.epochs.planned, shown)
        self.monitor.write("epoch", figures, self.step)
        seconds = state.seconds + time.monotonic() - self.last_logged
        state.finish_epoch({"epoch": epoch, "seconds": seconds} | figures)
        if self.ranks.rank == 0:
            state.epochs.select(self.task.model.state_dict())
        if state.epochs.stopped_early:
            log.info("stopping early: no lower dev loss for %d epochs", state.epochs.since_best)

    def save(self) -> None:
        """Write the checkpoint, and then stop if a signal has asked for that."""
        if self.ranks.rank == 0:
            save_checkpoint(self.checkpoint, self.task.model, self.optimizer, self.state)
        self.last_saved = time.monotonic()
        self.signals.stop_if_received()

    def check_progress(self) -> None:
        """Stop before a loss, a gradient or a weight that is not finite can reach a checkpoint."""
        self.log_recent_steps()
        # Batch statistics can overflow while the loss stays finite.
        finite = torch.stack([x.isfinite().all() for x in self.task.model.state_dict().values()])
        if self.ranks.max(not finite.all()):
            raise diverged(self.state.epoch + 1, self.task.config_section)

    def log_recent_steps(self) -> None:
        if not (steps := len(self.recent_steps)):
            return
        loss, gradient_norm = self.recent_steps.collect(self.state.epoch + 1)
        seconds, self.last_logged = time.monotonic() - self.last_logged, time.monotonic()
        self.state.loss += loss
        self.state.seconds += seconds
        figures = {
            "loss": loss / steps,
            "gradient_norm": gradient_norm,
            "learning_rate": self.optimizer.param_groups[0]["lr"],
            "seconds": seconds / steps,
        }
        self.monitor.write("step", figures, self.step)

    def log_plan(self) -> None:
        processes = f", {self.ranks.count} processes," if self.ranks.count > 1 else ""
        precision = "bfloat16" if self.bfloat16 else "float32"
        log.info("training on %s%s in %s", self.fabric.device.type.upper(), processes, precision)
        epochs, steps = len(self.steps_per_epoch), sum(self.steps_per_epoch)
        batches = self.train_loader.batches_per_step
        log.info("%d epochs, %d steps%s", epochs, steps, f" of {batches} batches" * (batches > 1))

    def autocast(self) -> torch.autocast:
        """Fabric's own mixed precision would also round the input samples to bfloat16."""
        device = self.fabric.device.type
        return torch.autocast(device, torch.bfloat16, self.bfloat16, cache_enabled=False)
