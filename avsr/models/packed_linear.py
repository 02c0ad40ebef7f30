"""Linear layers that multiply with oneDNN on a CPU, calling it as torch's compiler does.

In float32 torch would take MKL, which has half the speed on AMD's newer CPUs.
"""

import torch
from torch import Tensor, nn

from avsr.models.device import uses_bfloat16
from avsr.models.twins import versions

_FEWEST_ROWS = 4  # with fewer, the product is bound by memory
_USUAL_ROWS = 40  # a hint for the arrangement, which then serves any number
_LARGE_MATRIX = 2**18
_IS_X86 = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
_HAS_BFLOAT16 = uses_bfloat16("auto", torch.device("cpu"))


class OneDNNLinear(nn.Linear):
    """In evaluation without gradients; otherwise it is the plain layer."""

    def forward(self, x: Tensor) -> Tensor:
        if not self._pays(x):
            return super().forward(x)
        x = x.to(self.weight.dtype)
        return torch.ops.mkldnn._linear_pointwise(x, self._matrix(), self.bias, "none", [], "")

    def _matrix(self) -> Tensor:
        return self.weight

    def _pays(self, x: Tensor) -> bool:
        if self.training or torch.is_grad_enabled() or not (_IS_X86 and x.is_cpu):
            return False
        if torch.is_autocast_enabled("cpu"):
            suits = _HAS_BFLOAT16 and self.weight.dtype == torch.bfloat16
        else:
            suits = x.dtype == self.weight.dtype == torch.float32
        large = self.weight.numel() >= _LARGE_MATRIX and x.shape[:-1].numel() >= _FEWEST_ROWS
        return suits and large


class PackedLinear(OneDNNLinear):
    """For a beam search, which multiplies a few rows by the same matrix at each step.

    oneDNN rearranges the matrix for each product. This keeps the result, as a second copy.
    """

    _packed: tuple[object, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            self._packed = None  # a fused optimiser may change the weight unseen
        return super().forward(x)

    def _matrix(self) -> Tensor:
        weight, onednn = self.weight, torch.ops.mkldnn
        if not self._packed or self._packed[0] != versions(weight):
            self._packed = versions(weight), onednn._reorder_linear_weight(weight, _USUAL_ROWS)
        return self._packed[1]
