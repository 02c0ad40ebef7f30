"""A 3D convolution, then a 2D ResNet on each frame (Stafylakis and Tzimiropoulos, 2017)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import Activation, ConvNorm, make_activation, make_stages
from avsr.models.frontends.resnet_weights import load_imagenet_weights
from avsr.models.packing import Packing, chunks
from avsr.models.parts import Frontend
from avsr.models.speed import block

# In evaluation, the most values of the stem's output that are computed at once. A CPU is fastest
# when they fit in its cache, and a GPU when there are many more.
_CPU_VALUES, _GPU_FACTOR = 2**22, 64


class ResNet3D(Frontend):
    """3D-stem ResNet video frontend: (B, T, C, H, W) to (B, T, widths[-1]).

    From Stafylakis and Tzimiropoulos, "Combining Residual Networks with LSTMs for Lipreading"
    (2017). The input is B clips of T mouth crops, and `shape` is (C, H, W). The stem is the 3D
    convolution, with its activation and pooling.

    Args:
        widths: The number of channels in each stage.
        blocks: The number of residual blocks in each stage. The default gives ResNet-18, and
            [3, 4, 6, 3] gives ResNet-34.
        kernel: The frames, height and width of the stem's convolution.
        pool: The size of the max pooling that halves the stem's output, or 1 for none.
        squeeze: The reduction ratio of squeeze-and-excitation, or None to leave it out.
        pretrained: ImageNet weights, as a safetensors file or a Hugging Face repository.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (2, 2, 2, 2),
        kernel: tuple[PositiveInt, PositiveInt, PositiveInt] = (5, 7, 7),
        stride: PositiveInt = 2,
        pool: PositiveInt = 3,
        activation: Activation = "silu",
        squeeze: PositiveInt | None = None,
        pretrained: str | None = None,
    ) -> None:
        super().__init__()
        if not all(size % 2 for size in kernel):
            raise ValueError("the kernel's sizes must be odd")
        self.stages = make_stages(widths, blocks, (3, 3), activation, squeeze)
        self.dim, self.span, self.pretrained = widths[-1], kernel[0], pretrained
        # For speed, the 3D convolution runs as a 2D one over `span` frames stacked as channels.
        self.stem = ConvNorm(self.span * shape[0], widths[0], kernel[1:], (stride, stride))
        values = widths[0] * -(-shape[1] // stride) * -(-shape[2] // stride)  # in one frame
        self.chunk_frames = max(1, _CPU_VALUES // values)
        self.stem_activation = make_activation(activation, widths[0])
        self.pool: nn.Module = nn.Identity()
        if pool > 1:
            self.pool = nn.MaxPool2d(pool, 2, (pool - 1) // 2, ceil_mode=pool % 2 == 0)

    def load_pretrained(self) -> None:
        """Start the stages from ImageNet weights, if the config names any."""
        if self.pretrained:
            load_imagenet_weights(self.stages, self.pretrained)

    def forward(self, stream: Stream) -> Stream:
        frames, margin = stream.present.shape[1], self.span // 2
        pictures = F.pad(stream.zeroed(), (0, 0, 0, 0, 0, 0, margin, margin))
        # Keep only the N frames that show a face. Others would cost time and skew batch norm.
        packing = Packing(stream.present)
        starts = packing.clips * (frames + 2 * margin) + packing.times
        windows = starts[:, None] + torch.arange(self.span, device=starts.device)
        pictures = pictures.flatten(0, 1)
        size = None
        if self.chunk_frames and not self.training:
            size = self.chunk_frames * (1 if windows.is_cpu else _GPU_FACTOR)
        maps = (self.stages(self._stem(pictures, chunk)) for chunk in chunks(windows, size))
        # Averaged with the channels last, so that the gradient stays in that memory format.
        vectors = torch.cat([each.movedim(1, -1).mean((1, 2)) for each in maps])
        return stream.replace(packing.unpack(vectors))

    @block  # a unit of activation checkpointing
    def _stem(self, pictures: Tensor, windows: Tensor) -> Tensor:
        """The stem's feature maps for N frames, each given as `span` row indices of `pictures`."""
        stacked = pictures.index_select(0, windows.flatten()).unflatten(0, windows.shape)
        x = self.stem(stacked.flatten(1, 2).contiguous(memory_format=torch.channels_last))
        if isinstance(self.stem_activation, nn.ReLU):
            return self.pool(x).relu()  # the same result from a quarter of the values
        return self.pool(self.stem_activation(x))
