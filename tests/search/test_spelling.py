from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.search.spelling import Speller

words = st.text("abc!?я語", min_size=1, max_size=5)


@cache
def edits(a, b):
    if not (a and b):
        return len(a + b)
    ways = [edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0])]
    if len(a) > 1 and a[:2] == b[1::-1]:
        ways.append(edits(a[2:], b[2:]) + 1)
    return min(ways)


@given(st.dictionaries(words, st.integers(1, 3), max_size=30), st.lists(words, max_size=10))
def test_the_commonest_of_the_nearest_words_is_chosen(counts, written):
    speller = Speller(counts)
    for word in written:
        near = [known for known in counts if edits(word, known) < min(3, len(word))]
        best = min(near, key=lambda k: (edits(word, k), -counts[k], k), default=word)
        assert speller.correct(word) == best


@pytest.mark.parametrize(
    ("written", "meant"),
    [("bin", "bin"), ("bn", "in"), ("bleu", "blue"), ("plese", "please"), ("w", "w"), ("", "")],
)
def test_examples(written, meant):
    assert (
        Speller({"bin": 2, "in": 9, "blue": 1, "please": 1, "place": 50, "a": 99}).correct(written)
        == meant
    )
