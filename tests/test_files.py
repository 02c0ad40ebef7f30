import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.files import read_text, remove, replacing, write_text

lines = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n\ufeff")))


@given(lines, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]))
def test_line_ends_and_a_byte_order_mark_make_no_difference(tmp_path_factory, lines, end, mark):
    path = tmp_path_factory.getbasetemp() / "lines"
    write_text(path, mark + end.join(lines))
    assert read_text(path) == "\n".join(lines)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "text").write_text("café", encoding)
    with pytest.raises(UserError, match="text: not UTF-8"):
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
