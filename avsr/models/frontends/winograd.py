"""A 3x3 convolution of small maps, with a third or less of the multiplications.

Each map and each kernel is read as a polynomial and evaluated at a few points, where their
convolution is a plain product (Toom-Cook; Lavin and Gray, 2016). A whole map is one tile, so each
step is one matrix product, and autograd gives a backward pass that saves as much.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # and infinity; with more, float32 would lose too much
_LONGEST_SIDE = len(_POINTS) - 1
_FEWEST_FRAMES = 32  # below this, evaluating the kernels costs more than it saves


class WinogradConv2d(nn.Conv2d):
    """Takes the short way where it is faster and as exact: on a CPU, in float32.

    Evaluation with gradients keeps the plain convolution, whose cost is the one to report.
    """

    def forward(self, x: Tensor) -> Tensor:
        if (
            (self.kernel_size, self.stride, self.padding) == ((3, 3), (1, 1), (1, 1))
            and max(x.shape[2:]) <= _LONGEST_SIDE
            and len(x) >= _FEWEST_FRAMES
            and (self.training or not torch.is_grad_enabled())
            and x.is_cpu
            and not torch.is_autocast_enabled("cpu")
        ):
            return winograd(x, self.weight, self.bias)
        return super().forward(x)


def winograd(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    frames, inputs, height, width = x.shape
    of_map, of_kernel, back = (x.new_tensor(each) for each in _transforms(height, width))
    maps = of_map @ x.permute(2, 3, 0, 1).reshape(height * width, -1)
    kernels = of_kernel @ weight.permute(2, 3, 0, 1).reshape(9, -1)
    products = maps.view(-1, frames, inputs) @ kernels.view(len(maps), -1, inputs).mT
    y = (back @ products.flatten(1)).view(height, width, frames, -1).permute(2, 3, 0, 1)
    y = y.contiguous(memory_format=torch.channels_last)
    return y if bias is None else y.add_(bias[:, None, None])


@cache
def _transforms(height: int, width: int) -> list[np.ndarray]:
    """Matrices that evaluate a map, evaluate a kernel, and interpolate the result."""
    return [np.kron(*pair) for pair in zip(_along(height), _along(width), strict=True)]


def _along(size: int) -> list[np.ndarray]:
    def evaluation(terms: int) -> np.ndarray:
        finite = np.vander(_POINTS[: size + 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    # A network's convolution does not mirror its kernel, and drops the two outermost results.
    return [evaluation(size), evaluation(3)[:, ::-1], np.linalg.inv(evaluation(size + 2))[1:-1]]
