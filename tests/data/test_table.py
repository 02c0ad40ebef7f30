import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.augment.splicing import WordIndex
from avsr.data.ctm import read_ctm
from avsr.data.directory import TimedWord, Utterance, write_directory
from avsr.data.filtering import filter_utterances
from avsr.data.table import Table, id_array, read_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from tests.data.clips import write_store

keys = st.text("ab_é\x01", min_size=1, max_size=20)
gaps = st.sampled_from([" ", " ", " ", "\t", "  ", "\u3000"])
lines = st.tuples(st.sampled_from(["", "", " ", "\n"]), keys, gaps, st.text("xy é", max_size=5))


@given(st.lists(lines, max_size=8, unique_by=lambda x: x[1]), st.lists(keys), st.booleans())
def test_a_table_is_what_read_table_gives(tmp_path_factory, rows, others, ordered):
    path = tmp_path_factory.getbasetemp() / "table"
    rows = sorted(rows, key=lambda row: row[1]) if ordered else rows
    path.write_text("\n".join(map("".join, rows)))
    compact, plain = Table(path), read_table(path)
    assert compact == plain and compact.column() == [plain[key] for key in sorted(plain)]
    asked = [*others, *plain]
    expected = [sorted(plain).index(key) if key in plain else -1 for key in asked]
    assert compact.rows(id_array(asked)).tolist() == expected
    assert [key in compact for key in asked] == [key in plain for key in asked]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a 1\na 2\n", "repeated"), ("a 1\nb 2\na\n", "repeated"), ("a" * 2000, "bytes long")],
    ids=["next", "later", "long"],
)
def test_a_bad_id_is_refused(tmp_path, text, message):
    (tmp_path / "text").write_text(text)
    with pytest.raises(UserError, match=message):
        Table(tmp_path / "text")


def timed(key, speaker, text, seconds=0.2):
    words = (
        TimedWord(x, round(n * seconds, 3), round((n + 1) * seconds, 3))
        for n, x in enumerate(text.split())
    )
    return Utterance(key, speaker, text, Path(f"/{key}.mp4"), tuple(words))


CLIPS = [
    timed("a", "s1", "bin blue now"),
    timed("b", "s1", "lay blue"),
    replace(timed("c", "s1", "bin blue"), words=(), cropped=True),
    timed("d", "s2", "bin blue soon"),
    timed("e", "s1", "bin red"),
]


@pytest.fixture
def read(tmp_path):
    write_directory(tmp_path, CLIPS)
    return Utterances.read(tmp_path)


def test_choosing_joining_and_pickling_agree_with_a_list(read):
    chosen = pickle.loads(pickle.dumps((read[1:] + CLIPS[:2] + read[::2])[np.arange(9) != 2]))
    plain = [CLIPS[n] for n in (1, 2, 4, 0, 1, 0, 2, 4)]
    assert list(chosen) == plain and chosen[-1] == plain[-1]
    assert chosen.texts() == [each.text for each in plain]
    assert chosen.utt2spk() == {each.id: each.speaker for each in plain}
    assert chosen.have_timings().tolist() == [bool(each.words) for each in plain]
    assert [n for n in chosen.timed_frames() if n > 1] == [
        5 * len(x.words) for x in plain if x.words
    ]


def test_timings_may_come_in_any_order(read, tmp_path):
    (tmp_path / "ctm").write_text("\n".join((tmp_path / "ctm").read_text().split("\n")[::-1]))
    words = {each.id: list(each.words) for each in Utterances.read(tmp_path) if each.words}
    assert words == read_ctm(tmp_path / "ctm") and len(words) == 4


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("text", "red", "blue"), ("utt2spk", "s2", "s3"), ("ctm", "0.2", "0.3")],
)
def test_the_digest_follows_what_is_learnt_from(read, tmp_path, name, old, new):
    assert read.digest == Utterances.read(tmp_path).digest != read[1:].digest
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    assert Utterances.read(tmp_path).digest != read.digest


@pytest.mark.parametrize(
    ("position", "word", "ids"),
    [(1, "blue", "ab"), (1, None, "abe"), (2, None, "a"), (0, "bin", "ae"), (2, "soon", "")],
)
def test_the_word_index_gives_all_the_speakers_timed_clips_with_that_word(
    read, position, word, ids
):
    index, rng = WordIndex(read), np.random.default_rng(0)
    drawn = [index.draw("s1", position, word, rng) for _ in range(40)]
    assert {each and each.id for each in drawn} == (set(ids) or {None})


def test_a_usable_clip_holds_all_its_words(tmp_path):
    crowded = timed("f", "s1", "a b c", 0.01)
    late = tuple(x._replace(start=x.start + 0.36, end=x.end + 0.36) for x in crowded.words)
    clips = [*CLIPS, replace(crowded, words=late)]
    write_directory(tmp_path / "data", clips)
    store = write_store(tmp_path, {key: np.ones((11, 2, 2), np.uint8) for key in "abcdf"}, {})
    kept, _ = filter_utterances(Utterances.read(tmp_path / "data"), store)
    assert [each.id for each in kept] == ["b", "c", "f"]
    assert [span[1:] for span in store.load(kept[2]).words] == [(8, 9), (9, 10), (10, 11)]
