"""Watching a run: its progress, the expected time, TensorBoard, and the check for divergence."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

from avsr.console import log, progress
from avsr.errors import UserError
from avsr.train.distributed import Ranks

_WARM_UP_STEPS = 20  # these read the clips, compile kernels and claim memory, so are not timed
_TIMED_SECONDS = 15


class Monitor:
    """The progress bar and the TensorBoard log. Only rank 0 enters `showing` and has them."""

    def __init__(self, total_steps: int) -> None:
        self._total_steps, self._first_step, self._step = total_steps, 0, 0
        self._advance_bar: Callable[[float], None] = lambda _: None
        self._writer: SummaryWriter | None = None
        self._timed_since: float | None = None

    @contextmanager
    def showing(self, logs: Path, step: int) -> Iterator[None]:
        """`step` is the number of steps that were taken before the run was resumed."""
        self._first_step = self._step = step
        for events in [] if step else logs.glob("events.out.tfevents.*"):  # of an earlier run
            events.unlink()
        with (
            progress("training", self._total_steps, step) as self._advance_bar,
            # What a killed run logged after its last checkpoint is hidden.
            SummaryWriter(logs, purge_step=step + 1) as self._writer,
        ):
            yield

    def advance(self) -> None:
        """Count one step. Once enough steps have been timed, state how long the rest will take."""
        self._advance_bar(1)
        self._step += 1
        timed_steps = self._step - self._first_step - _WARM_UP_STEPS
        if timed_steps == 0:
            self._timed_since = time.monotonic()
        elif (
            self._timed_since and (seconds := time.monotonic() - self._timed_since) > _TIMED_SECONDS
        ):
            minutes = max(1, round(seconds / timed_steps * (self._total_steps - self._step) / 60))
            expected = f"{minutes} min" if minutes < 100 else f"{minutes / 60:.1f} h"
            log.info("expected time: about %s", expected)
            self._timed_since = None

    def write(self, group: str, figures: dict[str, float], step: int) -> None:
        if self._writer:
            for name, value in figures.items():
                self._writer.add_scalar(f"{group}/{name}", value, step)


class RecentSteps:
    """The losses and gradient norms since the last log. They stay on the device until then."""

    def __init__(self, ranks: Ranks, config_section: str) -> None:
        self._ranks, self._config_section = ranks, config_section
        self._losses: list[list[Tensor]] = []  # of each micro-batch of each step
        self._norms: list[Tensor] = []
        self._names: list[list[list[str]]] = []  # of the utterances in each micro-batch

    def __len__(self) -> int:
        return len(self._norms)

    def add(self, losses: list[Tensor], gradient_norm: Tensor, names: list[list[str]]) -> None:
        self._losses.append(losses)
        self._norms.append(gradient_norm)
        self._names.append(names)

    def collect(self, epoch: int) -> tuple[float, float]:
        """Return the sum of all ranks' losses and the mean gradient norm, and start afresh.

        If any value is not finite, raise an error that names the utterances behind the first.
        """
        losses = torch.stack([loss for step in self._losses for loss in step]).cpu()
        norms = torch.stack(self._norms).cpu()
        loss = float(self._ranks.sum(losses.double().sum()))
        if not (math.isfinite(loss) and norms.isfinite().all()):
            faults = [each for each in self._ranks.gather(self._first_fault()) if each]
            first = min(when for when, _ in faults)
            names = dict.fromkeys(name for when, own in faults if when == first for name in own)
            raise diverged(epoch, self._config_section, list(names))
        self._losses, self._norms, self._names = [], [], []
        return loss, float(norms.mean())

    def _first_fault(self) -> tuple[tuple[int, int], list[str]] | None:
        """The (step, micro-batch) and utterances of the first non-finite loss or gradient."""
        for step, (losses, names) in enumerate(zip(self._losses, self._names, strict=True)):
            for number, loss in enumerate(losses):
                if not loss.isfinite():
                    return (step, number), names[number]
            if not self._norms[step].isfinite():
                return (step, len(losses)), [name for batch in names for name in batch]
        return None


def diverged(epoch: int, config_section: str, utterances: list[str] | None = None) -> UserError:
    where = f", at the batch of {', '.join(utterances)}; check these, or" if utterances else ";"
    return UserError(
        f"training diverged in epoch {epoch}{where} lower {config_section}.learning_rate"
    )
