"""Running one step of a stream on another core."""

import atexit
from collections.abc import Generator
from contextlib import closing, suppress
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None], most: int) -> Generator[Item, None, None]:
    """The same items and errors, made by a thread that stays at `most` so many ahead."""
    queue: Queue[tuple[bool, Any]] = Queue(most)  # whether it is the end; an item or an error
    unwanted = Event()

    def work() -> None:
        try:
            with closing(items):
                for item in items:
                    queue.put((False, item))
                    if unwanted.is_set():
                        return
            queue.put((True, None))
        except BaseException as error:  # noqa: BLE001 (raised again by the reader)
            queue.put((True, error))

    def stop() -> None:
        unwanted.set()
        while thread.is_alive() or not queue.empty():
            with suppress(Empty):
                queue.get_nowait()
            thread.join(0.001)
        queue.put((True, SystemExit()))  # at exit, another such thread may still wait for items

    thread = Thread(target=work, daemon=True)
    thread.start()
    atexit.register(stop)  # a thread that is still in native code at the end aborts the process
    try:
        while not (entry := queue.get())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]
    finally:
        stop()
        atexit.unregister(stop)
