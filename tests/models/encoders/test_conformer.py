"""The conformer's and the transformer's fast paths beside plain forms."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from avsr.data.batch import Stream
from avsr.models.encoders.blocks import sinusoids
from avsr.models.encoders.conformer import Conformer
from avsr.models.encoders.transformer import Transformer
from avsr.models.packing import Packing

SMALL = {"dim": 8, "heads": 2, "layers": 1, "feedforward": 12, "dropout": 0}
LENGTHS = st.lists(st.integers(1, 6), min_size=1, max_size=3)


def noise(lengths, frames=None):
    torch.manual_seed(0)
    real = torch.arange(frames or max(lengths)) < torch.tensor(lengths)[:, None]
    return Stream(torch.randn(*real.shape, 8), torch.tensor(lengths), real)


def wave(position):
    angles = [position / 10000 ** (index / 4) for index in range(4)]
    return torch.tensor([each(angle) for angle in angles for each in (math.sin, math.cos)])


@settings(max_examples=20)
@given(LENGTHS)
def test_relative_attention_follows_its_formula(lengths):
    stream, attention = noise(lengths), Conformer(8, **SMALL).layers[0].attention
    u, v = nn.init.normal_(attention.content_bias), nn.init.normal_(attention.position_bias)
    packing, frames = Packing(stream.mask), max(lengths)
    distances = sinusoids(torch.arange(frames - 1, -frames - 1, -1), 8)
    fast = packing.unpack(attention(packing.pack(stream.x), packing, distances))
    for row, length in enumerate(lengths):
        queries, keys, values = attention.qkv(attention.norm(stream.x[row, :length])).chunk(3, -1)
        for i, query in enumerate(queries):
            positions = attention.position(torch.stack([wave(i - j) for j in range(length)]))
            scores = ((query + u) * keys + (query + v) * positions).view(-1, 2, 4).sum(-1) / 2
            attended = (scores.softmax(0)[..., None] * values.view(-1, 2, 4)).sum(0).flatten()
            torch.testing.assert_close(fast[row, i], attention.merge(attended))


@pytest.mark.parametrize("kernel", [1, 5, 31])
def test_the_depthwise_convolution_and_its_gradients_equal_the_plain_ones(kernel):
    stream, block = noise([7, 7]), Conformer(8, **SMALL, kernel=kernel).layers[0].convolution
    x, packing = stream.x.requires_grad_(), Packing(stream.mask)
    fast = packing.unpack(block(packing.pack(x), packing))
    plain = nn.functional.glu(block.expand(block.norm(x))).mT
    weight, bias = block.depthwise.weight[:, :, 0], block.depthwise.bias
    plain = nn.functional.conv1d(plain, weight, bias, padding="same", groups=8)
    plain = block.contract(nn.functional.silu(block.batch_norm(plain)).mT)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-3)
    inputs = [x, *block.parameters()]
    gradients = [torch.autograd.grad(y.square().sum(), inputs) for y in (fast, plain)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@settings(max_examples=10)
@given(LENGTHS)
def test_the_transformer_equals_torchs(lengths):
    stream, encoder = noise(lengths), Transformer(8, **SMALL)
    layer = encoder.layers[0]
    plain = nn.TransformerEncoderLayer(8, 2, 12, 0, norm_first=True)
    plain.norm1, plain.norm2 = layer.attention.norm, layer.feed_forward.norm
    plain.linear1, plain.linear2 = layer.feed_forward.expand, layer.feed_forward.contract
    plain.self_attn.in_proj_weight, plain.self_attn.in_proj_bias = layer.attention.qkv.parameters()
    plain.self_attn.out_proj = layer.attention.merge
    fast = encoder(stream).x
    for row, length in enumerate(lengths):
        x = encoder.project(stream.x[row, :length]) + torch.stack(list(map(wave, range(length))))
        torch.testing.assert_close(fast[row, :length], encoder.norm(plain(x)))


def test_padding_stays_out_of_the_batch_statistics():
    stream, encoder = noise([5, 3], 9), Conformer(8, **SMALL)
    shorter = Stream(stream.x[:, :5], stream.lengths, stream.present[:, :5])
    torch.testing.assert_close(encoder(stream).x[:, :5], encoder(shorter).x)
