"""Late fusion beside the enumeration of every sentence."""

import itertools
import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.data.batch import Stream, Targets
from avsr.models.heads.classifier import Classifier
from avsr.models.heads.transducer import Transducer
from avsr.search.config import SearchConfig
from avsr.search.late_fusion import ModelOutput, drop_incomplete_streams, fused_search
from avsr.search.searcher import Searcher
from tests.search.test_beam import (
    DIM,
    System,
    accepts,
    assert_same,
    automata,
    lms,
    plain_scorer,
    seeds,
)

DESIGNS = [(None, True), ("transformer", True), ("recurrent", False), ("own end", True)]
WIDE = SearchConfig(beam=32, nbest=3)


class OneHead(System):
    def __init__(self, seed, lengths, kind, size=3, **options):
        super().__init__(seed, size, lengths, None, ctc=False)
        self.head = kind(DIM, size, **options).eval().requires_grad_(False)

    def output_head(self, *kinds):
        return self.head if self.head.kind in kinds else None


def model_output(system, weight, config=WIDE, automaton=None, ctc=None, gap=None):
    output = system.output._replace(present=system.output.present.clone())
    if gap:
        output.present[:, gap] = False
    ctc = system.ctc and system.ctc(output) if ctc is None else ctc
    searcher = Searcher(config, system, system.size, system.lm, automaton)
    return ModelOutput(searcher, weight, output, ctc, bool(gap))


def every_sentence(scorers, weights, limit, automaton=None):
    scored = [
        (sum(w * f(x, count < limit) for f, w in zip(scorers, weights, strict=True) if w), [*x])
        for count in range(limit + 1)
        for x in itertools.product((1, 2), repeat=count)
        if automaton is None or accepts(automaton, x)
    ]
    return sorted((each for each in scored if each[0] > -math.inf), reverse=True)


@settings(max_examples=25)
@given(
    seeds,
    st.tuples(*[st.sampled_from(DESIGNS)] * 2),
    lms,
    st.sampled_from([0.3, 0.8, 0, 1]),
    st.none() | automata(),
)
def test_a_wide_beam_finds_the_best_weighted_sums(seed, designs, lm, weight, automaton):
    lengths, weights = [3, 4, 2], (weight, 1 - weight)
    first, second = (
        System(seed + at, 3, lengths, decoder, lm, ctc) for at, (decoder, ctc) in enumerate(designs)
    )
    second.lm = first.lm
    found = fused_search(
        model_output(first, weight, WIDE, automaton),
        model_output(second, 1 - weight, WIDE, automaton),
    )
    for row, length in enumerate(lengths):
        scorers = [plain_scorer(each, row, WIDE) for each in (first, second)]
        assert_same(found[row], every_sentence(scorers, weights, length, automaton)[:3])


@pytest.mark.parametrize("seed", range(3))
def test_a_transducer_adds_the_likelihood_that_it_is_trained_on(seed):
    lengths = [3, 4, 1]
    ctc = System(seed, 3, lengths, None)
    ctc.ctc.output.bias[0] += 5  # so that the best sentences end before the limit
    transducer = OneHead(seed + 9, lengths, Transducer, dim=4, joiner_dim=4, layers=2)
    config = SearchConfig(beam=32, nbest=32)
    found = fused_search(model_output(ctc, 0.4, config), model_output(transducer, 0.6, config))
    for row, length in enumerate(lengths):

        def likelihood(tokens, _, row=row):
            targets = Targets(torch.tensor([tokens]).long(), torch.tensor([len(tokens)]), None)
            return -float(transducer.head.loss(transducer.clip(row), targets)) * max(1, len(tokens))

        expected = every_sentence([plain_scorer(ctc, row, config), likelihood], (0.4, 0.6), length)
        ended = [each for each in found[row] if len(each.tokens) < length]
        assert_same(ended, [each for each in expected if len(each[1]) < length])


@pytest.mark.parametrize(
    ("heard", "seen", "kept"),
    [
        (20, 18, "av"),
        (20, 17, "a"),
        (10, 20, "av"),
        (10, 17, "a"),
        (9, 20, "v"),
        (9, 5, "a"),
        (0, 1, "v"),
        (0, 0, ""),
    ],
)
def test_without_ctc_a_stream_with_gaps_is_left_out_but_never_both(heard, seen, kept):
    streams = (Stream(None, torch.tensor([20]), torch.arange(20)[None] < x) for x in (heard, seen))
    audio, video = drop_incomplete_streams(*streams)
    assert "a" * bool(audio.present.any()) + "v" * bool(video.present.any()) == kept


def spikes(frames, **tokens):
    """Confident CTC outputs, with token N at the frame that `tN` gives."""
    logits = torch.zeros(1, frames, 5)
    logits[..., 0] = 12
    for name, frame in tokens.items():
        logits[0, frame, int(name[1])] = 24
    return logits.log_softmax(2)


def read(seen, heard, gap, decoder=None):
    """With most of the weight on the lips."""
    video, audio = System(0, 5, [30], decoder), System(1, 5, [30], None)
    [found] = fused_search(
        model_output(video, 0.8, ctc=seen, gap=gap), model_output(audio, 0.2, ctc=heard)
    )
    return found


@pytest.mark.parametrize("decoder", [None, "transformer"])
def test_the_video_model_is_scored_only_outside_its_gap(decoder):
    heard, gap = spikes(30, t4=4, t2=15, t3=27), slice(11, 20)
    in_gap = ({}, {"t4": 14}, {"t4": 12, "t2": 18})
    first, *others = (read(spikes(30, t1=2, t3=25, **x), heard, gap, decoder) for x in in_gap)
    assert first[0].tokens == [1, 2, 3]
    assert others == [first, first]


@pytest.mark.parametrize(("seen", "heard"), [(9, 12), (12, 9), (18, 21), (21, 18)])
def test_a_token_at_the_edge_of_a_gap_is_neither_lost_nor_doubled(seen, heard):
    found = read(spikes(30, t1=seen), spikes(30, t1=heard), slice(11, 20))
    assert found[0].tokens == [1]


@pytest.mark.parametrize(
    ("weight", "gap", "share"),
    [(0.3, None, 0.3), (0, None, 0), (1, None, 1), (0.5, slice(3), 0.2)],
)
def test_two_classifiers_are_summed_by_weight_and_presence(weight, gap, share):
    video, audio = (OneHead(seed, [4, 4], Classifier, size=6) for seed in range(2))
    seen, heard = model_output(video, weight, gap=gap), model_output(audio, 1 - weight)
    expected = share * video.head(seen.output) + (1 - share) * audio.head(heard.output)
    for found, row in zip(fused_search(seen, heard), expected.tolist(), strict=True):
        assert_same(found, sorted(((row[x], [x]) for x in range(1, 6)), reverse=True))
