"""Fusion by attention between the input streams (video, landmarks, audio).

Each stream is (B, T, dims[name]) for B clips and T frames. Its mask `present` is false where the
input is missing, as when no face is seen. `zeroed()` returns its values with those frames zeroed.
"""

from itertools import permutations

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.parts import Fusion


def attend(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    allowed: Tensor,
    heads: int,
    bias: Tensor | None = None,
    dropout: float = 0,
) -> Tensor:
    """Multi-head attention of Q queries to N keys: (B, Q, dim), or zeros if no key is allowed.

    Keys and values are (B, N, dim), `allowed` is (B, Q or 1, N) and `bias` is (heads, Q, N).
    """
    q, k, v = (each.unflatten(-1, (heads, -1)).transpose(1, 2) for each in (queries, keys, values))
    some = allowed.any(-1, keepdim=True)
    mask = (allowed | ~some)[:, None]  # backends disagree on a fully masked row, so unmask it
    if bias is not None:
        mask = bias.to(q.dtype).where(mask, -torch.inf)
    return F.scaled_dot_product_attention(q, k, v, mask, dropout).transpose(1, 2).flatten(2) * some


class CrossAttention(Fusion):
    """Each stream attends to every other, and a linear layer merges the results with the inputs.

    This tolerates an offset between audio and video. The output is (B, T, dim). By default, `dim`
    is the width of the widest stream.

    Args:
        reach: Each head learns a bias for every offset of up to this many frames. Larger offsets
            share the outermost bias.
        window: How many frames to either side a frame attends to, or None for the whole clip.
    """

    chunk_frames: int | None = 128  # query frames at once, so that the cost is linear in T

    def __init__(
        self,
        dims: dict[str, int],
        *,
        dim: PositiveInt | None = None,
        heads: PositiveInt = 4,
        reach: NonNegativeInt = 8,
        window: NonNegativeInt | None = 8,
    ) -> None:
        super().__init__()
        self.dim = dim = dim or max(dims.values())
        if dim % heads:
            raise ValueError(f"dim ({dim}) must be a multiple of heads ({heads})")
        self.heads, self.reach, self.window = heads, reach, window
        self.pairs = list(permutations(dims, 2))
        self.qkv = nn.ModuleDict(
            {
                name: nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * dim))
                for name, width in dims.items()
            }
        )
        # Initially all heads prefer near frames, the last one only slightly, as in ALiBi.
        slopes = torch.logspace(-3, 0, heads, base=2).flip(0)
        nearness = -torch.arange(-reach, reach + 1).abs() * slopes[:, None]
        # One bias for each pair of streams, head and offset.
        self.biases = nn.Parameter(nearness.flatten().repeat(len(self.pairs)))
        self.merge = nn.Linear(sum(dims.values()) + len(self.pairs) * dim, dim)
        self.norm = nn.LayerNorm(dim)

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        own = {name: streams[name].zeroed() for name in self.qkv}
        qkv = {name: project(own[name]).chunk(3, -1) for name, project in self.qkv.items()}
        biases = self.biases.view(len(self.pairs), self.heads, 2 * self.reach + 1)
        contexts = []
        for (name, other), bias in zip(self.pairs, biases, strict=True):
            (queries, _, _), (_, keys, values) = qkv[name], qkv[other]
            context = self._attend(queries, keys, values, streams[other].present, bias)
            contexts.append(streams[name].replace(context).zeroed())
        return self.norm(self.merge(torch.cat([*own.values(), *contexts], -1)))

    def _attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, present: Tensor, bias: Tensor
    ) -> Tensor:
        frames = queries.shape[1]
        window = frames if self.window is None else self.window
        time, chunks = torch.arange(frames, device=queries.device), []
        for here, near in _chunks(frames, self.chunk_frames, window):
            offsets = time[near] - time[here, None]
            allowed = present[:, None, near] & (offsets.abs() <= window)
            columns = offsets.clamp(-self.reach, self.reach) + self.reach
            by_offset = bias.index_select(1, columns.flatten()).unflatten(1, columns.shape)
            inputs = queries[:, here], keys[:, near], values[:, near]
            chunks.append(attend(*inputs, allowed, self.heads, by_offset))
        return torch.cat(chunks, 1)


def _chunks(frames: int, size: int | None, window: int) -> list[tuple[slice, slice]]:
    """For each chunk, the slice of its queries and the slice of the keys in their window."""
    if size is None:
        return [(slice(None), slice(None))]
    return [
        (slice(start, start + size), slice(max(0, start - window), start + size + window))
        for start in range(0, frames, size)
    ]


class FusionNet(Fusion):
    """FusionNet (Daou et al., 2024): each stream attends with the other stream's keys.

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
