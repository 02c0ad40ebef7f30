"""The gated fusions of Yu et al. (2020), in which a gate scales each channel of the audio.

The gated audio is concatenated with the visual streams (video, landmarks), and projected to
(B, T, dim) for B clips and T frames. `dims` holds each stream's width. In frames where no face is
seen, so that no visual stream is `present`, the gate is 1 and the audio passes unchanged.
"""

from itertools import pairwise

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.fusion.concat import visual_streams
from avsr.models.parts import Fusion


class _Gated(Fusion):
    """The gate is computed by a time-delay network (TDNN) of `layers` layers with a kernel of 3."""

    def __init__(
        self, dims: dict[str, int], uses_audio: bool, hidden: int, layers: int, dim: int | None
    ) -> None:
        super().__init__()
        self.visual = visual_streams(dims)
        self.gate_inputs = list(dims) if uses_audio else self.visual
        sizes = [sum(dims[name] for name in self.gate_inputs)] + [hidden] * layers
        self.tdnn = nn.ModuleList(nn.Conv1d(*pair, 3, padding=1) for pair in pairwise(sizes))
        self.gate = nn.Linear(hidden, dims["audio"])
        self.dim = dim or max(dims.values())
        self.merge = nn.Linear(sum(dims.values()), self.dim)
        self.norm = nn.LayerNorm(self.dim)

    def gates(self, streams: dict[str, Stream]) -> Tensor:
        """The (B, T, audio width) gate values, from 0 (closed) to 1 (open)."""
        real = streams["audio"].mask[:, None]
        x = torch.cat([streams[name].zeroed() for name in self.gate_inputs], -1).mT
        for layer in self.tdnn:
            x = layer(x).relu() * real
        seen = torch.stack([streams[name].present for name in self.visual]).any(0)
        return self.gate(x.mT).sigmoid().where(seen[..., None], 1)

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        audio = streams["audio"].zeroed() * self.gates(streams)
        visual = [streams[name].zeroed() for name in self.visual]
        return self.norm(self.merge(torch.cat([*visual, audio], -1)))


class VisualGated(_Gated):
    """Gated fusion whose gate is computed from the visual streams only."""

    def __init__(
        self,
        dims: dict[str, int],
        *,
        hidden: PositiveInt = 64,
        layers: PositiveInt = 1,
        dim: PositiveInt | None = None,
    ) -> None:
        super().__init__(dims, False, hidden, layers, dim)


class AudioVisualGated(_Gated):
    """Gated fusion whose gate also takes the audio as input, and so can respond to noise."""

    def __init__(
        self,
        dims: dict[str, int],
        *,
        hidden: PositiveInt = 64,
        layers: PositiveInt = 3,
        dim: PositiveInt | None = None,
    ) -> None:
        super().__init__(dims, True, hidden, layers, dim)
