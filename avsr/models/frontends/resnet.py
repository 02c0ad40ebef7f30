"""The residual stages that the video and waveform ResNets share."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.models.speed import block

Activation = Literal["relu", "prelu", "silu"]
Pair = tuple[int, int]


def make_activation(kind: Activation, channels: int) -> nn.Module:
    if kind == "prelu":
        return nn.PReLU(channels)
    return nn.ReLU(inplace=True) if kind == "relu" else _SiLU()


class _SiLU(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        # Not in place when gradients are needed, since autograd would then copy the input.
        return F.silu(x, inplace=not x.requires_grad)


class ConvNorm(nn.Sequential):
    """A convolution that divides the size by its stride, then batch normalisation."""

    def __init__(self, inputs: int, outputs: int, kernel: Pair, stride: Pair) -> None:
        super().__init__()
        rows, columns = (
            max(0, size - step + 1) // 2 for size, step in zip(kernel, stride, strict=True)
        )
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, (rows, columns), bias=False)
        self.conv.weight.data = self.conv.weight.data.contiguous(memory_format=torch.channels_last)
        self.norm = nn.BatchNorm2d(outputs)


class _SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, max(1, channels // reduction))
        self.excite = nn.Linear(self.squeeze.out_features, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(self.squeeze(x.mean((2, 3))).relu()).sigmoid()[..., None, None]


class _Block(nn.Module):
    """The basic residual block of He et al. (2016), with optional squeeze-and-excitation."""

    def __init__(
        self,
        inputs: int,
        width: int,
        kernel: Pair,
        stride: Pair,
        activation: Activation,
        squeeze: int | None,
    ) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, width, kernel, stride)
        self.first_activation = make_activation(activation, width)
        self.second = ConvNorm(width, width, kernel, (1, 1))
        self.gate = _SqueezeExcitation(width, squeeze) if squeeze else nn.Identity()
        same = inputs == width and stride == (1, 1)
        self.shortcut = nn.Identity() if same else ConvNorm(inputs, width, (1, 1), stride)
        self.second_activation = make_activation(activation, width)
        # Allow `torch.compile` for video only. The waveform ResNet's kernels have one row.
        self.compilable = kernel[0] > 1

    @block  # a unit of activation checkpointing
    def forward(self, x: Tensor) -> Tensor:
        change = self.gate(self.second(self.first_activation(self.first(x))))
        return self.second_activation(change.add_(self.shortcut(x)))


def check_stages(widths: tuple[int, ...], blocks: tuple[int, ...]) -> None:
    if not widths or len(widths) != len(blocks):
        raise ValueError("widths and blocks must be equally long, and not empty")


def make_stages(
    widths: tuple[int, ...],
    blocks: tuple[int, ...],
    kernel: Pair,
    activation: Activation,
    squeeze: int | None = None,
) -> nn.Sequential:
    """Build ResNet stages for `widths[0]` input channels. All but the first halve the size.

    Stage i has `blocks[i]` blocks of `widths[i]` channels. `squeeze` is the reduction ratio of
    squeeze-and-excitation, or None to leave it out.
    """
    check_stages(widths, blocks)
    stages, inputs = nn.Sequential(), widths[0]
    for width, count in zip(widths, blocks, strict=True):
        stage = nn.Sequential()
        for _ in range(count):
            step = 2 if stages and not stage else 1
            stage.append(_Block(inputs, width, kernel, (step, step), activation, squeeze))
            inputs = width
        stages.append(stage)
    return stages
