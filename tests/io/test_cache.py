import errno
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.io.cache import (
    Cached,
    cached,
    file_state,
    fingerprint,
    mark_unfinished,
    stored_fingerprint,
)
from avsr.io.locks import locked
from avsr.io.outputs import discard
from avsr.search.config import SearchConfig

values = st.recursive(
    st.none() | st.integers(0, 2) | st.text("1a, ", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


def produce(folder, key):
    with Cached(folder, key).writing() as draft:
        (draft / f"{key}.txt").write_text(key)


def result(folder):
    return stored_fingerprint(folder), [path.name for path in folder.glob("*.txt")]


def killed_inside(context, folder):
    """Run a process that dies in the `with` block, with no chance to clean up."""
    code = (
        "import os, pathlib, sys; from avsr.io import cache, locks\n"
        "folder = pathlib.Path(sys.argv[1])\n"
        f"with {context} as draft: (draft or folder).joinpath('half.txt').touch(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, folder]).returncode == 9


@given(values, values)
def test_fingerprints_are_equal_only_for_equal_inputs(a, b):
    assert (
        (fingerprint(a) == fingerprint(b)) == (fingerprint(a, b) == fingerprint(b, a)) == (a == b)
    )


def test_the_order_of_keys_does_not_count():
    assert fingerprint({"a": 1, "b": 2}) == fingerprint({"b": 2, "a": 1})


def test_a_result_is_current_only_for_its_own_version_and_inputs(tmp_path):
    result = cached(tmp_path / "out", 1, ["text", SearchConfig()])
    assert not result.is_current
    with result.writing():
        assert not result.is_current
    assert cached(result.folder, 1, ["text", SearchConfig()]).is_current
    assert not cached(result.folder, 2, ["text", SearchConfig()]).is_current
    assert not cached(result.folder, 1, ["text", SearchConfig(blend=True)]).is_current


def test_a_file_state_follows_size_and_time(tmp_path):
    path = tmp_path / "clip"
    assert file_state(path) is None
    states = set()
    for text, time in [("a", 1), ("b", 2), ("bb", 2), ("a", 1)]:
        path.write_text(text)
        os.utime(path, (time, time))
        states.add(file_state(path))
    assert len(states) == 3


def test_a_new_result_replaces_the_whole_of_the_old(tmp_path):
    produce(tmp_path / "out", "old")
    produce(tmp_path / "out", "new")
    assert result(tmp_path / "out") == ("new", ["new.txt"])
    mark_unfinished(tmp_path / "out")
    assert stored_fingerprint(tmp_path / "out") is None


def test_an_interrupted_stage_leaves_the_old_result(tmp_path):
    folder = tmp_path / "out"
    produce(folder, "old")
    with pytest.raises(KeyboardInterrupt), Cached(folder, "new").writing() as draft:
        (draft / "half.txt").touch()
        raise KeyboardInterrupt
    assert result(folder) == ("old", ["old.txt"]) and list(tmp_path.iterdir()) == [folder]


def test_a_killed_stage_leaves_the_old_result_and_does_not_taint_the_next(tmp_path):
    folder = tmp_path / "out"
    produce(folder, "old")
    killed_inside("cache.Cached(folder, 'new').writing()", folder)
    assert result(folder) == ("old", ["old.txt"])
    produce(folder, "new")
    assert result(folder) == ("new", ["new.txt"]) and list(tmp_path.iterdir()) == [folder]


def test_the_users_own_files_are_never_replaced(tmp_path):
    (tmp_path / "thesis.txt").touch()
    with pytest.raises(UserError, match="avsr did not make"):
        produce(tmp_path, "new")
    assert result(tmp_path) == (None, ["thesis.txt"])


def test_a_lock_excludes_a_second_run_and_dies_with_its_process(tmp_path):
    killed_inside("locks.locked(folder)", tmp_path)
    for _ in range(2):
        with locked(tmp_path), pytest.raises(UserError, match="another run"), locked(tmp_path):
            pass


def test_a_lock_beside_a_folder_outlasts_its_replacement(tmp_path):
    folder = tmp_path / "out"
    with locked(folder, beside=True):
        produce(folder, "new")
        with pytest.raises(UserError, match="another run"), locked(folder, beside=True):
            pass


# Replaces one folder and discards another, and dies before its n-th step on the disk.
DYING = """
import os, pathlib, sys
from avsr.io.outputs import discard
from avsr.io.cache import Cached
for steps in range(1, 200):
    home = pathlib.Path(sys.argv[1], str(steps))
    def produce(name, key):
        with Cached(home / name, key).writing() as draft:
            (draft / f"{key}.txt").write_text(key)
    os.fsync = lambda _: None
    produce("out", "old"), produce("stale", "old")
    (home / "out" / "notes.md").write_text("mine")
    if not os.fork():
        left = iter(range(steps))
        changes = ("open", "os.rename", "os.remove", "os.rmdir", "os.mkdir")
        sys.addaudithook(lambda event, _: event in changes and next(left, -1) < 0 and os._exit(9))
        produce("out", "new"), discard(home / "stale"), os._exit(0)
    if not os.wait()[1]:
        break
"""


def test_a_kill_at_any_step_leaves_the_old_result_or_the_new(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    subprocess.run([sys.executable, "-c", DYING, tmp_path], check=True)
    keys = []
    for home in sorted(tmp_path.iterdir(), key=lambda path: int(path.name)):
        keys.append(key := stored_fingerprint(home / "out"))
        assert result(home / "out") == (key, [f"{key}.txt"])
        assert not (home / "stale").exists() or result(home / "stale") == ("old", ["old.txt"])
        produce(home / "out", "next")
        discard(home / "stale")
        assert [path.name for path in home.iterdir()] == ["out"]
        assert (home / "out" / "notes.md").read_text() == "mine"
    assert set(keys) == {"old", "new"} and keys == sorted(keys, reverse=True)


def test_every_file_is_on_the_disk_before_its_folder_gets_its_name(tmp_path, monkeypatch):
    folder, flushed = tmp_path / "out", set()
    monkeypatch.setattr(os, "fsync", lambda x: folder.exists() or flushed.add(os.fstat(x).st_ino))
    produce(folder, "new")
    assert {path.stat().st_ino for path in folder.iterdir()} <= flushed


def test_a_full_disk_is_named_and_leaves_the_old_result(tmp_path):
    folder = tmp_path / "out"
    produce(folder, "old")
    with pytest.raises(OSError, match=r"make room.*out'$"), Cached(folder, "new").writing():
        raise OSError(errno.ENOSPC, "as a write gives it, with no name")
    assert result(folder) == ("old", ["old.txt"]) and list(tmp_path.iterdir()) == [folder]


def test_a_file_browsers_hidden_file_does_not_stop_a_stage(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/.DS_Store").touch()
    with Cached(tmp_path / "data", "new").writing():
        pass
    assert stored_fingerprint(tmp_path / "data") == "new"
