"""What the user sees of a run: a progress bar and the TensorBoard log."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, cast

import lightning
from torch.utils.tensorboard import SummaryWriter

from avsr.console import progress
from avsr.train.module import Training


class Display(lightning.Callback):
    """Only rank 0 shows anything."""

    def __init__(self, stack: ExitStack, logs: Path) -> None:
        self._stack, self._logs = stack, logs
        self._advance: Callable[[float], None] = lambda _: None
        self._writer: SummaryWriter | None = None

    def on_train_start(self, trainer: lightning.Trainer, module: lightning.LightningModule) -> None:
        if trainer.is_global_zero:
            training, enter = cast(Training, module), self._stack.enter_context
            self._advance = enter(progress("training", sum(training.steps), training.step))
            # What a killed run logged after its last checkpoint is hidden.
            self._writer = enter(SummaryWriter(self._logs, purge_step=training.step + 1))

    def on_before_optimizer_step(self, *_: Any) -> None:
        self._advance(1)

    def report(self, figures: dict[str, float], step: int) -> None:
        if self._writer:
            for name, value in figures.items():
                self._writer.add_scalar(name, value, step)
