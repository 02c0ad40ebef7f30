import multiprocessing
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr import parallel
from avsr.errors import UserError
from avsr.files import read_text
from avsr.parallel import run_jobs, shares, usable_cores


@pytest.mark.parametrize("workers", [1, 2])
def test_every_job_gives_one_result(workers):
    assert sorted(run_jobs(abs, range(0, -20, -1), workers)) == list(range(20))
    assert list(run_jobs(abs, [], workers)) == []


def test_a_single_job_needs_no_process():
    assert list(run_jobs(lambda _: os.getpid(), [0], 8)) == [os.getpid()]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_users_mistake_reaches_the_caller_and_leaves_no_worker(tmp_path, workers):
    before = set(multiprocessing.active_children())
    with pytest.raises(UserError, match="missing"):
        list(run_jobs(read_text, [tmp_path / "missing"] * 3, workers))
    assert set(multiprocessing.active_children()) <= before


def test_leaving_early_drops_the_jobs_not_yet_begun(tmp_path):
    results = run_jobs(Path.touch, [tmp_path / name for name in "abc"], 1)
    next(results)
    results.close()
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_cores_are_those_that_the_scheduler_allows(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1, 5, 7}, raising=False)
    assert usable_cores() == 3
    monkeypatch.delattr(os, "sched_getaffinity")
    monkeypatch.setattr(os, "cpu_count", lambda: None)
    assert usable_cores() == 1


@given(st.integers(0, 40), st.integers(1, 9))
def test_shares_hold_each_job_once_and_are_even(jobs, most):
    dealt = dict(shares(range(jobs), most))
    assert sorted(job for share in dealt.values() for job in share) == list(range(jobs))
    assert list(dealt) == list(range(min(jobs, most)))
    assert {len(share) for share in dealt.values()} <= {jobs // most, jobs // most + 1} - {0}


def test_a_containers_limits_bound_the_cores_and_the_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(parallel, "_CONTROL_GROUP", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert parallel.usable_cores() == 64 and parallel.usable_memory() > 1e6
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    (tmp_path / "memory.max").write_text("1000000\n")
    assert (parallel.usable_cores(), parallel.usable_memory()) == (3, 1e6)
