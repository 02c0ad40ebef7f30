"""What the ranks tell each other beside gradients. It goes by Gloo, so none waits for its GPU."""

from functools import cached_property
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

Value = TypeVar("Value")


class Hosts:
    """Every rank must make the same calls in the same order."""

    def __init__(self, count: int) -> None:
        self.count = count

    @cached_property
    def _group(self) -> Any:
        return distributed.new_group(backend="gloo")

    def sum(self, values: Tensor) -> Tensor:
        return self._reduced(values, distributed.ReduceOp.SUM)

    def most(self, value: int) -> int:
        return int(self._reduced(torch.tensor(value), distributed.ReduceOp.MAX))

    def gather(self, value: Value) -> list[Value]:
        values = [value] * self.count
        if self.count > 1:
            distributed.all_gather_object(values, value, self._group)
        return values

    def _reduced(self, values: Tensor, operation: Any) -> Tensor:
        if self.count > 1:
            distributed.all_reduce(values := values.clone(), operation, self._group)
        return values
