"""Removes the padding from a batch of frames, so that it stays out of batch-norm statistics."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.jit import is_tracing

_ROUNDED = 32  # frames; a GPU plans its convolutions anew for each size


class Packing:
    """Converts between padded (B, T, ...) tensors and packed (N, ...) frames.

    On a CPU, N is the number of frames that the (B, T) `mask` marks. Counting them on a GPU would
    stall it, so there N is about B T, and the marked frames are repeated to fill it.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask, flat = mask, mask.flatten()
        self.places = (flat.cumsum(0) - 1).clamp(min=0)  # each frame's index in the packed tensor
        if is_tracing():  # an exported graph must fit any size, so it keeps every frame
            self.rows = self.places = torch.arange(flat.shape[0], device=mask.device)
            self.padded = True
        elif allows_dynamic_shapes(mask):
            self.rows = flat.nonzero()[:, 0]
            self.padded = len(self.rows) < len(flat)
        else:
            steps = torch.arange(-(-len(flat) // _ROUNDED) * _ROUNDED, device=mask.device)
            self.rows = (~flat).byte().argsort(stable=True)[steps % flat.sum().clamp(min=1)]
            self.padded = True

    @property
    def clips(self) -> Tensor:
        """(N,): the clip that each packed frame comes from."""
        return self.rows // self.mask.shape[1]

    @property
    def times(self) -> Tensor:
        """(N,): the index of each packed frame within its clip."""
        return self.rows % self.mask.shape[1]

    def pack(self, x: Tensor) -> Tensor:
        x = x.flatten(0, 1)
        return x.index_select(0, self.rows) if self.padded else x

    def unpack(self, x: Tensor) -> Tensor:
        """(N, dim) to (B, T, dim), with zeros in the frames that were left out."""
        if not allows_dynamic_shapes(x):
            x = x.index_select(0, self.places).where(self.mask.reshape(-1, 1), 0)
        elif self.padded:
            x = x.new_zeros(self.mask.numel(), x.shape[1]).index_copy_(0, self.rows, x)
        return x.unflatten(0, self.mask.shape)


def inference_groups(x: Tensor, size: int, training: bool) -> Sequence[Tensor]:
    """`x` in groups of `size` rows, to limit a frontend's memory in evaluation.

    It stays whole in training, for the batch statistics, and in a trace, which must fit any size.
    """
    return [x] if training or is_tracing() else x.split(max(1, size))


def allows_dynamic_shapes(x: Tensor) -> bool:
    """Whether shapes may depend on tensor values: only on a CPU, and not during export."""
    return x.is_cpu and not is_tracing()
