"""Progress and warnings, on standard error."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("avsr")

_SECONDS_BETWEEN_LINES = 30


@contextmanager
def progress(description: str, total: float, done: int = 0) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a progress bar by the amount that it is given.

    When standard error is not a terminal, a line is logged every 30 seconds instead.
    """
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task(escape(description), total=total, completed=done)
        start = last_line = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal last_line
            bar.advance(task, amount)
            now, completed = time.monotonic(), bar.tasks[0].completed
            if not bar.disable or now - last_line <= _SECONDS_BETWEEN_LINES or completed <= done:
                return
            last_line = now
            if completed > total:  # as with a recording that does not state its length
                log.info("%s: %.1f min so far", description, (now - start) / 60)
            else:
                minutes = (now - start) * (total - completed) / (completed - done) / 60
                log.info("%s: %.0f%%, %.1f min left", description, 100 * completed / total, minutes)

        yield advance


@contextmanager
def collecting_warnings(warnings: list[str]) -> Iterator[None]:
    """Append to `warnings` those that this thread logs. They are still shown as usual."""
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and record.thread == thread:
            warnings.append(record.getMessage())
        return True

    log.addFilter(collect)
    try:
        yield
    finally:
        log.removeFilter(collect)
