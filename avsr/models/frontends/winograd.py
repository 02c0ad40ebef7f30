"""A 3x3 convolution with a half to a fifth of the multiplications.

Each tile of a map and each kernel is read as a polynomial and evaluated at a few points, where
their convolution is a plain product (Toom-Cook; Lavin and Gray, 2016). Along one axis each step is
a small matrix. They are applied to one row of points at a time, which stays in the cache.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)  # and infinity; with more, float32 would lose too much
_TILE = len(_POINTS) - 1  # outputs along one side
_WIDE = 128  # with fewer channels, only a map of one tile at stride 1 repays the transforms
_FEWEST_FRAMES = 32  # below this, evaluating the kernels for one use costs more than it saves
_FEWEST_FRAMES_IF_KEPT = 12
_CACHED = 2**20  # values of a map that one thread works through at once


class _Axis(NamedTuple):
    of_map: Tensor  # (points x tiles, inputs)
    of_kernel: Tensor  # (points, 3)
    back: Tensor  # (outputs, points x tiles)


class WinogradConv2d(nn.Conv2d):
    """Takes the short way where it is faster and as exact: on a CPU, in float32.

    Evaluation with gradients keeps the plain convolution, whose cost is the one to report.
    """

    # Evaluated kernels, by the size of the map. Set it to {} only if the weight will never change.
    kept: dict[torch.Size, Tensor] | None = None

    def forward(self, x: Tensor) -> Tensor:
        if not self._pays(x):
            return super().forward(x)
        size = x.shape[2:]
        down, across = (_axis(side, self.stride[0]) for side in size)
        if self.kept is not None and size not in self.kept:
            self.kept[size] = _kernels(self.weight, down, across).contiguous()
        kernels = self.kept[size] if self.kept else _kernels(self.weight, down, across)
        return _Winograd.apply(x, kernels, self.bias, down, across)

    def _pays(self, x: Tensor) -> bool:
        wide = self.in_channels >= _WIDE
        longest = {(1, 1): 2 * _TILE, (2, 2): _TILE} if wide else {(1, 1): _TILE}  # by stride
        return (
            (x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_compiling())
            and (self.kernel_size, self.padding) == ((3, 3), (1, 1))
            and max(x.shape[2:]) <= longest.get((self.stride[0], self.stride[1]), 0)
            and len(x) >= (_FEWEST_FRAMES if self.kept is None else _FEWEST_FRAMES_IF_KEPT)
            and (self.training or not torch.is_grad_enabled())
            and not torch.is_autocast_enabled("cpu")
        )


def _kernels(weight: Tensor, down: _Axis, across: _Axis) -> Tensor:
    """(points down, points across, inputs, outputs)."""
    both = torch.kron(down.of_kernel, across.of_kernel).expand(len(weight), -1, -1)
    kernels = both.bmm(weight.permute(0, 2, 3, 1).flatten(1, 2))
    return kernels.permute(1, 2, 0).unflatten(0, (len(down.of_kernel), -1))


class _Winograd(torch.autograd.Function):
    """Autograd would keep the evaluated maps, which are larger than the maps and cheap to redo."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kernels: Tensor, bias: Tensor | None, down: _Axis, across: _Axis
    ) -> Tensor:
        ctx.save_for_backward(x, kernels)
        ctx.axes = down, across
        _, points, inputs, outputs = kernels.shape
        y = x.new_empty(len(x), len(down.back), len(across.back), outputs).permute(0, 3, 1, 2)
        for part, result in _chunks(kernels, x, y):
            rows = _down(down.of_map, part)
            sums = x.new_empty(len(rows), len(across.back), len(part) * outputs)
            for row, kernel, into in zip(rows, _by_row(kernels, down), sums, strict=True):
                products = (across.of_map @ row).view(points, -1, inputs).bmm(kernel)
                torch.mm(across.back, products.view(-1, into.shape[1]), out=into)
            if bias is None:
                result.copy_(_up(down.back, sums, outputs))
            else:
                torch.add(_up(down.back, sums, outputs), bias[:, None, None], out=result)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, kernels), (down, across) = ctx.saved_tensors, ctx.axes
        _, points, inputs, outputs = kernels.shape
        dx, dkernels = torch.empty_like(x), x.new_zeros(kernels.mT.shape)
        for part, dpart, dresult in _chunks(kernels, x, dx, dy):
            rows, dsums = _down(down.of_map, part), _down(down.back.T, dresult)
            pairs = zip(_by_row(kernels, down), _by_row(dkernels, down), strict=True)
            for row, dsum, (kernel, dkernel) in zip(rows, dsums, pairs, strict=True):
                dproducts = (across.back.T @ dsum).view(points, -1, outputs)
                dkernel.baddbmm_(dproducts.mT, (across.of_map @ row).view(points, -1, inputs))
                dmaps = dproducts.bmm(kernel.mT).view(-1, row.shape[1])
                torch.mm(across.of_map.T, dmaps, out=row)  # the row makes way for its gradient
            dpart.copy_(_up(down.of_map.T, rows, inputs))
        dbias = dy.sum((0, 2, 3)) if ctx.needs_input_grad[2] else None
        return dx, dkernels.mT, dbias, None, None


def _chunks(kernels: Tensor, x: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Few frames at once, unless reading the kernels again would cost more than that saves."""
    count = -(-x.numel() // max(_CACHED * torch.get_num_threads(), kernels.numel() // 2))
    return zip(*(each.chunk(count) for each in (x, *others)), strict=True)


def _down(matrix: Tensor, x: Tensor) -> Tensor:
    """The matrix applied down (N, C, H, W) maps: (its rows, W, N x C)."""
    rows = matrix @ x.permute(2, 3, 0, 1).reshape(x.shape[2], -1)
    return rows.view(len(matrix), x.shape[3], -1)


def _up(matrix: Tensor, rows: Tensor, channels: int) -> Tensor:
    """The way back from `_down`."""
    x = matrix @ rows.flatten(1)
    return x.view(len(matrix), rows.shape[1], -1, channels).permute(2, 3, 0, 1)


def _by_row(kernels: Tensor, down: _Axis) -> list[Tensor]:
    return [point for point in kernels for _ in range(len(down.of_map) // len(kernels))]


@cache
def _axis(size: int, stride: int) -> _Axis:
    padded = np.eye(size + 2 * _TILE, size, -1)  # each place's input; the first is the padding
    outputs = -(-size // stride)
    if stride == 1:
        tiles = -(-size // _TILE)
        tile = -(-size // tiles)
        of_tile, of_kernel, back = _toom_cook(tile, 3)
        windows = [padded[start : start + tile + 2] for start in range(0, tiles * tile, tile)]
        of_map = np.stack([of_tile @ window for window in windows], 1).reshape(-1, size)
        back = np.einsum("op,st->sopt", back, np.eye(tiles)).reshape(tiles * tile, -1)[:outputs]
    else:
        # The outer taps are a kernel of two over every other place; the middle one takes the rest.
        of_tile, outer, back = _toom_cook(outputs, 2)
        of_map = np.vstack([of_tile @ padded[::2][: outputs + 1], padded[1::2][:outputs]])
        of_kernel = np.vstack([outer @ np.eye(3)[::2], np.eye(3)[[1] * outputs]])
        back = np.hstack([back, np.eye(outputs)])
    with torch.inference_mode(False):  # a later training may use these too
        matrices = (np.ascontiguousarray(each, np.float32) for each in (of_map, of_kernel, back))
        return _Axis(*map(torch.from_numpy, matrices))


def _toom_cook(outputs: int, taps: int) -> tuple[np.ndarray, ...]:
    """Matrices for a window, for a kernel, and from their products to the window's outputs."""
    points = outputs + taps - 1

    def evaluation(terms: int) -> np.ndarray:
        finite = np.vander(_POINTS[: points - 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    # Sliding a kernel along a window is the transpose of multiplying two polynomials.
    return np.linalg.inv(evaluation(points)).T, evaluation(taps), evaluation(outputs).T
