"""A 1D ResNet over the raw waveform (Petridis et al., 2018)."""

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import Activation, ConvNorm, make_activation, make_stages
from avsr.models.packing import Packing
from avsr.models.parts import Frontend

_CHUNK = 128  # video frames that are computed at once in evaluation, to limit memory


class ResNet1D(Frontend):
    """1D ResNet-18 audio frontend: (B, T, 640) samples to (B, T, widths[-1]).

    From Petridis et al., "End-to-end Audiovisual Speech Recognition" (2018). The input is B
    clips of T video frames, each of 640 samples. The outputs within each frame are averaged.

    Args:
        widths: The number of channels in each stage.
        blocks: The number of residual blocks in each stage.
        kernel: The size of the first convolution, in samples.
        stride: Its stride, in samples.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (2, 2, 2, 2),
        kernel: PositiveInt = 80,
        stride: PositiveInt = 4,
        activation: Activation = "silu",
    ) -> None:
        super().__init__()
        if len(shape) != 1:
            raise ValueError("it reads samples; set audio.kind to waveform")
        self.stages = make_stages(widths, blocks, (1, 3), activation)
        if shape[0] % (stride << (len(widths) - 1)):
            raise ValueError(f"stride, doubled at each later stage, must divide {shape[0]} samples")
        self.dim = widths[-1]
        # The waveform is an image of one row, because Conv1d has no channels-last memory format.
        self.stem = ConvNorm(1, widths[0], (1, kernel), (1, stride))
        self.stem_activation = make_activation(activation, widths[0])
        receptive_field = kernel + sum(
            (2 * count * stride) << stage for stage, count in enumerate(blocks)
        )
        self.margin = -(-receptive_field // shape[0])  # frames of context on either side

    def forward(self, stream: Stream) -> Stream:
        samples = stream.zeroed()
        if self.training:
            # Concatenate the clips with silence between them, to keep padding out of batch norm.
            real = F.pad(stream.mask, (0, self.margin))
            packing = Packing(real | real.roll(self.margin, 1))
            vectors = self._vectors(packing.pack(F.pad(samples, (0, 0, 0, self.margin))))
            x = packing.unpack(vectors)[:, : samples.shape[1]].to(samples.dtype)
        else:
            x = samples.new_zeros(*samples.shape[:2], self.dim)
            for row, length in enumerate(stream.lengths.tolist()):
                for start in range(0, length, _CHUNK):
                    end, first = min(start + _CHUNK, length), max(0, start - self.margin)
                    vectors = self._vectors(samples[row, first : min(end + self.margin, length)])
                    x[row, start:end] = vectors[start - first : end - first]
        return stream.replace(stream.replace(x).zeroed())

    def _vectors(self, samples: Tensor) -> Tensor:
        """(T, dim) from the (T, 640) samples of one stretch of sound."""
        x = self.stem(samples.view(1, 1, 1, -1)).contiguous(memory_format=torch.channels_last)
        steps = self.stages(self.stem_activation(x))[0, :, 0].T
        return steps.unflatten(0, (len(samples), -1)).mean(1)
