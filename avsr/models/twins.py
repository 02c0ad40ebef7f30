"""Copies of a network for evaluation, which share the weights that they do not change."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor, nn

SomeModule = TypeVar("SomeModule", bound=nn.Module)


def twin(module: SomeModule, /, **changed: nn.Module | Tensor) -> SomeModule:
    """The module with other children or parameters under these names. It is itself untouched."""
    other = copy.copy(module)
    # Torch has no shallow copy: `copy` leaves both modules with the same two dicts.
    other._modules, other._parameters = dict(module._modules), dict(module._parameters)
    for name, value in changed.items():
        setattr(other, name, nn.Parameter(value, False) if isinstance(value, Tensor) else value)
    return other


def with_children(module: SomeModule, change: Callable[[Any], Any]) -> SomeModule:
    return twin(module, **{name: change(child) for name, child in module.named_children()})


def versions(*weights: Tensor) -> list[tuple[int, int]]:
    """Changes with the weights, unless a fused optimiser writes them."""
    return [(each.data_ptr(), 0 if each.is_inference() else each._version) for each in weights]
