"""The batched search beside plain ones that score whole sentences."""

import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.heads.ctc import CTC
from avsr.models.heads.recurrent_decoder import RecurrentDecoder
from avsr.models.heads.transformer_decoder import TransformerDecoder
from avsr.models.language import LSTMLM, TransformerLM
from avsr.search.automaton import Arc, Automaton
from avsr.search.config import SearchConfig
from avsr.search.ctc_prefix import CTCPrefixScorer
from avsr.search.searcher import Searcher

DIM = 8
SMALL = {"dim": DIM, "heads": 2, "layers": 2, "feedforward": 8}
DECODERS = {
    None: lambda size: None,
    "transformer": lambda size: TransformerDecoder(DIM, size, **SMALL),
    "own end": lambda size: TransformerDecoder(DIM, size, **SMALL, end=size - 1),
    "recurrent": lambda size: RecurrentDecoder(DIM, size, dim=4, attention_dim=4, kernel=3),
}
LMS = {
    None: lambda size: None,
    "transformer": lambda size: TransformerLM(size, **SMALL),
    "lstm": lambda size: LSTMLM(size, dim=4),
}


class System(torch.nn.Module):
    """Random heads on random encodings."""

    def __init__(self, seed, size, lengths, decoder, lm=None, ctc=True):
        super().__init__()
        torch.manual_seed(seed)
        self.size, self.ctc = size, CTC(DIM, size) if ctc else None
        self.decoder, self.lm = DECODERS[decoder](size), LMS[lm](size)
        lengths = torch.tensor(lengths)
        present = torch.arange(max(lengths)) < lengths[:, None]
        self.output = Stream(4 * torch.randn(*present.shape, DIM), lengths, present)
        self.eval().requires_grad_(False)

    def output_head(self, *kinds):
        return next((x for x in (self.ctc, self.decoder) if x and x.kind in kinds), None)

    def clip(self, row):
        x, lengths, present = (each[row : row + 1] for each in self.output)
        return Stream(x[:, : lengths[0]], lengths, present[:, : lengths[0]])

    def search(self, config, automaton=None, output=None):
        output = output or self.output
        searcher = Searcher(config, self, self.size, self.lm, automaton)
        return searcher(output, self.ctc and self.ctc(output))


def path_sums(log_probs):
    """The probability of every sentence, from every CTC path."""
    sums, rows = {}, log_probs.tolist()
    for path in itertools.product(range(log_probs.shape[1]), repeat=len(rows)):
        tokens = tuple(token for token, _ in itertools.groupby(path) if token)
        probability = math.exp(sum(row[token] for row, token in zip(rows, path, strict=True)))
        sums[tokens] = sums.get(tokens, 0) + probability
    return sums


def forced(decoder, clip, tokens, ends):
    log_probs = decoder(clip, torch.tensor([[decoder.end, *tokens]])).log_softmax(-1)[0]
    if decoder.end in tokens:
        return -math.inf
    return sum(
        float(log_probs[at, each]) for at, each in enumerate([*tokens, *[decoder.end] * ends])
    )


def plain_scorer(system, row, config):
    """The score of some tokens, as a whole sentence or as its beginning."""
    clip = system.clip(row)
    weight = (config.ctc_weight if system.decoder else 1) if system.ctc else 0
    sums = path_sums(system.ctc(clip)[0]) if weight else {}

    def score(tokens, ends):
        total = config.length_bonus * len(tokens)
        if weight:
            mass = sum(p for x, p in sums.items() if (x if ends else x[: len(tokens)]) == tokens)
            total += weight * math.log(mass) if mass else -math.inf
        if weight < 1:
            total += (1 - weight) * forced(system.decoder, clip, tokens, ends)
        if system.lm:
            total += config.lm_weight * forced(system.lm, None, tokens, ends)
        return total

    return score


def accepts(automaton, tokens):
    node, moves = 0, {(arc.source, arc.token): arc.target for arc in automaton.arcs}
    for token in tokens:
        node = moves.get((node, token))
    return node in automaton.finals


def enumerated(system, row, config, automaton):
    score = plain_scorer(system, row, config)
    limit = min(int(system.output.lengths[row]), config.max_tokens or 99)
    sentences = [
        (score(tokens, len(tokens) < limit), [*tokens])
        for count in range(limit + 1)
        for tokens in itertools.product(range(1, system.size), repeat=count)
        if automaton is None or accepts(automaton, tokens)
    ]
    return sorted((each for each in sentences if each[0] > -math.inf), reverse=True)


def assert_same(found, expected):
    assert [each.tokens for each in found] == [tokens for _, tokens in expected]
    assert [each.score for each in found] == pytest.approx([x for x, _ in expected], abs=1e-3)


@st.composite
def automata(draw):
    nodes = st.integers(0, 3)
    moves = draw(st.dictionaries(st.tuples(nodes, st.integers(1, 2)), nodes, min_size=3))
    arcs = [Arc(source, target, token) for (source, token), target in moves.items()]
    return Automaton(4, arcs, frozenset(draw(st.sets(nodes, min_size=1, max_size=2))))


seeds = st.integers(0, 10**6)
decoders, lms = st.sampled_from(list(DECODERS)), st.sampled_from(list(LMS))
few_frames = st.lists(st.integers(1, 4), min_size=1, max_size=3)
weights = st.fixed_dictionaries(
    {
        "ctc_weight": st.sampled_from([0.3, 0.0, 1.0]),
        "length_bonus": st.sampled_from([0.0, 1.5, -0.5]),
        "max_tokens": st.none() | st.integers(1, 3),
    }
)


@given(seeds, few_frames, decoders, lms, st.booleans(), weights, st.none() | automata(), st.data())
def test_a_wide_beam_equals_enumeration(seed, lengths, decoder, lm, ctc, weights, automaton, data):
    system = System(seed, 3 + (decoder == "own end"), lengths, decoder, lm, ctc or not decoder)
    config = SearchConfig(beam=200, nbest=data.draw(st.sampled_from([1, 3, 200])), **weights)
    for row, found in enumerate(system.search(config, automaton)):
        assert_same(found, enumerated(system, row, config, automaton)[: config.nbest])


@given(seeds, few_frames, st.integers(1, 3), st.integers(1, 3), st.sampled_from([0.0, 1.0]))
def test_a_narrow_beam_equals_one_that_never_stops_early(seed, lengths, beam, pre_beam, bonus):
    system = System(seed, 4, lengths, "transformer")
    config = SearchConfig(beam=beam, pre_beam=pre_beam, length_bonus=bonus)
    for row, found in enumerate(system.search(config)):
        score, live, ended = plain_scorer(system, row, config), [()], []
        for _ in range(lengths[row]):
            extended = []
            for tokens in live:
                logits = system.decoder(system.clip(row), torch.tensor([[0, *tokens]]))[0, -1]
                for token in {0, *logits.topk(pre_beam).indices.tolist()}:
                    longer = (*tokens, token) if token else tokens
                    extended.append((score(longer, not token), longer, not token))
            kept = [each for each in sorted(extended, reverse=True)[:beam] if each[0] > -math.inf]
            ended += [(value, [*tokens]) for value, tokens, ends in kept if ends]
            live = [tokens for _, tokens, ends in kept if not ends]
        ended += [(score(tokens, False), [*tokens]) for tokens in live]
        assert_same(found, [max(ended)])


@given(seeds, few_frames, st.sampled_from([None, "transformer"]), weights, automata())
def test_even_a_beam_of_one_finishes_a_sentence_if_any_fits(
    seed, lengths, decoder, weights, automaton
):
    system, config = System(seed, 3, lengths, decoder, "lstm"), SearchConfig(**weights)
    for row, found in enumerate(system.search(config, automaton)):
        possible = [tokens for _, tokens in enumerated(system, row, config, automaton)]
        assert len(found) == bool(possible)
        assert all(each.tokens in possible for each in found)


@given(seeds, st.lists(st.integers(1, 12), min_size=2, max_size=4), decoders, lms)
def test_a_clip_gives_the_same_hypotheses_alone_and_in_a_batch(seed, lengths, decoder, lm):
    system, config = System(seed, 9, lengths, decoder, lm), SearchConfig(beam=4, nbest=3)
    for row, found in enumerate(system.search(config)):
        [alone] = system.search(config, output=system.clip(row))
        assert_same(found, [(each.score, each.tokens) for each in alone])


@pytest.mark.parametrize("sharpness", [1, 25])
def test_the_prefix_score_is_exact_on_600_frames(sharpness):
    torch.manual_seed(0)
    log_probs = (sharpness * torch.randn(2, 600, 6)).log_softmax(-1)
    lengths, tokens = torch.tensor([600, 310]), torch.randint(1, 6, (2, 150))
    scorer, total = CTCPrefixScorer(1, log_probs, lengths), 0
    first = torch.zeros(2, 1, dtype=torch.long)
    for last, following in itertools.pairwise(F.pad(tokens, (1, 1)).split(1, 1)):
        scores = scorer.step(last, first)[:, 0].double()
        assert scores.exp().sum(1).tolist() == pytest.approx([1, 1], abs=1e-3)
        total += scores.gather(1, following)[:, 0]
    inputs = log_probs.double().transpose(0, 1)
    loss = F.ctc_loss(inputs, tokens, lengths, torch.tensor([150, 150]), reduction="none")
    torch.testing.assert_close(total, -loss, atol=1e-3, rtol=1e-7)


def test_the_search_stops_once_nothing_can_win():
    system, steps = System(0, 5, [200], "transformer", ctc=False), []
    system.decoder.output.bias[0] = 10
    system.decoder.output.register_forward_hook(lambda *_: steps.append(1))
    [[found]] = system.search(SearchConfig(beam=4))
    assert (found.tokens, len(steps)) == ([], 1)


def length_normalised_search(system, row, beam):
    """Twice `beam` extensions are ranked, and only the first `beam` of them may end."""
    score, limit = plain_scorer(system, row, SearchConfig()), int(system.output.lengths[row])
    live, ended = [()], []
    while live and len(ended) < beam:
        extensions = [(score(tokens, True), tokens, True) for tokens in live if tokens]
        longer = [(*tokens, new) for tokens in live for new in range(1, system.size)]
        extensions += [(score(tokens, False), tokens, False) for tokens in longer]
        ranked = sorted(extensions, reverse=True)[: 2 * beam]
        ended += [
            (total / (len(tokens) + ends), [*tokens])
            for total, tokens, ends in ranked[:beam]
            if ends or len(tokens) == limit
        ]
        live = [tokens for _, tokens, ends in ranked if not ends and len(tokens) < limit][:beam]
    return max(ended)


@pytest.mark.parametrize("seed", range(8))
def test_length_normalisation_ranks_by_the_score_per_token(seed):
    system, beam = System(seed, 4, [9, 5], "recurrent", ctc=False), 1 + seed % 4
    found = system.search(SearchConfig(beam=beam, length_normalised=True))
    for row, hypotheses in enumerate(found):
        assert_same(hypotheses, [length_normalised_search(system, row, beam)])
