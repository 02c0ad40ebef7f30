from functools import partial

import numpy as np
import pytest

from avsr.data.archive import Archive, write_archive
from avsr.data.table import read_table
from avsr.errors import SetupError, UserError
from avsr.io.cache import stored_fingerprint
from avsr.recipe.shards import Recording, extract, make_shards


def work(calls, shard, draft):
    arrays = {}

    def read(key, recording):
        path = recording.path
        calls.append(key)
        if (text := path.read_text()) == "bad":
            raise UserError(f"{path}: broken")
        if text == "setup":
            raise SetupError("no library")
        arrays[key] = np.array([int(text)])
        return 1

    shard.read_each(read, draft, {})
    write_archive(draft / "values.scp", arrays)


def shards_of(clips, folder):
    return make_shards({key: Recording(path) for key, path in clips.items()}, folder, version=1)


@pytest.fixture
def clips(tmp_path):
    paths = {f"clip{number:03}": tmp_path / str(number) for number in range(200)}
    for path in paths.values():
        path.write_text(path.name)
    return paths


@pytest.fixture
def run(clips, tmp_path):
    def run(most_failed=None):
        calls, folder = [], tmp_path / "dump"
        extract(
            "x", folder, shards_of(clips, folder), partial(work, calls), 1, most_failed, "advice"
        )
        return calls

    return run


def test_a_changed_clip_redoes_its_shard_alone(run, clips, tmp_path):
    assert run() == list(clips)
    assert run() == []
    clips["clip100"].write_text("12345")
    calls = run()
    assert "clip100" in calls and len(calls) <= 64
    values = Archive(tmp_path / "dump/values.scp")
    assert [values[key][0] for key in clips] == [int(path.read_text()) for path in clips.values()]
    assert len(list(tmp_path.glob("dump/shards/*"))) == len(shards_of(clips, tmp_path))


def test_a_missing_library_is_no_bad_clip_and_the_run_resumes(run, clips, tmp_path):
    clips["clip199"].write_text("setup")
    with pytest.raises(SetupError):
        run()
    assert stored_fingerprint(tmp_path / "dump") is None
    clips["clip199"].write_text("199")
    assert 0 < len(run()) <= 64
    assert len(Archive(tmp_path / "dump/values.scp")) == 200


def test_a_few_bad_clips_are_listed_and_many_stop_the_stage(run, clips, tmp_path):
    clips["clip007"].write_text("bad")
    run()
    assert read_table(tmp_path / "dump/failed") == {"clip007": f"{clips['clip007']}: broken"}
    for key in list(clips)[:30]:
        clips[key].write_text("bad")
    for _ in range(2):
        with pytest.raises(UserError, match="too many clips failed"):
            run()
    assert stored_fingerprint(tmp_path / "dump") is None
    run(most_failed=50)
    assert len(read_table(tmp_path / "dump/failed")) == 30
