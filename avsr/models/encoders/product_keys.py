"""A product-key memory layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.models.device import full_precision

_HEADS = 4
_NEIGHBOURS = 16  # the values that each head reads


class ProductKeyMemory(nn.Module):
    """A large table of values, of which each frame reads a few: (N, dim) to the same.

    From Lample et al., "Large Memory Layers with Product Keys" (2019). Each of the `keys` squared
    values has a key made of two halves, so the best are found by two searches among `keys` halves.
    """

    def __init__(self, dim: int, keys: int) -> None:
        super().__init__()
        half = max(1, dim // _HEADS)
        self.query = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, _HEADS * 2 * half))
        self.keys = nn.Parameter(torch.randn(_HEADS, 2, keys, half) / half**0.5)
        self.embedding = nn.Embedding(keys**2, dim)
        nn.init.normal_(self.embedding.weight, std=dim**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        keys = self.keys.shape[2]
        count, queries = min(_NEIGHBOURS, keys), self.query(x).unflatten(1, (_HEADS, 2, -1))
        halves = full_precision(torch.einsum("nhsd,hskd->nhsk", queries, self.keys))
        scores, rows = halves.topk(count)
        scores, best = (scores[:, :, 0, :, None] + scores[:, :, 1, None]).flatten(2).topk(count)
        rows = (keys * rows[:, :, 0, :, None] + rows[:, :, 1, None]).flatten(2).gather(2, best)
        return (F.softmax(scores, 2).flatten(1)[:, None] @ self.embedding(rows.flatten(1)))[:, 0]
