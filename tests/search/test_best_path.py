from itertools import groupby, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.search.alignment import align
from avsr.search.automaton import Automaton
from avsr.search.best_path import Viterbi, greedy
from avsr.search.word_times import timed_words
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import TokenConfig, Tokenizer
from tests.search.automata import chain

words = st.lists(st.sampled_from(["a", "b", "ab", "aa"]), min_size=1, max_size=3, unique=True)


def collapse(labels):
    return [label for label, _ in groupby(labels) if label]


def peaked(labels, size):
    return np.log(np.where(np.eye(size)[labels], 0.9, 0.1 / (size - 1)))


@given(
    st.lists(words, min_size=1, max_size=2),
    st.sampled_from(["word", "character"]),
    st.booleans(),
    st.integers(1, 5),
    st.integers(0, 1000),
)
def test_viterbi_equals_trying_every_path(slots, kind, repeat, frames, seed):
    grammar = Grammar({str(number): tuple(slot) for number, slot in enumerate(slots)})
    tokenizer = Tokenizer.fit(TokenConfig(kind=kind), [" ".join(slot) for slot in slots])
    sentences = {
        tuple(tokenizer.encode(" ".join(sentence)))
        for times in range(1, 1 + (frames // len(slots) if repeat else 1))
        for sentence in product(*slots * times)
    }
    log_probs = np.log(np.random.default_rng(seed).dirichlet(np.ones(len(tokenizer)), frames))
    score, tokens = max(
        (
            (log_probs[range(frames), labels].sum(), collapse(labels))
            for labels in product(range(len(tokenizer)), repeat=frames)
            if tuple(collapse(labels)) in sentences
        ),
        default=(-np.inf, []),
    )
    path = Viterbi(Automaton.from_grammar(grammar, tokenizer, repeat))(log_probs)
    assert (path.tokens, path.score) == (tokens, pytest.approx(score))


@given(
    st.lists(st.tuples(st.lists(st.integers(1, 3), max_size=5), st.integers(1, 9)), min_size=1),
    st.integers(0, 1000),
)
def test_each_clip_of_a_batch_gets_its_best_path_even_through_ties(clips, seed):
    sentences, lengths = zip(*clips, strict=True)
    values = np.array([-np.inf, -3, -2, -2, -1, -1], np.float32)
    log_probs = np.random.default_rng(seed).choice(values, (len(clips), max(lengths), 4))
    found = align(sentences, torch.from_numpy(log_probs), lengths)
    for (tokens, length), own, alignment in zip(clips, log_probs, found, strict=True):
        assert [alignment] == align([tokens], torch.from_numpy(own[None, :length]), [length])
        best, labels = Viterbi(chain(tokens))(own[:length]), np.zeros(length, int)
        assert len(alignment) == len(best.tokens)
        for token, (start, end, probability) in zip(best.tokens, alignment, strict=True):
            labels[start:end] = token
            assert probability == pytest.approx(np.exp(own[start:end, token].max()))
        if best.score > -np.inf:
            assert collapse(labels) == tokens and own[range(length), labels].sum() == best.score


def test_greedy_search_merges_runs_and_keeps_repeats_across_a_blank():
    path = greedy(peaked([0, 1, 1, 0, 1, 2, 2], 3))
    assert (path.tokens, path.score) == ([1, 1, 2], pytest.approx(7 * np.log(0.9)))


def test_a_slot_with_no_known_word_is_refused():
    with pytest.raises(UserError, match="slot 'colour'"):
        Automaton.from_grammar(Grammar({"colour": ("red",)}), Tokenizer.fit(TokenConfig(), ["a"]))


def test_word_times_come_from_the_frame_classifier_where_there_is_one():
    tokenizer = Tokenizer.fit(TokenConfig(), ["a b"])
    ctc, frames = peaked([0, 0, 1, 0, 0, 2, 0], 3), peaked([0, 1, 1, 1, 2, 2, 0], 3)
    ctc, frames = align([[1, 2]] * 2, torch.from_numpy(np.stack([ctc, frames])), [7, 7])
    spikes, spans = (timed_words([1, 2], tokenizer, ctc, each) for each in ([], frames))
    assert [(w.word, w.start, w.end) for w in spikes] == [("a", 0.08, 0.12), ("b", 0.2, 0.24)]
    assert [(w.start, w.end, w.confidence) for w in spans] == [(0.04, 0.16, 0.9), (0.16, 0.24, 0.9)]
