"""The factorised time-delay neural network (TDNN-F) of Kaldi's recipes."""

from collections.abc import Iterator

from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.dropout import Dropout
from avsr.models.packing import Packing
from avsr.models.parts import Encoder, Rate

_BYPASS = 0.66  # the factor on each layer's residual connection


class TDNN(Encoder):
    """Factorised TDNN encoder: (B, T, input_dim) to (B, T, dim), for B clips of T frames.

    From Povey et al., "Semi-Orthogonal Low-Rank Matrix Factorization for Deep Neural Networks"
    (2018), without the semi-orthogonal constraint. Each layer goes through a linear `bottleneck`,
    and sees as many frames to either side as its entry in `dilations`.
    """

    def __init__(
        self,
        input_dim: int,
        *,
        dim: PositiveInt = 1024,
        bottleneck: PositiveInt = 128,
        dilations: tuple[PositiveInt, ...] = (1, 1, 1, 2, 2, 2),
        dropout: Rate = 0.1,
    ) -> None:
        super().__init__()
        if not dilations:
            raise ValueError("dilations is empty; give one for each layer")
        self.dim, self.depth = dim, len(dilations)
        self.project = nn.Linear(input_dim, dim)
        self.layers = nn.ModuleList(_Layer(dim, bottleneck, each, dropout) for each in dilations)

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        packing = Packing(stream.mask)
        x = self.project(stream.zeroed()) * stream.mask[..., None]
        for layer in self.layers:
            x = layer(x, packing)
            yield stream.replace(x)


class _Layer(nn.Module):
    def __init__(self, dim: int, bottleneck: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation = dilation
        self.reduce = nn.Conv1d(dim, bottleneck, 2, dilation=dilation, bias=False)
        self.expand = nn.Conv1d(bottleneck, dim, 2, dilation=dilation)
        self.finish = nn.Sequential(nn.ReLU(), nn.BatchNorm1d(dim), Dropout(dropout))

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        """(B, T, dim) to the same. The padding is zero in both."""
        change = self.expand(self.reduce(F.pad(x.mT, (self.dilation, self.dilation)))).mT
        return _BYPASS * x + packing.unpack(self.finish(packing.pack(change)))
