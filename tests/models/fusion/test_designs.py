"""What sets each block apart, with plain twins of the attention blocks."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional as F

from avsr.models.fusion.attention import CrossAttention, FusionNet
from avsr.models.fusion.gated import AudioVisualGated, VisualGated
from avsr.models.fusion.gated_sum import GatedSum
from avsr.models.fusion.side_by_side import SideBySide, count_streams, split_streams
from avsr.models.summary import count_macs
from tests.models.fusion.streams import DIMS, random_streams, redrawn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_gated_sum_keeps_the_weights_that_saved_models_have():
    assert list(GatedSum({"video": 8, "audio": 8}).state_dict()) == ["gates.weight", "gates.bias"]


@pytest.mark.parametrize(("kind", "listens"), [(VisualGated, False), (AudioVisualGated, True)])
def test_what_sets_the_gate(kind, listens):
    fusion, streams = kind(DIMS), random_streams()
    gates = fusion.gates(streams)
    assert not torch.equal(fusion.gates(redrawn(streams, "video")), gates)
    assert torch.equal(fusion.gates(redrawn(streams, "audio")), gates) != listens


@pytest.mark.parametrize("kind", [VisualGated, AudioVisualGated])
def test_a_shut_gate_stops_the_sound_only_where_there_are_lips(kind):
    fusion, streams = kind(DIMS), random_streams(lengths=[20], video=0.5)
    nn.init.constant_(fusion.gate.bias, -1e3)
    heard = (fusion(redrawn(streams, "audio")) != fusion(streams)).any(-1)
    assert torch.equal(heard, ~streams["video"].present)
    with pytest.raises(ValueError, match="the streams are video, landmarks"):
        kind({"video": 8, "landmarks": 8})


def plain_cross_attention(fusion, streams):
    """One clip, a frame and a head at a time."""
    own = {name: stream.zeroed()[0] for name, stream in streams.items()}
    frames, reach, found = len(own["video"]), fusion.reach, []
    window = frames if fusion.window is None else fusion.window
    qkv = {name: fusion.qkv[name](x).view(frames, 3, fusion.heads, -1) for name, x in own.items()}
    biases = fusion.biases.view(len(fusion.pairs), fusion.heads, -1)
    for (name, other), bias in zip(fusion.pairs, biases, strict=True):
        context = torch.zeros_like(qkv[name][:, 0])
        for t in streams[name].present[0].nonzero()[:, 0].tolist():
            seen = [s for s in range(frames) if abs(s - t) <= window]
            seen = [s for s in seen if streams[other].present[0, s]]
            columns = [reach + max(-reach, min(reach, s - t)) for s in seen]
            for head in range(fusion.heads):
                query, (_, keys, values) = (
                    qkv[name][t, 0, head],
                    qkv[other][seen, :, head].unbind(1),
                )
                scores = keys @ query / len(query) ** 0.5 + bias[head, columns]
                context[t, head] = scores.softmax(0) @ values
        found.append(context.flatten(1))
    return fusion.norm(fusion.merge(torch.cat([*own.values(), *found], -1)))


@given(st.integers(1, 12), st.integers(0, 4), st.none() | st.integers(0, 5), st.integers(1, 13))
def test_cross_attention_in_chunks_equals_the_plain_form(frames, reach, window, piece):
    torch.manual_seed(frames)
    fusion = CrossAttention(DIMS, heads=2, reach=reach, window=window).requires_grad_(False)
    nn.init.normal_(fusion.biases)
    streams = random_streams(lengths=[frames], video=0.7, audio=0.7)
    fusion.chunk_frames = piece
    torch.testing.assert_close(fusion(streams)[0], plain_cross_attention(fusion, streams))


@pytest.mark.parametrize("shift", [-5, 5])
def test_cross_attention_can_learn_to_fetch_sound_that_is_200_ms_out_of_step(shift):
    fusion = CrossAttention(DIMS, heads=1)
    optimizer = torch.optim.Adam(fusion.parameters(), 0.03)
    for _ in range(150):
        streams = random_streams(lengths=[30] * 4)
        wanted = streams["audio"].x.roll(-shift, 1)
        loss = F.mse_loss(fusion(streams)[:, 5:-5, :8], wanted[:, 5:-5])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.3  # a guess has 1


def test_the_work_of_cross_attention_grows_in_proportion_to_the_clip():
    fusion = CrossAttention(DIMS)
    short, long = (count_macs(fusion, random_streams(lengths=[each])) for each in (512, 2048))
    assert long < 4.2 * short


@pytest.mark.parametrize("audio", [0, 1])
def test_fusionnet_exchanges_keys_and_a_lone_stream_keeps_its_own(audio):
    dims = {"video": 8, "audio": 8}
    fusion, streams = (
        FusionNet(dims, heads=2, residual=False),
        random_streams(dims, [7], audio=audio),
    )
    other = "audio" if audio else "video"
    twin = nn.MultiheadAttention(8, 2, batch_first=True)
    twin.out_proj = fusion.out["video"]
    for kind in ("weight", "bias"):
        joined = getattr(fusion.qkv["video"], kind).detach().clone()
        joined[8:16] = getattr(fusion.qkv[other], kind).detach()[8:16]
        setattr(twin, f"in_proj_{kind}", nn.Parameter(joined))
    expected, _ = twin(streams["video"].x, streams[other].x, streams["video"].x)
    torch.testing.assert_close(fusion(streams)[..., :8], expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_streams_side_by_side_come_apart_again(dtype):
    dims = DIMS | {"landmarks": 5}
    fusion, streams = SideBySide(dims), random_streams(dims, video=0.5, audio=0)
    assert count_streams(fusion.dim, 16) == 3
    found = split_streams(streams["video"].replace(fusion(streams).to(dtype)), 16)
    for (name, stream), each in zip(streams.items(), found, strict=True):
        assert torch.equal(each.present, stream.present)
        assert torch.equal(each.x[..., : dims[name]], stream.zeroed().to(dtype))
