"""FusionNet (Daou et al., 2024): each stream has an attention module, and they exchange keys."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.fusion.attention import attend
from avsr.models.parts import Fusion


class FusionNet(Fusion):
    """Each stream uses its own queries and values with the other stream's keys.

    The results are concatenated to (B, T, sum of the widths). Where the other stream is absent, a
    stream uses its own keys; with several others, it uses their mean.

    Args:
        residual: Add each stream's input to its output. The paper does not, but CTC needs each
            output frame to describe its own input frame.
    """

    def __init__(
        self, dims: dict[str, int], *, heads: PositiveInt = 8, residual: bool = True
    ) -> None:
        super().__init__()
        inner = max(dims.values())
        if inner % heads:
            raise ValueError(f"the widest stream ({inner}) must be a multiple of heads ({heads})")
        self.dim, self.heads, self.residual = sum(dims.values()), heads, residual
        self.qkv = nn.ModuleDict({name: nn.Linear(dim, 3 * inner) for name, dim in dims.items()})
        self.out = nn.ModuleDict({name: nn.Linear(inner, dim) for name, dim in dims.items()})

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        own = {name: streams[name].zeroed() for name in self.qkv}
        qkv = {name: project(own[name]).chunk(3, -1) for name, project in self.qkv.items()}
        offered = {name: streams[name].replace(keys) for name, (_, keys, _) in qkv.items()}
        outputs = []
        for name, (queries, keys, values) in qkv.items():
            stream = streams[name]
            keys = _mean([each for other, each in offered.items() if other != name], keys)
            x = self.out[name](attend(queries, keys, values, stream.present[:, None], self.heads))
            outputs.append(stream.replace(x + own[name] if self.residual else x).zeroed())
        return torch.cat(outputs, -1)


def _mean(streams: list[Stream], otherwise: Tensor) -> Tensor:
    """The mean of the streams that are present at each frame, or `otherwise` where none is."""
    count = sum((each.present[..., None] for each in streams), torch.zeros_like(otherwise[..., :1]))
    return (sum(each.zeroed() for each in streams) / count.clamp(min=1)).where(count > 0, otherwise)
