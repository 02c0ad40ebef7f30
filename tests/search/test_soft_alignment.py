from itertools import combinations, pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from avsr.clock import FPS
from avsr.data.batch import Stream
from avsr.models.heads.dual_decoder import DualDecoder
from avsr.models.heads.recurrent_decoder import RecurrentDecoder
from avsr.models.heads.transducer import Transducer
from avsr.models.heads.transformer_decoder import TransformerDecoder
from avsr.models.hypothesis import Hypothesis
from avsr.models.parts import Decoder
from avsr.search.soft_alignment import align_softly, token_spans
from tests.recognizers.test_recognizer import CLIPS, recognizer, saved_model


def noise(dim, *lengths):
    torch.manual_seed(0)
    lengths = torch.tensor(lengths)
    real = torch.arange(lengths.max()) < lengths[:, None]
    return Stream(torch.randn(*real.shape, dim), lengths, real)


@given(st.integers(1, 4), st.integers(0, 4), st.integers(0, 1000))
def test_the_spans_hold_the_best_rising_frames_and_do_not_overlap(tokens, spare, seed):
    frames = tokens + spare
    scores = np.random.default_rng(seed).normal(size=(tokens, frames))
    best = max(combinations(range(frames), tokens), key=lambda x: scores[range(tokens), x].sum())
    spans = token_spans(scores)
    assert all(0 <= start <= x < end <= frames for (start, end), x in zip(spans, best, strict=True))
    assert all(first[1] <= second[0] for first, second in pairwise(spans))


def test_a_decoder_only_model_times_its_words_by_attention_despite_a_sink(monkeypatch):
    def attention(self, stream, tokens):
        weights = torch.zeros(*tokens.shape, stream.x.shape[1])
        weights[:, :, 0] = 0.6
        weights[:, 0, 9:11], weights[:, 1, 12:16], weights[:, 2, 17] = 0.2, 0.1, 0.4
        return weights

    monkeypatch.setattr(TransformerDecoder, "attention_weights", attention)
    for words in recognizer(saved_model("decoder"), beam=2).recognize(CLIPS, "v"):
        assert [(x.start, x.end) for x in words] == [(9 / FPS, 11 / FPS), (12 / FPS, 16 / FPS)]


@pytest.mark.parametrize("kind", ["transformer", "dual", "recurrent"])
def test_attention_weights_are_zero_where_the_logits_ignore_a_frame(kind):
    stream, tokens = noise(8, 7, 4), torch.tensor([[0, 1, 2], [0, 3, 1]])
    head = {
        "transformer": TransformerDecoder(8, 5, heads=2, layers=2, feedforward=8),
        "dual": DualDecoder(8, 5, width=8, heads=2, layers=2, feedforward=8),
        "recurrent": RecurrentDecoder(8, 5, dim=8, attention_dim=8),
    }[kind].eval()
    weights = head.attention_weights(stream, tokens)
    torch.testing.assert_close(weights.sum(2), torch.ones(2, 3))
    assert torch.equal(weights > 0, Decoder.attention_weights(head, stream, tokens) > 0)
    alone = Stream(stream.x[1:, :4], stream.lengths[1:], stream.present[1:, :4])
    torch.testing.assert_close(head.attention_weights(alone, tokens[1:])[0], weights[1, :, :4])


def test_a_transformers_weights_are_those_of_torchs_attention():
    stream, tokens = noise(8, 6), torch.tensor([[0, 1, 2]])
    head = TransformerDecoder(8, 5, heads=2, layers=1, feedforward=8).eval()
    ours, inputs = head.layers[0].memory_attention, []
    ours.register_forward_pre_hook(lambda _, arguments: inputs.append(ours.norm(arguments[0])))
    head(stream, tokens)
    plain = nn.MultiheadAttention(8, 2, batch_first=True)
    plain.in_proj_weight.data = torch.cat([ours.query.weight, ours.key_value.weight])
    plain.in_proj_bias.data = torch.cat([ours.query.bias, ours.key_value.bias])
    _, expected = plain(inputs[0], stream.x, stream.x)
    torch.testing.assert_close(head.attention_weights(stream, tokens), expected)


class PlugIn(Decoder):
    """Reads one fixed frame at each step, and has no attention to show."""

    end = 0

    def forward(self, stream, tokens):
        return stream.x[:, [2, 3, 9, 11][: tokens.shape[1]]]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_plug_in_decoder_is_timed_by_the_frames_that_it_reads(mode):
    with mode():
        found = Hypothesis([1, 2, 3], 0, log_probs=[0, 0, np.log(0.5)])
        [alignment] = align_softly([found], noise(4, 12), PlugIn())
    assert alignment == [(2, 3, 1), (3, 4, 1), (9, 10, 0.5)]


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_transducer_is_timed_by_the_frames_at_which_it_would_write(mode):
    """Its joiner is set to pass on each frame's own logits."""
    head = Transducer(4, 4, dim=4, joiner_dim=4).eval()
    for weight in head.parameters():
        nn.init.zeros_(weight)
    head.from_frames.weight.data, head.output.weight.data = torch.eye(4), 20 * torch.eye(4)
    labels = torch.tensor([[0, 0, 0, 0, 2, 1, 0, 0, 3], [0, 3, 0, 0, 0, 0, 0, 0, 0]])
    stream = noise(4, 9, 5).replace(torch.eye(4)[labels])
    found = [Hypothesis([2, 1, 3], 0, log_probs=[0] * 3), Hypothesis([3], 0, log_probs=[0])]
    with mode():
        aligned = align_softly(found, stream, head)
    assert aligned == [[(4, 5, 1), (5, 6, 1), (8, 9, 1)], [(1, 2, 1)]]


def test_a_plug_in_decoders_attention_weights_may_be_bfloat16():
    class Diagonal(Decoder):
        end = 0

        def attention_weights(self, stream, tokens):
            return torch.eye(4, dtype=torch.bfloat16)[None, 1:]

    [spans] = align_softly([Hypothesis([1, 2], 0, log_probs=[0, 0])], noise(2, 4), Diagonal())
    assert spans == [(1, 2, 1), (2, 3, 1)]
