import math
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.text.grammar import Grammar

CLEAN = "command: bin lay\nthe colour: blue rød\n"
words = st.text(st.characters(categories=["L", "M", "N"]), min_size=1, max_size=4)


def grammars(words):
    slot = st.lists(words, min_size=1, max_size=3, unique=True).map(tuple)
    return st.dictionaries(words, slot, min_size=1, max_size=3).map(Grammar)


def read(folder, text):
    (folder / "grammar.txt").write_bytes(text.encode())
    return Grammar.read(folder / "grammar.txt")


@given(grammars(words))
def test_a_written_grammar_is_read_back_in_order(tmp_path_factory, grammar):
    again = read(tmp_path_factory.getbasetemp(), str(grammar))
    assert list(again.slots.items()) == list(grammar.slots.items())


@given(grammars(st.sampled_from(["a", "b", "ab"])))
def test_it_accepts_one_word_of_each_slot_and_nothing_else(grammar):
    every = [each for count in range(5) for each in product(["a", "b", "ab"], repeat=count)]
    accepted = {each for each in every if grammar.accepts(" ".join(each))}
    assert accepted == set(product(*grammar.slots.values()))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# note: this\n\n" + CLEAN.replace("\n", "  # more\n \n"),
        "  command :bin,lay,\n\tthe colour:\tblue,\u00a0rød blue",
    ],
)
def test_a_file_as_people_type_it(tmp_path, text):
    assert str(read(tmp_path, text)) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_saved_on_windows(tmp_path, encoding):
    (tmp_path / "grammar.txt").write_bytes(CLEAN.replace("\n", "\r\n").encode(encoding))
    assert str(Grammar.read(tmp_path / "grammar.txt")) == CLEAN


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "one two\n", ":3: expected"),
        (CLEAN + "digit:\n", ":3: expected"),
        (": bin\n", ":1: expected"),
        (CLEAN.replace("\n", " "), ":1: expected"),
        (CLEAN + "command: set\n", ":3: slot 'command' is repeated"),
        ("# nothing\n", ": no slots"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=rf"grammar\.txt{message}"):
        read(tmp_path, text)


def test_the_grid_grammar_has_the_corpus_64000_sentences():
    grammar = Grammar.read(Path(__file__).parents[2] / "egs/grid/conf/grammar.txt")
    assert math.prod(map(len, grammar.slots.values())) == 64_000
    assert grammar.accepts("bin blue at f two now")
    assert not grammar.accepts("bin blue at w two now")
