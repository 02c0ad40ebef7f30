"""The callable that submitit runs in each task of a Slurm job."""

import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType
from typing import Generic

from avsr.console import log
from avsr.errors import AvsrError, one_line
from avsr.parallel import Result, cores_of_task

CAUSE = "avsr: "  # the prefix of an error message in a task's log


@dataclass(frozen=True)
class Task(Generic[Result]):
    """Sets up logging, threads and signal handlers, and then calls `work`."""

    work: Callable[[], Result]
    cores: int

    def __call__(self) -> Result:
        log.handlers, log.propagate = [logging.StreamHandler()], False
        log.setLevel(logging.INFO)
        cores_of_task.set(self.cores)
        os.environ.setdefault("OMP_NUM_THREADS", str(self.cores))
        _install_signal_handlers()
        try:
            return self.work()
        except (AvsrError, OSError) as error:
            sys.exit(CAUSE + one_line(error))

    def checkpoint(self) -> object:
        """submitit calls this before the time limit. The same work is requeued, and resumes."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _install_signal_handlers() -> None:
    """Requeue on the time-limit signal, and exit on cancellation."""
    task, requeue = os.getpid(), signal.getsignal(signal.SIGUSR2)
    assert callable(requeue)  # submitit's handler

    def out_of_time(number: int, frame: FrameType | None) -> None:
        if os.getpid() == task:  # not in a forked DataLoader worker
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            requeue(number, frame)
            # Only rank 0 requeues and exits. The others wait, since exiting could fail the job.
            while True:
                signal.pause()

    signal.signal(signal.SIGUSR2, out_of_time)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit would ignore scancel's SIGTERM
