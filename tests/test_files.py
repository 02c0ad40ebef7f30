import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.files import read_text, remove, replacing, write_text

lines = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff\0\x1a")))


@given(lines, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]))
def test_line_ends_and_a_byte_order_mark_make_no_difference(tmp_path_factory, lines, end, mark):
    path = tmp_path_factory.getbasetemp() / "lines"
    write_text(path, mark + end.join(lines))
    assert read_text(path) == "\n".join(lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    "text", ["café", "u1 Müller sagt „schön“ – größer\n", "u1 Não há informação\nu2 ¿Qué pasó?\n"]
)
def test_text_is_read_as_windows_saves_it(tmp_path, encoding, text):
    (tmp_path / "text").write_text(text, encoding, newline="\r\n")
    assert read_text(tmp_path / "text") == text


@pytest.mark.parametrize("first", ["u1 a\n", "u1 a"])
def test_files_that_were_joined_lose_their_byte_order_marks(tmp_path, first):
    (tmp_path / "text").write_bytes(first.encode("utf-8-sig") + "u2 b\n".encode("utf-8-sig"))
    assert read_text(tmp_path / "text") == "u1 a\nu2 b\n"


@pytest.mark.parametrize(
    "data",
    [
        "u1 Привет, как дела".encode("cp1251"),
        "u1 你好，世界。这是一个测试".encode("gbk"),
        "u1 jak się masz, mały".encode("cp1250"),
        "u1 il a été à la mer\n".encode() + "u2 café".encode("cp1252"),
        "u1 bin blue".encode("utf-16-le"),
    ],
)
def test_text_that_would_be_garbled_is_refused(tmp_path, data):
    (tmp_path / "text").write_bytes(data)
    with pytest.raises(UserError, match=r"text.*save it as UTF-8"):
        read_text(tmp_path / "text")


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path, tmp_path / "missing"):
        with pytest.raises(UserError, match=f"{path.name}: .*check the path"):
            read_text(path)


def test_writing_the_same_text_leaves_the_file_untouched(tmp_path):
    path = tmp_path / "new" / "text"
    write_text(path, "one")
    os.utime(path, (1, 1))
    write_text(path, "one")
    assert path.stat().st_mtime == 1
    write_text(path, "two")
    assert path.read_text() == "two" and list(path.parent.iterdir()) == [path]


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "crops.npz"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert draft.suffix == ".npz"  # libraries choose a format by it
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_removing_a_link_spares_what_it_points_to(tmp_path):
    write_text(tmp_path / "corpus" / "clip", "kept")
    (tmp_path / "link").symlink_to(tmp_path / "corpus")
    remove(tmp_path / "link")
    remove(tmp_path / "missing")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["clip", "corpus"]
