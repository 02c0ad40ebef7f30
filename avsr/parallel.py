"""Running jobs in worker processes and on GPUs, on this machine or on a cluster."""

import math
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from avsr.errors import UserError

_CONTROL_GROUP = Path("/sys/fs/cgroup")

Job = TypeVar("Job")
Result = TypeVar("Result")

Setup = Callable[[], None] | None
Share = tuple[int, Sequence[Job]]  # one worker's index and the jobs that it runs


class Cluster(Protocol):
    """A backend that runs jobs on other machines. `avsr.slurm.jobs` implements it."""

    def array(
        self,
        work: Callable[[Share[Job]], Result],
        jobs: Sequence[Job],
        tasks: int | None,
        gpu: bool,
    ) -> Iterator[Result]:
        """Divide `jobs` among `tasks` independent tasks, and yield each task's result."""

    def ranks(self, work: Callable[[], Result], gpus: int, nodes: int) -> Result:
        """Call `work` in one process for each GPU of each node, and return rank 0's result."""


cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
# The cores that are allotted to this process if it is a task of a cluster job, or else None.
cores_of_task: ContextVar[int | None] = ContextVar("cores", default=None)
# A function that each worker process calls when it starts. The command-line program sets it.
worker_setup: ContextVar[Setup] = ContextVar("setup", default=None)
_work_of_worker: ContextVar[Callable[[Any], Any]] = ContextVar("work")


def in_cluster_job() -> bool:
    """Whether this process is a task of a cluster job."""
    return cores_of_task.get() is not None


def usable_cores() -> int:
    """The number of CPU cores that this process may use."""
    if cores := cores_of_task.get():  # not every cluster binds a task to its cores
        return cores
    if hasattr(os, "sched_getaffinity"):
        cores, quota = len(os.sched_getaffinity(0)), _container_limit("cpu.max")
        return min(cores, math.ceil(quota[0] / quota[1])) if quota else cores
    return os.cpu_count() or 1


def usable_memory() -> float:
    """The bytes of a Slurm job's allocation, or else half of the machine's memory.

    Outside Slurm, the result never exceeds a container's limit.
    """
    per_node, per_core = (int(os.environ.get(f"SLURM_MEM_PER_{x}", 0)) for x in ("NODE", "CPU"))
    if megabytes := per_node or per_core * usable_cores():
        return megabytes * 2**20
    if not hasattr(os, "sysconf"):  # Windows
        return 4e9
    half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2
    return min([half, *_container_limit("memory.max")])


def _container_limit(name: str) -> list[int]:
    """The numbers in one of the files of Linux's control group; none if it sets no limit."""
    file = _CONTROL_GROUP / name
    words = file.read_text().split() if file.is_file() else []
    return [] if "max" in words else [int(word) for word in words]


def run_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> Iterator[Result]:
    """Yield each job's result as it finishes. Closing the iterator cancels the waiting jobs.

    Each worker receives `work` once, so `work` can keep a model loaded between its jobs.
    """
    if jobs and (remote := cluster.get()):
        for results in remote.array(partial(_run_share, work), jobs, workers, gpu=False):
            yield from results
        return
    workers = min(workers or usable_cores(), len(jobs))
    if workers <= 1:
        yield from map(work, jobs)
        return
    # Spawned, because MediaPipe's and torch's threads do not survive a fork.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (work, worker_setup.get()))
    try:
        for future in as_completed([pool.submit(_run_in_worker, job) for job in jobs]):
            yield future.result()
    except BrokenProcessPool:
        raise UserError("a worker died, perhaps out of memory; rerun with a lower --nj") from None
    finally:
        pool.shutdown(cancel_futures=True)


def run_shares(
    work: Callable[[Share[Job]], Result], jobs: Sequence[Job], gpus: int | None, tasks: int | None
) -> list[Result]:
    """Divide `jobs` among the GPUs, or among `tasks` CPU tasks on a cluster.

    `work` gets a worker's index and all its jobs (a share), so it loads its model only once.
    """
    if jobs and (remote := cluster.get()):
        return list(remote.array(work, jobs, gpus or tasks, gpu=bool(gpus)))
    return list(run_jobs(work, shares(jobs, gpus or 1), gpus or 1))


def run_on_gpus(work: Callable[[], Result], gpus: int | None, nodes: int = 1) -> Result:
    """Call `work` here or, on a cluster, in one task for each GPU of each node."""
    remote = cluster.get()
    return remote.ranks(work, gpus or 0, nodes) if remote else work()


def one_gpu(gpus: int | None) -> int | None:
    """Limit the value of `--ngpu` to 1. The values 0 and None (automatic) are unchanged."""
    return gpus and 1


def shares(jobs: Sequence[Job], most: int) -> list[Share[Job]]:
    """Divide `jobs` round-robin into at most `most` shares, which balances jobs sorted by size."""
    return [(number, jobs[number::most]) for number in range(min(most, len(jobs)))]


def _start_worker(work: Callable[[Any], Any], setup: Setup) -> None:
    start_child(setup)
    _work_of_worker.set(work)


def _run_in_worker(job: Any) -> Any:
    return _work_of_worker.get()(job)


def _run_share(work: Callable[[Job], Result], share: Share[Job]) -> list[Result]:
    return list(run_jobs(work, share[1]))


def ignore_signals(*names: str) -> None:
    """Ignore those of the named signals that this system has. Windows has no SIGUSR2."""
    for name in names:
        if number := getattr(signal, name, None):
            signal.signal(number, signal.SIG_IGN)


def start_child(setup: Setup) -> None:
    """Call `setup`, and exit when the parent does, since the parent locks the output folder."""
    if setup:
        setup()

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
