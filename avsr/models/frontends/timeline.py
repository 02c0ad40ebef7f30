"""3D convolution and pooling over a batch's frames, packed into one (N, H, W, channels) sequence.

The channels-last layout saves CPU kernels from reordering between layers.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.packing import Packing

# Up to this many rows x channels in a frame, a 2D convolution over stacked frames is faster than a
# 3D one. For such small inputs, torch's 3D convolution takes a much slower routine on a CPU.
_SMALL = 512


class Timeline:
    """Joins a batch of B clips and T frames into one sequence of N frames, to save computation.

    Only the frames that show a face (`stream.present`) are kept. Runs of them are separated by
    `gap` frames of zeros, which act as a convolution's padding. `present` is false in those gaps.
    """

    def __init__(self, stream: Stream, gap: int) -> None:
        self.frames = stream.present.shape[1]
        kept = F.pad(stream.present, (gap, gap)).unfold(1, gap + 1, 1).any(-1)
        kept[-1, self.frames :] = False
        kept[0, :2] = True  # batch norm needs two frames, even if none has a face
        self.packing = Packing(kept)
        self.present = self.packing.pack(F.pad(stream.present, (0, gap)))
        self.clips, self.times = self.packing.clips, self.packing.times.clamp(max=self.frames - 1)

    def pack(self, pictures: Tensor) -> Tensor:
        """(B, T, channels, H, W) to (N, H, W, channels)."""
        return self.zeroed(pictures[self.clips, self.times].movedim(1, -1).contiguous())

    def zeroed(self, x: Tensor) -> Tensor:
        return x * self.present[:, None, None, None]

    def unpack(self, vectors: Tensor) -> Tensor:
        """(N, dim) to (B, T, dim), with zeros in the padding and in frames without a face."""
        return self.packing.unpack(vectors * self.present[:, None])[:, : self.frames]


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    """A 3D convolution that keeps all frames, and divides height and width by `stride`."""
    frames, height, _, channels = x.shape
    margin, rows, columns = (size // 2 for size in weight.shape[2:])
    if not margin or (min(rows, columns) <= 1 and height * channels <= _SMALL):
        # The same sums, as a 2D convolution whose channels are those of several frames.
        if margin:
            padded = F.pad(x, (0, 0, 0, 0, 0, 0, margin, margin))
            x = torch.cat([padded[start : start + frames] for start in range(2 * margin + 1)], -1)
        weight = weight.transpose(1, 2).flatten(1, 2)
        return F.conv2d(x.movedim(-1, 1), weight, bias, stride, (rows, columns)).movedim(1, -1)
    x = F.conv3d(x[None].movedim(-1, 1), weight, bias, (1, stride, stride), (margin, rows, columns))
    return x.movedim(1, -1).squeeze(0)


def max_pool(
    x: Tensor, size: int | tuple[int, int], stride: int | None = None, padding: int = 0
) -> Tensor:
    """Max pooling within each frame."""
    return F.max_pool2d(x.movedim(-1, 1), size, stride, padding).movedim(1, -1)


def pooled_size(picture: tuple[int, int], layers: int) -> tuple[int, int]:
    """Height and width after a stride of 2 and `layers` poolings of 2."""
    height, width = ((side + 1) // 2 >> layers for side in picture)
    if not (height and width):
        least = 2 ** (layers + 1)
        raise ValueError(f"the picture is too small; make video.size [{least}, {least}] or more")
    return height, width


class TimelineNorm(nn.BatchNorm1d):
    """Batch normalisation of (N, H, W, channels) feature maps."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.flatten(0, 2)).view(x.shape)


class ConvNorm3D(nn.Module):
    """A 3D convolution over a `Timeline` whose gap is at least half the kernel, and batch norm."""

    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int, int], stride: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, kernel, bias=False)
        self.norm, self.stride = TimelineNorm(outputs), stride

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        x = timeline.zeroed(x) if self.conv.kernel_size[0] > 1 else x
        return self.norm(convolve(x, self.conv.weight, stride=self.stride))


class Stem(ConvNorm3D):
    """The 3D convolution and pooling that begin a lip-reading ResNet. They quarter the size."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, (5, 7, 7), 2)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        return max_pool(super().forward(x, timeline), 3, 2, 1).relu()
