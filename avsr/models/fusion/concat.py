"""Fusion by concatenation."""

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


class ProjectedConcat(Fusion):
    """Projects each stream to `width`, concatenates them and applies a layer norm.

    From Shi et al., "Learning Audio-Visual Speech Representation by Masked Multimodal Cluster
    Prediction" (AV-HuBERT, 2022). A missing stream is zero after its projection. The audio and the
    video keep their places in a model that lacks one of them, so the same weights fit that too.
    """

    def __init__(self, dims: dict[str, int], *, width: PositiveInt = 768) -> None:
        super().__init__()
        self.names = sorted({*dims, "audio", "video"})
        self.dim = len(self.names) * width
        self.project = nn.ModuleDict({name: nn.Linear(size, width) for name, size in dims.items()})
        self.norm = nn.LayerNorm(self.dim)

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        projected = {
            name: stream.replace(self.project[name](stream.zeroed())).zeroed()
            for name, stream in streams.items()
        }
        zeros = torch.zeros_like(next(iter(projected.values())))
        return self.norm(torch.cat([projected.get(name, zeros) for name in self.names], -1))


def visual_streams(dims: dict[str, int]) -> list[str]:
    """The names of the streams other than the audio, for a block that needs both kinds."""
    visual = [name for name in dims if name != "audio"]
    if "audio" not in dims or not visual:
        raise ValueError(
            f"it needs audio and video, but the streams are {', '.join(dims)}; "
            "choose another block, such as gated_sum"
        )
    return visual
