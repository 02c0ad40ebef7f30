"""Fusion by concatenation and an MLP."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.packing import Packing
from avsr.models.parts import Fusion


class Concat(Fusion):
    """Concatenates the streams, and applies a two-layer MLP. The output is (B, T, dim).

    From Ma et al., "End-to-end Audio-visual Speech Recognition with Conformers" (2021). Auto-AVSR
    uses `norm: batch`. The default is a layer norm, because a batch norm's statistics depend on how
    often training examples have audio only, video only or both.
    """

    def __init__(
        self,
        dims: dict[str, int],
        *,
        hidden: PositiveInt = 1024,
        dim: PositiveInt = 256,
        norm: Literal["layer", "batch"] = "layer",
    ) -> None:
        super().__init__()
        self.dim, self.names = dim, list(dims)
        self.expand = nn.Linear(sum(dims.values()), hidden)
        self.norm = nn.LayerNorm(hidden) if norm == "layer" else nn.BatchNorm1d(hidden)
        self.contract = nn.Linear(hidden, dim)

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        packing = Packing(streams[self.names[0]].mask)
        x = packing.pack(torch.cat([streams[name].zeroed() for name in self.names], -1))
        return packing.unpack(self.contract(self.norm(self.expand(x)).relu_()))
