"""LipNet's spatiotemporal convolutions (Assael et al., 2016)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from avsr.data.batch import Stream
from avsr.models.frontends.timeline import convolve, max_pool, pooled_size
from avsr.models.parts import Frontend, Rate


class STCNN(Frontend):
    """LipNet's video frontend: (B, T, C, H, W) to (B, T, dim).

    From Assael et al., "LipNet: End-to-End Sentence-level Lipreading" (2016). The input is B clips
    of T mouth crops, and `shape` is (C, H, W). Each layer is a 3D convolution over three frames,
    ReLU, channel dropout and max pooling. `channels` and `kernels` have one entry per layer.

    Clips are processed one at a time, so that their dropped channels and their padding need not be
    computed. At a dropout rate of 0.5, that saves three quarters of a layer's work.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        channels: tuple[PositiveInt, ...] = (32, 64, 96),
        kernels: tuple[PositiveInt, ...] = (5, 5, 3),
        dropout: Rate = 0.5,
    ) -> None:
        super().__init__()
        if not channels or len(channels) != len(kernels) or not all(side % 2 for side in kernels):
            raise ValueError("give one odd size in kernels for each entry of channels")
        height, width = pooled_size(shape[1:], len(channels))
        self.dim, self.width, self.dropout = height * width * channels[-1], channels[-1], dropout
        self.context_frames = len(channels)
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for inputs, outputs, side in zip((shape[0], *channels), channels, kernels, strict=False):
            weight = torch.empty(outputs, inputs, 3, side, side)
            self.weights.append(nn.init.kaiming_uniform_(weight, nonlinearity="relu"))
            self.biases.append(torch.zeros(outputs))

    def forward(self, stream: Stream) -> Stream:
        clips = zip(stream.x, stream.present, stream.lengths.tolist(), strict=True)
        vectors = [self.encode_clip(x[:length], present[:length]) for x, present, length in clips]
        x = pad_sequence(vectors, batch_first=True)
        return stream.replace(nn.functional.pad(x, (0, 0, 0, stream.x.shape[1] - x.shape[1])))

    def encode_clip(self, pictures: Tensor, present: Tensor) -> Tensor:
        """(T, C, H, W) to (T, dim). `present` is (T,), and false in the frames without a face."""
        present = present[:, None, None, None]
        x, kept = (pictures * present).movedim(1, -1).contiguous(), None
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            channels = len(weight)
            if self.training and self.dropout:  # compute only the channels that dropout keeps
                weight = weight if kept is None else weight.index_select(1, kept)
                count = max(1, round(channels * (1 - self.dropout)))
                kept = torch.randperm(channels, device=x.device)[:count]
                weight, bias = weight.index_select(0, kept), bias[kept]
            # Pooling first gives the same result from a quarter of the values.
            x = max_pool(convolve(x, weight, bias, 1 if layer else 2), 2).relu()
            x = x * (present * (channels / len(weight)))
        if kept is not None:
            x = x.new_zeros(*x.shape[:3], self.width).index_copy_(3, kept, x)
        return x.flatten(1)
