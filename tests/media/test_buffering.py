import subprocess
import sys
import threading
from itertools import count

import pytest

from avsr.errors import UserError
from avsr.media.buffering import read_ahead, read_in_blocks


@pytest.mark.parametrize(("size", "ahead"), [(0, 100), (1920 * 1080, 4), (10**9, 1)])
def test_bursts_keep_the_order_and_are_shorter_for_larger_items(size, ahead):
    assert list(read_in_blocks(range(250), lambda _: size)) == list(range(250))
    made = count()
    next(read_in_blocks(made, lambda _: size))
    assert next(made) == ahead


def test_reading_ahead_gives_the_items_and_then_the_error():
    def failing():
        yield from range(5)
        raise UserError("broken")

    with read_ahead(failing(), 2) as items:
        assert [next(items) for _ in range(5)] == list(range(5))
        with pytest.raises(UserError, match="broken"):
            next(items)


def test_reading_ahead_starts_at_once_is_bounded_and_stops_when_left():
    made, threads = count(), set(threading.enumerate())
    with read_ahead((each for each in made), 3):
        pass
    assert 1 <= next(made) <= 5
    assert set(threading.enumerate()) <= threads


def test_a_program_can_end_while_one_thread_waits_for_another():
    program = """
import itertools, time
from avsr.media.buffering import read_ahead
def watch():
    with (
        read_ahead((time.sleep(0.05) for _ in itertools.count()), 8) as pictures,
        read_ahead((x for x in itertools.islice(pictures, 0, None, 40)), 8) as scenes,
    ):
        yield from scenes
scenes = watch()
next(scenes)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
