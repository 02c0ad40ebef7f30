"""What each task of a Slurm job runs."""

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

CAUSE = "avsr: "  # begins the line of the log that tells a user's mistake


@dataclass(frozen=True)
class Task(Generic[Result]):
    work: Callable[[], Result]
    cores: int

    def __call__(self) -> Result:
        log.handlers, log.propagate = [logging.StreamHandler()], False
        log.setLevel(logging.INFO)
        cores_of_task.set(self.cores)
        os.environ.setdefault("OMP_NUM_THREADS", str(self.cores))
        _take_signals()
        try:
            return self.work()
        except (AvsrError, OSError) as error:
            sys.exit(CAUSE + one_line(error))

    def checkpoint(self) -> object:
        """What submitit requeues shortly before the time limit: the same work, which resumes."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def _take_signals() -> None:
    task, requeue = os.getpid(), signal.getsignal(signal.SIGUSR2)
    assert callable(requeue)  # submitit's handler

    def out_of_time(number: int, frame: FrameType | None) -> None:
        if os.getpid() == task:  # and not a forked loader
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            requeue(number, frame)
            # Only rank 0 requeues and exits. Another's exit could fail the job before that.
            while True:
                signal.pause()

    signal.signal(signal.SIGUSR2, out_of_time)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit would let a cancelled job work on
