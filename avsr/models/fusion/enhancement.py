"""Fusion after the lips have been used to take noise out of the audio."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.encoders.recurrent import BiGRU
from avsr.models.fusion.concat import Concat, visual_streams
from avsr.models.parts import Fusion


class Enhancement(Fusion):
    """Masks the audio's log spectrum, and concatenates it with the video, to (B, T, dim).

    From Xu et al., "Discriminative Multi-modality Speech Recognition" (2020). A Bi-GRU predicts the
    mask from both streams. The audio frontend should be `stacked_frames`, which passes the spectrum
    on. The masked spectrum is the side output `enhanced`, for the head `clean_spectrum`.
    """

    def __init__(
        self,
        dims: dict[str, int],
        *,
        hidden: PositiveInt = 256,
        layers: PositiveInt = 1,
        dim: PositiveInt = 512,
    ) -> None:
        super().__init__()
        self.names, self.dim = [*visual_streams(dims), "audio"], dim
        self.side_dims = {"enhanced": dims["audio"]}
        self.context = BiGRU(sum(dims.values()), hidden=hidden, layers=layers, drop_input=False)
        self.mask = nn.Linear(2 * hidden, dims["audio"])
        self.concat = Concat(dims, hidden=2 * dim, dim=dim)

    def with_side_outputs(self, inputs: dict[str, Stream]) -> tuple[Tensor, dict[str, Stream]]:
        audio, both = inputs["audio"], torch.cat([inputs[x].zeroed() for x in self.names], -1)
        context = self.context(Stream(both, audio.lengths, audio.mask)).x
        enhanced = audio.replace(audio.zeroed() + F.logsigmoid(self.mask(context)))
        return self.concat(inputs | {"audio": enhanced}), {"enhanced": enhanced}
