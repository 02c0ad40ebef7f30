"""A linear layer for a beam search, which multiplies the same few rows at every step."""

import torch
from torch import Tensor, nn

_ROWS = range(8, 257)  # with fewer the product is bound by memory, and with more packing is cheap
_LARGE_MATRIX = 2**18
_HAS_PACKING = hasattr(torch.ops.mkl, "_mkl_linear")  # x86 builds; torch's compiler uses it too


class PackedLinear(nn.Linear):
    """MKL rearranges a matrix for each product. This keeps the result while the shape repeats."""

    _last: tuple[int, ...] | None = None
    _packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        rows, weight = x.shape[:-1].numel(), self.weight
        plain = self.training or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")
        fits = x.is_cpu and x.dtype == torch.float32 and weight.numel() >= _LARGE_MATRIX
        if self.training:
            self._last = None  # a fused optimiser may change the weight unseen
        if plain or not (_HAS_PACKING and fits and rows in _ROWS):
            return super().forward(x)
        if self._last != (now := (rows, weight.data_ptr(), weight._version)):
            self._last, self._packed = now, None
            return super().forward(x)
        if self._packed is None:
            self._packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
        return torch.ops.mkl._mkl_linear(x, self._packed, weight, self.bias, rows)
