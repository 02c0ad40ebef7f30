"""The last layer of the small frontends: a residual temporal convolution and a layer norm."""

from torch import nn

from avsr.data.batch import Stream


def context_layers(dim: int) -> tuple[nn.Conv1d, nn.LayerNorm]:
    return nn.Conv1d(dim, dim, 5, padding=2), nn.LayerNorm(dim)


def add_context(stream: Stream, convolution: nn.Conv1d, norm: nn.LayerNorm) -> Stream:
    """Mix each of the (B, T, dim) frames with its neighbours, using `context_layers`."""
    x = stream.zeroed()
    return stream.replace(norm(x + convolution(x.relu().mT).mT))
