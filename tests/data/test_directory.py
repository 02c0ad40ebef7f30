from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.ctm import read_ctm
from avsr.data.directory import TimedWord, Utterance, read_directory, write_directory
from avsr.data.table import read_scp, read_table
from avsr.errors import UserError
from tests.data.clips import make_clips

names = st.text(st.characters(categories=["L", "M", "N"]), min_size=1, max_size=4)
paths = names.map(lambda name: Path(f"/my corpus/{name}: take 1.mp4"))
timed_words = st.builds(
    lambda word, start, length: TimedWord(word, start / 1000, (start + length) / 1000),
    names,
    st.integers(0, 10**7),
    st.integers(0, 2000),
)
utterances = st.builds(
    Utterance,
    names,
    st.sampled_from(["s1", "Åse"]),
    st.lists(names, max_size=3).map(" ".join),
    paths,
    st.lists(timed_words, max_size=3).map(lambda ws: tuple(sorted(ws, key=lambda w: w[1:]))),
    st.none() | paths,
).map(lambda each: replace(each, text=" ".join(w.word for w in each.words) or each.text))


@given(st.lists(utterances, max_size=4, unique_by=lambda each: each.id))
def test_a_directory_is_read_back_as_written_in_kaldis_order(tmp_path_factory, written):
    folder = tmp_path_factory.mktemp("data")
    write_directory(folder, written)
    assert read_directory(folder) == sorted(written, key=lambda each: each.id.encode())
    by_speaker = read_table(folder / "spk2utt")
    speakers = {key: name for name, keys in by_speaker.items() for key in keys.split()}
    assert speakers == read_table(folder / "utt2spk")


def test_files_as_an_editor_saves_them_and_paths_from_the_folder(tmp_path):
    written, _ = make_clips(3, 0)
    write_directory(tmp_path, written)
    for path in tmp_path.iterdir():
        lines = [line.replace(" ", "\t ", 1) for line in path.read_text().splitlines()]
        path.write_bytes(("\ufeff" + " \r\n\r\n".join(lines)).encode())
    assert read_directory(tmp_path) == [replace(u, video=tmp_path / u.video) for u in written]


def test_a_repeated_id_is_refused(tmp_path):
    (tmp_path / "text").write_text("a one\n\na two\n")
    with pytest.raises(UserError, match="text:3: id 'a' is repeated"):
        read_table(tmp_path / "text")


@pytest.mark.parametrize("entry", ["cat a.wav |", "cat a.wav| \t", "| cat", ""])
def test_an_entry_that_is_not_a_path_is_refused(tmp_path, entry):
    (tmp_path / "wav.scp").write_text(f"a {entry}\n")
    with pytest.raises(UserError, match="'a' must name a file"):
        read_scp(tmp_path / "wav.scp")


@pytest.mark.parametrize("name", ["text", "utt2spk", "video.scp"])
def test_an_id_that_one_table_lacks_is_named(tmp_path, name):
    write_directory(tmp_path, make_clips(2, 0)[0])
    (tmp_path / name).write_text((tmp_path / name).read_text().splitlines()[0])
    with pytest.raises(UserError, match="'clip1' must be in both"):
        read_directory(tmp_path)


def test_a_ctm_may_carry_confidences(tmp_path):
    (tmp_path / "ctm").write_text("a A 0.1 0.2 bin 0.98\n")
    assert read_ctm(tmp_path / "ctm") == {"a": [("bin", 0.1, 0.3)]}


def test_a_ctm_that_was_sorted_as_text_is_read_in_order_of_time(tmp_path):
    (tmp_path / "ctm").write_text("a 1 10.0 0.5 blue\na 1 9.5 0.5 bin\n")
    assert [each.word for each in read_ctm(tmp_path / "ctm")["a"]] == ["bin", "blue"]


@pytest.mark.parametrize("line", ["a 0.1 0.2 bin", "a 1 0,1 0,2 bin"])
def test_a_malformed_ctm_line_is_named(tmp_path, line):
    (tmp_path / "ctm").write_text(f"\n{line}\n")
    with pytest.raises(UserError, match="ctm:2: expected"):
        read_ctm(tmp_path / "ctm")


def test_timings_of_other_words_than_the_texts_are_dropped(tmp_path):
    words = (TimedWord("bin", 0.1, 0.3),)
    write_directory(tmp_path, [Utterance("a", "s1", "bin blue", Path("/a.mp4"), words)])
    assert read_directory(tmp_path)[0].words == ()
