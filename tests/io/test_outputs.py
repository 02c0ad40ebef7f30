import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.io.outputs import check_free, discard, replacing_folder, set_aside

names = st.sets(st.sampled_from(["a", "b", "sub/a", "sub/b", "sub/deep/a", "other/a"]))


def put(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write(folder, contents, keep_old=False):
    with replacing_folder(folder, keep_old) as draft:
        put(draft, contents)


def read(folder):
    files = (each for each in folder.rglob("[!.]*") if each.is_file())
    return {each.relative_to(folder).as_posix(): each.read_text() for each in files}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(names, names, names, st.booleans())
def test_the_users_files_survive_and_no_stale_result_does(
    tmp_path_factory, old, users, new, replaced
):
    home = tmp_path_factory.mktemp("home")
    write(home / "out", dict.fromkeys(old, "old"))
    put(home / "out", {name: f"my {name}" for name in users})
    if replaced:
        write(home / "out", dict.fromkeys(new, "new"))
        in_place = {name: f"my {name}" for name in users - old} | dict.fromkeys(new, "new")
        assert read(home / "out") == in_place
    else:
        discard(home / "out")
        assert not (home / "out").exists()
    texts = [text for text in read(home).values() if text != "new"]
    assert sorted(texts) == sorted(f"my {name}" for name in users)
    assert not list(home.glob(".*"))


def test_a_folder_that_is_kept_is_whole_and_named(tmp_path, caplog):
    for version in "123":
        write(tmp_path / "model", {"weights": version}, keep_old=True)
        put(tmp_path / "model", {"notes": f"on {version}"})
    kept = sorted(tmp_path.glob("model.*"))
    assert [read(each) for each in kept] == [{"weights": n, "notes": f"on {n}"} for n in "12"]
    assert all(str(each) in caplog.text for each in kept)


def test_a_folder_without_checksums_keeps_what_was_added_after_its_fingerprint(tmp_path):
    for name in ("data", "stale"):
        put(tmp_path / name, {"all/text": "old", "all/ctm": "old", ".fingerprint": "0"})
        time.sleep(0.02)  # the resolution of file times
        put(tmp_path / name, {"notes": "mine"})
    write(tmp_path / "data", {"all/text": "new"})
    discard(tmp_path / "stale")
    assert read(tmp_path / "data") == {"all/text": "new"}
    kept = [read(each) for each in sorted(tmp_path.glob("*.*"))]
    assert kept == [{"all/ctm": "old", "notes": "mine"}, {"notes": "mine"}]


def test_a_copied_folder_without_checksums_keeps_the_users_files(tmp_path):
    # A copy may write the fingerprint last, which makes every file look like one of avsr's.
    put(tmp_path / "decoded", {"text": "old", "analysis.txt": "mine", ".fingerprint": "0"})
    discard(tmp_path / "decoded")
    assert [read(each) for each in tmp_path.iterdir()] == [{"analysis.txt": "mine"}]


def test_a_folder_that_avsr_did_not_write_is_not_discarded(tmp_path):
    put(tmp_path / "mine", {"a": "mine"})
    discard(tmp_path / "mine")
    assert read(tmp_path) == {"mine/a": "mine"}


def test_links_keep_working_and_what_they_point_to_is_spared(tmp_path):
    put(tmp_path / "corpus", {"clip": "mine"})
    write(tmp_path / "disk", {"a": "old"})
    (tmp_path / "out").symlink_to(tmp_path / "disk")
    (tmp_path / "out" / "link").symlink_to(tmp_path / "corpus")
    write(tmp_path / "out", {"a": "new"})
    assert (tmp_path / "out").is_symlink() and read(tmp_path / "disk") == {"a": "new"}
    assert (tmp_path / "out" / "link" / "clip").read_text() == "mine"


def test_a_file_that_is_set_aside_keeps_its_extension(tmp_path):
    put(tmp_path, {"clips.tsv": "mine"})
    with pytest.raises(UserError, match="--overwrite"):
        check_free(tmp_path / "clips.tsv", overwrite=False)
    assert re.fullmatch(
        r"clips\.\d{4}-\d\d-\d\d_\d{6}\.tsv", set_aside(tmp_path / "clips.tsv").name
    )
    check_free(tmp_path / "clips.tsv", overwrite=False)
