"""Layers that the conformer and the transformer share.

They take (N, dim) tensors: the N frames of a batch, without padding. A `Packing` converts between
these and padded (B, T, dim) tensors of B clips and T frames.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.models.packing import Packing


def layer_norm(dim: int) -> nn.LayerNorm:
    return nn.LayerNorm(dim, eps=1e-12)  # ESPnet's epsilon, which imported checkpoints expect


def sinusoids(positions: Tensor, dim: int) -> Tensor:
    """The (len(positions), dim) sinusoidal positional encoding of Vaswani et al. (2017)."""
    rates = 1e4 ** -(torch.arange(0, dim, 2, device=positions.device) / dim)
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :dim]


class FeedForward(nn.Module):
    """The position-wise feed-forward module, with its layer norm first: (..., dim) to the same."""

    compilable = True  # training may apply `torch.compile` to this module

    def __init__(self, dim: int, hidden: int, dropout: float, gelu: bool = False) -> None:
        super().__init__()
        self.norm, self.gelu = layer_norm(dim), gelu
        self.expand, self.contract = nn.Linear(dim, hidden), nn.Linear(hidden, dim)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = self.expand(self.norm(x))
        return self.contract(self.dropout(F.gelu(x) if self.gelu else x.relu_()))


class MultiHeadProjections(nn.Module):
    """The layers around self-attention: a layer norm and the input and output projections."""

    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        if dim % heads:
            raise ValueError(f"dim ({dim}) must be a multiple of heads ({heads})")
        self.heads = heads
        self.norm = layer_norm(dim)
        self.qkv, self.merge = nn.Linear(dim, 3 * dim), nn.Linear(dim, dim)

    def split(self, x: Tensor, packing: Packing) -> tuple[Tensor, ...]:
        """Queries, keys and values, each (B, heads, T, dim / heads)."""
        qkv = packing.unpack(self.qkv(self.norm(x))).unflatten(-1, (3, self.heads, -1))
        return tuple(each.transpose(1, 2) for each in qkv.unbind(2))

    def join(self, attended: Tensor, packing: Packing) -> Tensor:
        """Concatenate the (B, heads, T, dim / heads) outputs, and project them to (N, dim)."""
        return self.merge(packing.pack(attended.transpose(1, 2).flatten(2)))


class SelfAttention(MultiHeadProjections):
    """Multi-head self-attention within each clip: (N, dim) to the same."""

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        queries, keys, values = self.split(x, packing)
        mask = packing.mask[:, None, None]
        return self.join(F.scaled_dot_product_attention(queries, keys, values, mask), packing)
