"""Dropout that is cheap on a CPU, where drawing the mask can cost more than the layer before it."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16  # of the 16-bit integer that is drawn for each value


class Dropout(nn.Dropout):
    """`nn.Dropout`, except that on a CPU one 64-bit random number decides four values."""

    def forward(self, input: Tensor) -> Tensor:
        dropped = round(self.p * _LEVELS)
        if not (self.training and input.is_cpu and 0 < dropped < _LEVELS):
            return super().forward(input)
        numbers = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = numbers.view(torch.int16)[: input.numel()].view(input.shape)
        return input * (draws >= dropped - _LEVELS // 2).to(input.dtype) * (1 / (1 - self.p))
