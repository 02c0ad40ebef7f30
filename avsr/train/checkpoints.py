"""The state from which a run resumes, and the signals that make it save that state and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from avsr.console import log
from avsr.errors import UserError
from avsr.files import replacing
from avsr.parallel import in_cluster_job
from avsr.train.distributed import Ranks
from avsr.train.epochs import EpochHistory


@dataclass
class TrainingState:
    """A run's progress. All but `epochs` describe the current epoch, over all processes (ranks)."""

    epochs: EpochHistory
    batches: int = 0
    loss: float = 0.0  # summed over the steps
    seconds: float = 0.0
    rng_states: list[list[Tensor]] = field(default_factory=list)  # of each rank

    @property
    def epoch(self) -> int:
        """The epoch in progress, counted from 0."""
        return len(self.epochs.figures)

    def finish_epoch(self, figures: dict[str, float]) -> None:
        self.epochs.figures.append(figures)
        self.batches, self.loss, self.seconds = 0, 0.0, 0.0


def save_checkpoint(
    path: Path, model: nn.Module, optimizer: Optimizer, state: TrainingState
) -> None:
    """The file is replaced in one step, so a full disk leaves the previous checkpoint whole."""
    checkpoint = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "history": state.epochs.figures,
        "selected_weights": state.epochs.selected_weights,
        "batches": state.batches,
        "loss": state.loss,
        "seconds": state.seconds,
        "rng_states": state.rng_states,
    }
    try:
        with replacing(path) as temporary, temporary.open("wb") as file:
            torch.save(checkpoint, file)
    except (OSError, RuntimeError) as error:
        cause = error if isinstance(error, OSError) else error.__context__  # torch wraps it
        if not isinstance(cause, OSError):
            raise
        raise UserError(
            f"{path}: {cause.strerror}; make room, and run the command again to resume"
        ) from None


def load_checkpoint(
    path: Path, model: nn.Module, optimizer: Optimizer, state: TrainingState
) -> None:
    checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    model.load_state_dict(checkpoint["model"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    state.epochs.figures = checkpoint["history"]
    state.epochs.selected_weights = checkpoint["selected_weights"]
    state.batches, state.loss = checkpoint["batches"], checkpoint["loss"]
    state.seconds, state.rng_states = checkpoint["seconds"], checkpoint["rng_states"]


def get_rng_states(device: torch.device) -> list[Tensor]:
    return [generator.get_state() for generator in _generators(device)]


def set_rng_states(states: list[Tensor], device: torch.device) -> None:
    # The lengths differ if the run has moved between a CPU and a GPU.
    for generator, state in zip(_generators(device), states, strict=False):
        generator.set_state(state)


def _generators(device: torch.device) -> list[torch.Generator]:
    gpus = [device.index] if device.type == "cuda" else []
    return [torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)]


class StopSignals:
    """SIGTERM and, in a Slurm job, the SIGUSR2 that warns of its time limit.

    They are only noted when they arrive, so that the loop can finish its step and save first.
    """

    def __init__(self, ranks: Ranks) -> None:
        self.received = 0  # the signal's number
        self._ranks = ranks
        self._previous_handlers: dict[int, Any] = {}

    @contextmanager
    def deferred(self) -> Iterator[None]:
        numbers = [signal.SIGTERM, signal.SIGUSR2] if in_cluster_job() else [signal.SIGTERM]
        if threading.current_thread() is threading.main_thread():  # no other may set handlers
            self._previous_handlers = {x: signal.signal(x, self._note) for x in numbers}
        try:
            yield
        finally:
            for number, handler in self._previous_handlers.items():
                signal.signal(number, handler)

    def stop_if_received(self) -> None:
        """End every rank if any of them was signalled. All ranks must call this together."""
        if number := self._ranks.max(self.received):
            log.info("stopped by %s; the same command resumes", signal.Signals(number).name)
            if number != signal.SIGTERM and number in self._previous_handlers:
                # The job's own handler puts it back in Slurm's queue.
                signal.signal(number, self._previous_handlers[number])
                signal.raise_signal(number)
            raise SystemExit(128 + number)

    def _note(self, number: int, _: Any) -> None:
        self.received = number
