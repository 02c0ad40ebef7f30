"""A linear layer for a beam search, which multiplies a few rows by the same matrix at each step."""

import torch
from torch import Tensor, nn

from avsr.models.device import uses_bfloat16
from avsr.models.twins import versions

_FEWEST_ROWS = 4  # with fewer, the product is bound by memory
_USUAL_ROWS = 40  # a hint for the arrangement, which then serves any number
_LARGE_MATRIX = 2**18
_IS_X86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
_HAS_BFLOAT16 = uses_bfloat16("auto", torch.device("cpu"))


class PackedLinear(nn.Linear):
    """A CPU's matrix library rearranges the matrix for each product. This keeps the result.

    It calls oneDNN as torch's compiler does. MKL can do the same, but only on Intel's CPUs and
    only in float32.
    """

    _packed: tuple[object, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self._packed = None  # a fused optimiser may change the weight unseen
        if not self._pays(x):
            return super().forward(x)
        weight, onednn = self.weight, torch.ops.mkldnn
        if not self._packed or self._packed[0] != versions(weight):
            self._packed = versions(weight), onednn._reorder_linear_weight(weight, _USUAL_ROWS)
        return onednn._linear_pointwise(
            x.to(weight.dtype), self._packed[1], self.bias, "none", [], ""
        )

    def _pays(self, x: Tensor) -> bool:
        if self.training or torch.is_grad_enabled() or not (_IS_X86 and x.is_cpu):
            return False
        if torch.is_autocast_enabled("cpu"):
            suits = _HAS_BFLOAT16 and self.weight.dtype == torch.bfloat16
        else:
            suits = x.dtype == self.weight.dtype == torch.float32
        large = self.weight.numel() >= _LARGE_MATRIX and x.shape[:-1].numel() >= _FEWEST_ROWS
        return suits and large
