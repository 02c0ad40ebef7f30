"""Jobs over worker processes and GPUs: those of this machine, or those of a cluster."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextvars import ContextVar
from functools import partial
from typing import Protocol, TypeVar

from avsr.errors import UserError

Job = TypeVar("Job")
Result = TypeVar("Result")

Share = tuple[int, Sequence[Job]]  # its number, and its jobs


class Cluster(Protocol):
    def array(
        self,
        work: Callable[[Share[Job]], Result],
        jobs: Sequence[Job],
        tasks: int | None,
        gpu: bool,
    ) -> Iterator[Result]: ...

    def ranks(self, work: Callable[[], Result], gpus: int, nodes: int) -> Result: ...


cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
cores_of_task: ContextVar[int | None] = ContextVar("cores", default=None)  # inside a cluster's job


def in_cluster_job() -> bool:
    return cores_of_task.get() is not None


def usable_cores() -> int:
    if cores := cores_of_task.get():  # not every cluster binds a task to its cores
        return cores
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_jobs(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None = None
) -> Iterator[Result]:
    """Yield each job's result as it finishes. Leaving early drops the jobs not yet begun."""
    if jobs and (remote := cluster.get()):
        for results in remote.array(partial(_run_share, work), jobs, workers, gpu=False):
            yield from results
        return
    workers = min(workers or usable_cores(), len(jobs))
    if workers <= 1:
        yield from map(work, jobs)
        return
    # Spawned, because MediaPipe's and torch's threads do not survive a fork.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), end_with_parent)
    try:
        for future in as_completed([pool.submit(work, job) for job in jobs]):
            yield future.result()
    except BrokenProcessPool:
        raise UserError("a worker died, perhaps out of memory; rerun with a lower --nj") from None
    finally:
        pool.shutdown(cancel_futures=True)


def run_shares(
    work: Callable[[Share[Job]], Result], jobs: Sequence[Job], gpus: int | None, tasks: int | None
) -> list[Result]:
    """Deal out jobs that need a network: to each GPU or, on a cluster's CPUs, to `tasks` tasks."""
    if jobs and (remote := cluster.get()):
        return list(remote.array(work, jobs, gpus or tasks, gpu=bool(gpus)))
    return list(run_jobs(work, shares(jobs, gpus or 1), gpus or 1))


def run_on_gpus(work: Callable[[], Result], gpus: int | None, nodes: int = 1) -> Result:
    """Call `work` here or, on a cluster, in one task for each GPU of each node."""
    remote = cluster.get()
    return remote.ranks(work, gpus or 0, nodes) if remote else work()


def one_gpu(gpus: int | None) -> int | None:
    """`--ngpu` for work that a single GPU does."""
    return gpus and 1


def shares(jobs: Sequence[Job], most: int) -> list[Share[Job]]:
    """Dealt in turn, so that jobs in order of size give shares of like sizes."""
    return [(number, jobs[number::most]) for number in range(min(most, len(jobs)))]


def _run_share(work: Callable[[Job], Result], share: Share[Job]) -> list[Result]:
    return list(run_jobs(work, share[1]))


def end_with_parent() -> None:
    """Or a killed run's workers would go on writing, outside its lock."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
