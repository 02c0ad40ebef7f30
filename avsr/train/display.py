"""What the user sees of a run: the expected time, a progress bar and the TensorBoard log."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import lightning
from torch.utils.tensorboard import SummaryWriter

from avsr.console import log, progress
from avsr.train.module import Training

_WARM_STEPS = 3  # the first ones plan kernels and claim memory
_TIMED_STEPS, _TIMED_SECONDS = 30, 10  # whichever comes first


class Display(lightning.Callback):
    """Only rank 0 shows anything."""

    def __init__(self, stack: ExitStack, logs: Path) -> None:
        self._stack, self._logs = stack, logs
        self._advance: Callable[[float], None] = lambda _: None
        self._writer: SummaryWriter | None = None
        self._times: list[float] | None = None  # of the first steps, until the time is foretold

    def on_train_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        if trainer.is_global_zero:
            training, enter = cast(Training, module), self._stack.enter_context
            self._advance = enter(progress("training", sum(training.steps), training.step))
            # What a killed run logged after its last checkpoint is hidden.
            self._writer = enter(SummaryWriter(self._logs, purge_step=training.step + 1))
            self._times = []

    def on_before_optimizer_step(self, _: Any, module: lightning.LightningModule, __: Any) -> None:
        self._advance(1)
        if self._times is None:
            return
        self._times.append(time.monotonic())
        timed, training = self._times[_WARM_STEPS:], cast(Training, module)
        if len(timed) > _TIMED_STEPS or (timed and timed[-1] - timed[0] > _TIMED_SECONDS):
            step = (timed[-1] - timed[0]) / (len(timed) - 1)
            log.info("expected time: %s", duration(step * (sum(training.steps) - training.step)))
            self._times = None

    def report(self, figures: dict[str, float], step: int) -> None:
        if self._writer:
            for name, value in figures.items():
                self._writer.add_scalar(name, value, step)


def duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"about {minutes} min" if minutes < 100 else f"about {minutes / 60:.1f} h"
