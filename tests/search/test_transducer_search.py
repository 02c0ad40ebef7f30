from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.data.batch import Stream, Targets
from avsr.models.heads.transducer import Transducer
from avsr.search.automaton import Arc, Automaton
from avsr.search.transducer import transducer_search
from tests.search.automata import chain

# "1", "1 2", "2 2 1" and "2 2 1 1", with a dead end after "2 1".
GRAMMAR = Automaton(
    7,
    [
        Arc(0, 1, 1),
        Arc(1, 2, 2),
        Arc(0, 3, 2),
        Arc(3, 4, 2),
        Arc(4, 5, 1),
        Arc(5, 2, 1),
        Arc(3, 6, 1),
    ],
    frozenset([1, 2, 5]),
)
SENTENCES = [(1,), (1, 2), (2, 2, 1), (2, 2, 1, 1)]
seeds = st.integers(0, 999)


def make(seed, lengths, vocabulary=3):
    torch.manual_seed(seed)
    head = Transducer(4, vocabulary, dim=5, layers=2, joiner_dim=6).eval().requires_grad_(False)
    for weight in head.parameters():
        weight.normal_(std=0.7)
    lengths = torch.tensor(lengths)
    present = torch.arange(max(1, lengths.max())) < lengths[:, None]
    return head, Stream(torch.randn(*present.shape, 4), lengths, present)


def lattice_of(head, x):
    @cache
    def after(tokens):
        return head.join(head.from_frames(x), head.predict(torch.tensor([[0, *tokens]]))[0][0, -1])

    return lambda frame, tokens: after(tuple(tokens))[frame]


def plain_search(log_probs, frames, beam):
    live, ended = {((), 0): 0.0}, []
    while live:
        candidates = defaultdict(lambda: -np.inf)
        for (tokens, frame), score in live.items():
            for move, log_prob in enumerate(log_probs(frame, tokens).tolist()):
                key = ((*tokens, move), frame) if move else (tokens, frame + 1)
                if len(key[0]) <= frames:
                    candidates[key] = np.logaddexp(candidates[key], score + log_prob)
        kept = sorted(candidates.items(), key=lambda item: -item[1])[:beam]
        ended += [(tokens, score) for (tokens, frame), score in kept if frame == frames]
        live = {key: score for key, score in kept if key[1] < frames}
    return sorted(ended, key=lambda item: -item[1])


def assert_paths(paths, expected):
    assert [tuple(path.tokens) for path in paths] == [tokens for tokens, _ in expected]
    assert [path.score for path in paths] == pytest.approx([s for _, s in expected], abs=1e-4)


@settings(max_examples=30)
@given(
    seeds,
    st.lists(st.integers(1, 4), min_size=1, max_size=3),
    st.sampled_from([1, 3, 50]),
    st.sampled_from([None, GRAMMAR]),
    st.sampled_from([None, 1, 3]),
)
def test_a_wide_beam_equals_enumeration(seed, lengths, nbest, automaton, max_tokens):
    head, stream = make(seed, lengths)
    found = transducer_search(head, stream, 64, nbest, automaton, max_tokens)
    every = [tokens for count in range(5) for tokens in product([1, 2], repeat=count)]
    for clip, length in enumerate(lengths):
        limit = min(length, max_tokens or length)
        sentences = [each for each in (SENTENCES if automaton else every) if len(each) <= limit]
        counts = torch.tensor([len(each) for each in sentences])
        padded = torch.tensor([[*each, 0, 0, 0, 0][:4] for each in sentences])
        copies = Stream(*(tensor[[clip] * len(sentences)] for tensor in stream))
        scores = -head.loss(copies, Targets(padded, counts, None)) * counts.clamp(min=1)
        ranked = sorted(zip(sentences, scores.tolist(), strict=True), key=lambda item: -item[1])
        assert_paths(found[clip], ranked[:nbest])


@settings(max_examples=30)
@given(seeds, st.lists(st.integers(1, 7), min_size=1, max_size=3), st.integers(1, 6))
def test_a_narrow_beam_in_a_batch_equals_a_plain_search_of_each_clip(seed, lengths, beam):
    head, stream = make(seed, lengths, vocabulary=4)
    for clip, paths in enumerate(transducer_search(head, stream, beam, 2)):
        log_probs = lattice_of(head, stream.x[clip])
        assert_paths(paths, plain_search(log_probs, lengths[clip], beam)[:2])
        for tokens, _, alignment, _ in paths:
            spans, probabilities = [x[:2] for x in alignment], [x.probability for x in alignment]
            assert spans == sorted(spans) and all(end <= lengths[clip] for _, end in spans)
            expected = [
                log_probs(frame, tokens[:at])[1:].softmax(0)[tokens[at] - 1].item()
                for at, (frame, _) in enumerate(spans)
            ]
            assert probabilities == pytest.approx(expected, abs=1e-5)


@settings(max_examples=20)
@given(seeds)
def test_beam_one_is_greedy(seed):
    head, stream = make(seed, [8])
    log_probs, tokens, spans = lattice_of(head, stream.x[0]), [], []
    for frame in range(8):
        while len(tokens) < 8 and (token := int(log_probs(frame, tokens).argmax())):
            tokens.append(token)
            spans.append((frame, frame + 1))
    [[path]] = transducer_search(head, stream)
    assert (path.tokens, [each[:2] for each in path.alignment]) == (tokens, spans)


@settings(max_examples=20)
@given(seeds, st.integers(1, 2), st.sampled_from([-20, 0, 20]))
def test_any_beam_ends_in_a_sentence_of_the_grammar(seed, beam, blank_bias):
    head, stream = make(seed, [1, 2, 6])
    head.output.bias[0] += blank_bias
    for [path] in transducer_search(head, stream, beam, 1, GRAMMAR):
        assert tuple(path.tokens) in SENTENCES


def test_no_path_where_no_sentence_fits():
    head, stream = make(0, [0, 2, 3])
    found = transducer_search(head, stream, 2, 2, chain([1, 1, 2]))
    assert [[path.tokens for path in paths] for paths in found] == [[], [], [[1, 1, 2]]]
    assert transducer_search(*make(0, [0])) == [[]]


def test_bfloat16_gives_nearly_the_same_score():
    head, stream = make(0, [5])
    [[exact]] = transducer_search(head, stream, 8)
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        [[rough]] = transducer_search(head, stream, 8)
    assert rough.score == pytest.approx(exact.score, abs=0.1)
