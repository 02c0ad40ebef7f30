"""Mapping a function over many files in worker processes, with a progress bar."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from avsr.console import progress
from avsr.parallel import run_jobs

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_grouped(
    description: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    group_size: int,
    jobs: int | None,
) -> list[Result]:
    """Return `work(item)` for each item, in order.

    Each worker process takes `group_size` items at a time. A single group runs in this process.
    """
    groups = [(at, items[at : at + group_size]) for at in range(0, len(items), group_size)]
    done: dict[int, list[Result]] = {}
    with progress(description, len(items)) as advance:
        for at, results in run_jobs(partial(_map_group, work), groups, jobs):
            done[at] = results
            advance(len(results))
    return [result for at in sorted(done) for result in done[at]]


def _map_group(
    work: Callable[[Item], Result], group: tuple[int, Sequence[Item]]
) -> tuple[int, list[Result]]:
    at, items = group
    return at, list(map(work, items))
