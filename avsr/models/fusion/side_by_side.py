"""Concatenation of the audio and visual features (streams), which a decoder can split again."""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.parts import Fusion


class SideBySide(Fusion):
    """Concatenates the streams to (B, T, streams * (width + 1)), with no parameters.

    B is clips and T is frames. Each stream is zero-padded to the largest width, and followed by one
    channel for its `present` mask, which is 0 in the frames where that input is missing.
    """

    def __init__(self, dims: dict[str, int]) -> None:
        super().__init__()
        self.names, self.width = list(dims), max(dims.values())
        self.dim = len(dims) * (self.width + 1)

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        channels = []
        for name in self.names:
            x, present = streams[name].zeroed(), streams[name].present
            channels += [F.pad(x, (0, self.width - x.shape[-1])), present[..., None].to(x.dtype)]
        return torch.cat(channels, -1)


def count_streams(dim: int, width: int) -> int:
    """How many streams of `width` make up `dim` channels. An unfused stream has no mask channel."""
    if dim == width:
        return 1
    if dim % (width + 1) or dim == width + 1:
        raise ValueError(
            f"its input of {dim} channels is not streams of width {width} side by side; "
            "set width to that of the widest stream, the fusion to side_by_side and no encoder"
        )
    return dim // (width + 1)


def split_streams(stream: Stream, width: int) -> list[Stream]:
    """Undo `SideBySide`: return each stream with its own `present` mask."""
    if stream.x.shape[-1] == width:
        return [stream]
    parts = stream.x.split(width + 1, -1)
    return [Stream(x[..., :-1], stream.lengths, x[..., -1] > 0) for x in parts]
