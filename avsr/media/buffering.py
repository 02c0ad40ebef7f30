"""Buffering the steps of a decoding pipeline: in blocks, or ahead of time on another thread."""

import atexit
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from queue import Empty, Queue
from threading import Event, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")

_BLOCK_ITEMS = 100
_BLOCK_SIZE = 8_000_000  # bytes or pixels: 3 s of a small video, or 4 pictures of 1080p


def read_in_blocks(items: Iterable[Item], size: Callable[[Item], int]) -> Iterator[Item]:
    """Yield `items` unchanged, but read up to 100 of them ahead at a time.

    Pipeline steps that alternate on every frame evict each other's code from the CPU's caches,
    which costs a sixth of the time on small videos. `size` gives an item's size in bytes or pixels,
    and limits the memory that a block takes.
    """
    block: list[Item] = []
    held = 0
    for item in items:
        block.append(item)
        held += size(item)
        if held >= _BLOCK_SIZE or len(block) == _BLOCK_ITEMS:
            yield from block
            block, held = [], 0
    yield from block


@contextmanager
def read_ahead(items: Generator[Item, None, None], most: int) -> Iterator[Iterator[Item]]:
    """Prefetch up to `most` of `items` on a thread that starts at once.

    The context gives an iterator over the items, which also raises any error of their source.
    """
    queue: Queue[tuple[bool, Any]] = Queue(most)  # (False, item), or (True, error or None) last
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

    def take() -> Iterator[Item]:
        while not (entry := queue.get())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]

    def stop() -> None:
        unwanted.set()
        while thread.is_alive() or not queue.empty():
            with suppress(Empty):
                queue.get_nowait()
            thread.join(0.001)
        queue.put((True, SystemExit()))  # ends any consumer thread that still waits for items

    thread = Thread(target=work, daemon=True)
    thread.start()
    atexit.register(stop)  # a thread still in native code at interpreter exit aborts the process
    try:
        yield take()
    finally:
        stop()
        atexit.unregister(stop)
