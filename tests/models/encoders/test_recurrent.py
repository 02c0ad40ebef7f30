import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from avsr.data.batch import Stream
from avsr.models.encoders.recurrent import BiGRU, BiLSTM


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
