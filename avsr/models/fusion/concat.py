"""The streams side by side, through a two-layer perceptron (Ma et al., 2021)."""

from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.packing import Packing
from avsr.models.parts import Fusion


class Concat(Fusion):
    """Auto-AVSR has `norm: batch`; a layer norm does not depend on which streams training mixed."""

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
