import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from avsr.data.batch import Stream
from avsr.models.encoders.gru import run_together
from avsr.models.encoders.recurrent import BiGRU, BiLSTM


@given(st.integers(1, 3), st.integers(1, 6), st.integers(1, 4))
def test_grus_stepped_together_give_torchs_states_and_gradients(batch, frames, hidden):
    torch.manual_seed(0)
    cells = nn.ModuleList(nn.GRU(3, hidden, batch_first=True) for _ in range(2)).double()
    inputs = torch.randn(2, batch, frames, 3, dtype=torch.float64, requires_grad=True)
    pull = torch.randn(2, batch, frames, hidden, dtype=torch.float64)
    plain = [cell(x)[0] for cell, x in zip(cells, inputs, strict=True)]
    results = [
        (states, *torch.autograd.grad(states, [inputs, *cells.parameters()], pull))
        for states in map(torch.stack, (run_together(cells, inputs), plain))
    ]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("kind", [BiGRU, BiLSTM])
def test_a_layer_is_torchs_bidirectional_one_on_packed_clips(kind):
    torch.manual_seed(0)
    encoder, lengths = kind(3, hidden=4, layers=1).eval(), torch.tensor([5, 2])
    plain = kind.cell(3, 4, batch_first=True, bidirectional=True)
    back = {f"{key}_reverse": value for key, value in encoder.backwards[0].state_dict().items()}
    plain.load_state_dict(encoder.forwards[0].state_dict() | back)
    stream = Stream(torch.randn(2, 5, 3), lengths, torch.arange(5) < lengths[:, None])
    packed, _ = plain(pack_padded_sequence(stream.x, lengths, batch_first=True))
    expected, _ = pad_packed_sequence(packed, batch_first=True)
    torch.testing.assert_close(encoder(stream).zeroed(), expected)


@pytest.mark.parametrize("gate", [-50, 50])
def test_a_highway_gate_chooses_between_the_input_and_the_layer(gate):
    (layer,), x = BiGRU(3, highway=1).highway, torch.randn(4, 3)
    nn.init.constant_(layer.gate.bias, gate)
    torch.testing.assert_close(layer(x), x if gate < 0 else layer.transform(x).relu())
