"""Watching and cancelling the Slurm jobs that write to one recipe's output folder, `out`.

All jobs of a folder have the same name, so a later run can find those that a killed run left.
States come from squeue, since sacct, which submitit uses, needs an accounting database.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from avsr.console import log
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.io.cache import fingerprint

_SUBMITTED = ".slurm_jobs"  # a marker file, in `out` while its jobs may be in the queue
_ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "PREEMPTED"}
_ENDED |= {"NODE_FAIL", "BOOT_FAIL", "DEADLINE"}
_LONGEST_PAUSE = 30  # seconds between calls of squeue

States = dict[str, str]  # by job id


def job_name(out: Path) -> str:
    """The name of every Slurm job that writes to `out`."""
    return f"avsr-{fingerprint(out.resolve())[:8]}"


def note_submission(out: Path) -> None:
    """Record in `out` that it may have jobs in the queue."""
    write_text(out / _SUBMITTED, job_name(out) + "\n")


def watch(out: Path) -> Iterator[States]:
    """Yield the jobs' states for ever, at growing intervals to spare the Slurm controller."""
    for polls in count():
        yield _states(out)
        time.sleep(min(_LONGEST_PAUSE, 1.05**polls))


def unfinished(states: States) -> set[str]:
    """The ids of the jobs that are still pending or running."""
    return {key for key, state in states.items() if state not in _ENDED}


def cancel_jobs(out: Path) -> None:
    """Cancel the jobs of `out`, and wait until they have ended."""
    if not (out / _SUBMITTED).exists():
        return
    if unfinished(_states(out)):
        log.info("cancelling the Slurm jobs of this stage")
        subprocess.run(["scancel", "--me", f"--name={job_name(out)}"], check=False)
    _wait(out)


def wait_for_earlier_jobs(out: Path) -> None:
    """Wait for jobs that a killed run left in the queue, so that no work is done twice at once."""
    if not (out / _SUBMITTED).exists():
        return
    if not shutil.which("squeue"):
        raise UserError(
            f"{out / _SUBMITTED}: Slurm jobs may still work in this folder; rerun on the cluster, "
            "or delete this file if they have ended"
        )
    if unfinished(_states(out)):
        log.info(
            "%s: waiting for an earlier run's Slurm jobs; to end them: scancel --name %s",
            *(out, job_name(out)),
        )
    _wait(out)


def _wait(out: Path) -> None:
    for states in watch(out):
        if not unfinished(states):
            break
    remove(out / _SUBMITTED)


def _states(out: Path) -> States:
    """The state of each job and array task of `out` that the controller still lists."""
    command = ["squeue", "--me", "--all", "--array", "--states=all", "--noheader", "--format=%i %T"]
    command.append(f"--name={job_name(out)}")
    env = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    while (answer := subprocess.run(command, capture_output=True, text=True, env=env)).returncode:
        # Retry, since a briefly overloaded Slurm controller must not abort days of work.
        log.warning("%s; asking again in %d s", answer.stderr.strip(), _LONGEST_PAUSE)
        time.sleep(_LONGEST_PAUSE)
    return dict(line.split() for line in answer.stdout.splitlines())
