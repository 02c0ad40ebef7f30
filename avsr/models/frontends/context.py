"""The last step of the small frontends, which tells each frame of those about it."""

from torch import nn

from avsr.data.batch import Stream


def context_layers(dim: int) -> tuple[nn.Conv1d, nn.LayerNorm]:
    return nn.Conv1d(dim, dim, 5, padding=2), nn.LayerNorm(dim)


def in_context(stream: Stream, convolution: nn.Conv1d, norm: nn.LayerNorm) -> Stream:
    x = stream.zeroed()
    return stream.holding(norm(x + convolution(x.relu().mT).mT))
