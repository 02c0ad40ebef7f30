"""The checkpoint to resume from: after each epoch, within long ones, and when told to stop."""

import signal
import time
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from avsr.console import log
from avsr.errors import UserError
from avsr.files import replacing
from avsr.parallel import in_cluster_job
from avsr.train.hosts import Hosts

_DUE = 1  # below any signal that stops a run


class WholeFiles(TorchCheckpointIO):
    """Lightning's own makes a second copy in memory, and a third in the temporary folder."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        try:
            with replacing(Path(path)) as draft, draft.open("wb") as file:
                torch.save(checkpoint, file)
        except (OSError, RuntimeError) as error:
            cause = error if isinstance(error, OSError) else error.__context__  # torch hides it
            if not isinstance(cause, OSError):
                raise
            raise UserError(
                f"{path}: {cause.strerror}; make room, and run the command again to resume"
            ) from None


class Resumable(Checkpoint):
    """A `Checkpoint`, so that Lightning calls it after the module has closed the epoch."""

    def __init__(self, path: Path, minutes: float, hosts: Hosts) -> None:
        self.path, self.seconds, self.hosts = path, 60 * minutes, hosts
        self._saved, self._signal = time.monotonic(), 0
        self._handlers: dict[int, Any] = {}

    def on_train_start(self, trainer: lightning.Trainer, _: Any) -> None:
        # Lightning answers SIGTERM with a broadcast from within the handler, and has every step
        # wait for the device to look for it; no option or hook turns that off. It puts the former
        # handlers back at the end.
        vars(trainer.fit_loop.epoch_loop)["_broadcast_sigterm_tensor"] = lambda: None
        for number in [signal.SIGTERM, *[signal.SIGUSR2] * in_cluster_job()]:
            self._handlers[number] = signal.signal(number, self._note)

    def _note(self, number: int, _: Any) -> None:
        self._signal = number

    def on_train_batch_end(self, trainer: lightning.Trainer, *arguments: Any) -> None:
        ends_a_step = (arguments[-1] + 1) % trainer.accumulate_grad_batches == 0
        if ends_a_step and not trainer.is_last_batch:
            due = time.monotonic() - self._saved > self.seconds
            if self.hosts.most(self._signal or _DUE * due):
                self._save(trainer)

    def on_train_epoch_end(self, trainer: lightning.Trainer, _: Any) -> None:
        self._save(trainer)

    def _save(self, trainer: lightning.Trainer) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)
        self._saved = time.monotonic()
        if number := self.hosts.most(self._signal):
            log.info("stopped by %s; the same command resumes", signal.Signals(number).name)
            if number == signal.SIGUSR2:  # the job's own handler puts it back in the queue
                signal.signal(number, self._handlers[number])
                signal.raise_signal(number)
            raise SystemExit(128 + number)
