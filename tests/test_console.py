from itertools import count
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from avsr import console


@pytest.mark.parametrize(
    ("total", "line"), [(4, "work: 25%, 3.0 min left"), (0, "work: 1.0 min so far")]
)
def test_a_log_gets_the_time_left_if_the_total_is_known(monkeypatch, total, line):
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=count(0, 60).__next__))
    monkeypatch.setattr(console, "log", log := Mock())
    with console.progress("work", total) as advance:
        advance(1)
    message, *values = log.info.call_args.args
    assert message % tuple(values) == line
