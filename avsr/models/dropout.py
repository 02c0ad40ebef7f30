"""Dropout that is cheap on a CPU."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """On a CPU, where random numbers are dear, each 64-bit draw decides four values."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        draws = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = draws.view(torch.int16)[: x.numel()].view(x.shape)
        kept = draws.ge_(int(self.p * 2**16) - 2**15)
        return x * kept.to(x.dtype).div_(1 - self.p)
