from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from avsr.score.confusions import align, by_slot, count_pairs, letter_matrix, viseme_matrix
from avsr.score.counts import WORD_ERRORS, count

sentences = st.lists(st.sampled_from(["a", "b", "now"]), max_size=8)


def cells(matrix):
    columns = [*matrix.labels, None]
    return {
        (said, heard): times
        for said, row in matrix.rows.items()
        for heard, times in zip(columns, row, strict=True)
        if times
    }


@given(sentences, sentences)
def test_alignment_holds_both_sentences_and_the_counted_errors(said, heard):
    pairs = align(said, heard)
    assert [word for word, _ in pairs if word] == said
    assert [word for _, word in pairs if word] == heard
    kinds = Counter((bool(a), bool(b)) for a, b in pairs if a != b)
    expected = count([" ".join(said)], [" ".join(heard)])[0, WORD_ERRORS].tolist()
    assert [kinds[True, True], kinds[True, False], kinds[False, True]] == expected


@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4))
def test_counted_pairs_are_those_of_the_alignments(corpus):
    alignments = [align(*each) for each in corpus]
    pairs, errors = count_pairs(*zip(*corpus, strict=True))
    assert dict(pairs) == dict(Counter(pair for each in alignments for pair in each))
    assert errors == [sum(a != b for a, b in each) for each in alignments]


def test_slots_and_letters_follow_the_alignment():
    pairs = [("at b two", "oh at p two"), ("by b one", "by one"), ("in c six", "in see six")]
    alignments = [align(said.split(), heard.split()) for said, heard in [*pairs, ("odd", "odd")]]
    slots = by_slot(alignments, 3)
    assert slots[0] == {("at", "at"): 1, ("by", "by"): 1, ("in", "in"): 1}
    assert cells(letter_matrix(slots)) == {("b", "p"): 1, ("b", None): 1, ("c", None): 1}


def test_visemes_skip_unknown_words_and_insertions():
    words = {("b", "p"): 2, ("v", "d"): 1, ("o", ""): 1, ("b", "bx"): 9, ("", "b"): 9}
    assert cells(viseme_matrix(Counter(words))) == {
        ("E", "E"): 2,
        ("V4", "V4"): 3,
        ("G", "C"): 1,
        ("V2", None): 1,
    }
