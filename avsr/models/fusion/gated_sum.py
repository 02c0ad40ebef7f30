"""A sum of the streams, weighted frame by frame and channel by channel."""

import torch
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.parts import Fusion


class GatedSum(Fusion):
    def __init__(self, dims: dict[str, int]) -> None:
        super().__init__()
        if len(set(dims.values())) > 1:
            raise ValueError(f"the streams must be equally wide, but their sizes are {dims}")
        self.dim = next(iter(dims.values()))
        self.gates = nn.Linear(len(dims) * self.dim, len(dims) * self.dim)

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        x = torch.cat([stream.zeroed() for stream in streams.values()], -1)
        # A stream that is alone at a frame passes whole.
        alone = torch.stack([stream.present for stream in streams.values()]).sum(0) == 1
        gates = self.gates(x).sigmoid().masked_fill(alone[..., None], 1)
        return (gates * x).unflatten(-1, (-1, self.dim)).sum(-2)
