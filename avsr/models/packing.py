"""Removes the padding from a batch of frames, so that it stays out of batch-norm statistics."""

from collections.abc import Sequence

from torch import Tensor


class Packing:
    """Converts between padded (B, T, ...) tensors and the (N, ...) frames that `mask` marks.

    `mask` is (B, T) bool, for B clips and T frames, and has N true entries. Finding N synchronises
    the CPU with the GPU, so layers should share one `Packing`.
    """

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask
        self.rows = mask.flatten().nonzero()[:, 0]  # (N,) indices into the flattened (B, T)

    @property
    def clips(self) -> Tensor:
        """(N,): the clip that each packed frame comes from."""
        return self.rows // self.mask.shape[1]

    @property
    def times(self) -> Tensor:
        """(N,): the index of each packed frame within its clip."""
        return self.rows - self.clips * self.mask.shape[1]

    @property
    def indices(self) -> Tensor:
        """(B, T): each marked frame's index among the N. Others repeat the previous index."""
        return (self.mask.flatten().long().cumsum(0) - 1).clamp(min=0).view_as(self.mask)

    def pack(self, x: Tensor) -> Tensor:
        """(B, T, ...) to (N, ...)."""
        return x.flatten(0, 1).index_select(0, self.rows)

    def unpack(self, x: Tensor, fill: float = 0) -> Tensor:
        """(N, dim) to (B, T, dim), with `fill` in the frames that were left out."""
        padded = x.new_full((self.mask.numel(), x.shape[1]), fill)
        return padded.index_copy_(0, self.rows, x).unflatten(0, self.mask.shape)


def chunks(x: Tensor, size: int | None) -> Sequence[Tensor]:
    """`x` in chunks of `size` rows, or whole if `size` is None."""
    return [x] if size is None else x.split(max(1, size))
