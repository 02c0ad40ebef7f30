"""Wall and CPU time, of a function or of a command."""

import os
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

ROOT = Path(__file__).parents[2]
AVSR = Path(sys.executable).with_name("avsr")

_MEGABYTE = 2**20 if sys.platform == "darwin" else 2**10  # in the units of ru_maxrss


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float  # of all threads and child processes
    megabytes: float | None = None  # at the peak, of a command's largest process

    def __add__(self, other: "Timing") -> "Timing":
        return Timing(self.wall + other.wall, self.cpu + other.cpu)

    def __mul__(self, factor: float) -> "Timing":
        return Timing(factor * self.wall, factor * self.cpu)


def timed(work: Callable[[], object]) -> Timing:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Timing(time.perf_counter() - wall, time.process_time() - cpu)


def best(measure: Callable[[], Timing], seconds: float = 1) -> Timing:
    """The fastest of as many runs as fill `seconds`."""
    runs = [measure()]
    while sum(each.wall for each in runs) < seconds:
        runs.append(measure())
    return min(runs, key=lambda each: each.wall)


def steady(work: Callable[[], object], seconds: float = 0.5) -> Timing:
    """The same, after a run that warms up."""
    work()
    return best(lambda: timed(work), seconds)


def output_of(*command: object, **environment: str) -> tuple[Timing, str]:
    """Run a command from a cold start. What it writes to standard error shows only if it fails."""
    words, began = list(map(str, command)), time.perf_counter()
    with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
        process = subprocess.Popen(words, stdout=out, stderr=err, env=os.environ | environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - began
        out.seek(0), err.seek(0)
        if process.returncode:
            raise CommandError(f"{shlex.join(words)[:200]}: failed\n{err.read()[-2000:]}")
        # A child starts with its parent's peak, so one that is no higher says nothing.
        known = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak = usage.ru_maxrss / _MEGABYTE if known else None
        return Timing(wall, usage.ru_utime + usage.ru_stime, peak), out.read()


def avsr(*arguments: object) -> Timing:
    return output_of(AVSR, *arguments)[0]


def python(program: str, *arguments: object) -> Timing:
    return output_of(sys.executable, "-c", program, *arguments)[0]
