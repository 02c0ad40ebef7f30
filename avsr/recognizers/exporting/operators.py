"""Operators that torch's ONNX tracer lacks or mistranslates, in terms of those that it has."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class PlainOperators(TorchFunctionMode):
    """A context that replaces those operators while a model is traced."""

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        if func in _WITH_FIXED_SIZES:  # a trace holds any size as a tensor
            args = tuple(tuple(map(int, x)) if isinstance(x, tuple) else x for x in args)
        return _PLAIN.get(func, func)(*args, **kwargs or {})


def _diff(x: Tensor, *, dim: int) -> Tensor:
    before = (slice(None),) * (dim % x.ndim)
    return x[*before, 1:] - x[*before, :-1]


def _take_along_dim(x: Tensor, places: Tensor, dim: int) -> Tensor:
    sizes = [-1 if axis == dim % x.ndim else size for axis, size in enumerate(x.shape)]
    return x.gather(dim, places.expand(sizes))


def _unflatten(x: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    dim %= x.ndim
    return x.reshape(*x.shape[:dim], *sizes, *x.shape[dim + 1 :])


def _unfold(x: Tensor, dim: int, size: int, step: int) -> Tensor:
    places = torch.arange(0, x.shape[dim] - size + 1, step)[:, None] + torch.arange(size)
    windows = _unflatten(x.index_select(dim, places.flatten()), dim, places.shape)
    return windows.movedim(dim % x.ndim + 1, x.ndim)


def _repeat_interleave(x: Tensor, times: int, dim: int) -> Tensor:
    return x.index_select(dim, torch.arange(x.shape[dim] * times) // times)


def _any(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """The tracer would round the values to whole numbers."""
    return (x if x.dtype == torch.bool else x != 0).any(*args, **kwargs)


_WITH_FIXED_SIZES = {F.conv2d, F.conv3d, F.layer_norm}
_PLAIN: dict[Callable, Callable] = {
    Tensor.mT.__get__: lambda x: x.transpose(-1, -2),  # type: ignore[attr-defined]
    Tensor.__and__: lambda x, other: x & torch.as_tensor(other),
    Tensor.any: _any,
    Tensor.diff: _diff,
    Tensor.movedim: lambda x, source, target: x.movedim(source % x.ndim, target % x.ndim),
    Tensor.mul: lambda x, other: x * (int(other) if isinstance(other, bool) else other),
    Tensor.repeat_interleave: _repeat_interleave,
    Tensor.take_along_dim: _take_along_dim,
    Tensor.unflatten: _unflatten,
    Tensor.unfold: _unfold,
}
