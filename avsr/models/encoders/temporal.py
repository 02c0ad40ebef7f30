"""The residual block that MS-TCN and DC-TCN share. Its layers take packed (N, dim) frames."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import Activation, make_activation
from avsr.models.packing import Packing
from avsr.models.speed import block


class PackedFrames(Packing):
    """A `Packing` that can also gather each frame's neighbours and each clip's mean."""

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream.mask)
        self.lengths = stream.lengths

    def windows(self, x: Tensor, kernel: int, dilation: int) -> Tensor:
        """(N, kernel, dim): the window around each frame, with zeros beyond its clip's ends."""
        offsets = (torch.arange(kernel, device=x.device) - kernel // 2) * dilation
        times = self.times[:, None] + offsets
        inside = (times >= 0) & (times < self.lengths[self.clips, None])
        rows = (torch.arange(x.shape[0], device=x.device)[:, None] + offsets).where(
            inside, x.shape[0]
        )
        return F.pad(x, (0, 0, 0, 1)).index_select(0, rows.flatten()).unflatten(0, rows.shape)

    def means(self, x: Tensor) -> Tensor:
        """(B, dim): the mean of each clip's frames."""
        return self.unpack(x).sum(1) / self.lengths[:, None].clamp(min=1)


class _Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.conv = nn.Linear(kernel * inputs, outputs)

    def forward(self, windows: Tensor) -> Tensor:
        return self.conv(windows.flatten(1))


class _Separable(nn.Module):
    """A depthwise convolution over time, followed by a pointwise one."""

    def __init__(self, inputs: int, outputs: int, kernel: int, activation: Activation) -> None:
        super().__init__()
        self.taps = nn.Parameter(torch.empty(kernel, inputs))
        nn.init.uniform_(self.taps, -(kernel**-0.5), kernel**-0.5)
        self.norm, self.activation = nn.BatchNorm1d(inputs), make_activation(activation, inputs)
        self.conv = nn.Linear(inputs, outputs, bias=False)

    def forward(self, windows: Tensor) -> Tensor:
        return self.conv(self.activation(self.norm((windows * self.taps).sum(1))))


class _SqueezeExcitation(nn.Module):
    """Squeeze-and-excitation: a weight for each channel, from a clip's mean."""

    def __init__(self, channels: int, reduction: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, max(1, channels // reduction), bias=False)
        self.excite = nn.Linear(self.squeeze.out_features, channels, bias=False)

    def forward(self, means: Tensor) -> Tensor:
        return self.excite(F.silu(self.squeeze(means))).sigmoid()


class _Branches(nn.Module):
    """Parallel temporal convolutions, one per kernel size, whose outputs are concatenated."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernels: Sequence[int],
        dilation: int,
        activation: Activation,
        depthwise: bool,
        squeeze: int | None = None,
    ) -> None:
        super().__init__()
        if not kernels or not all(kernel % 2 for kernel in kernels):
            raise ValueError("kernels must be one or more odd sizes, such as [3, 5, 7]")
        share, rest = divmod(outputs, len(kernels))
        if rest:
            raise ValueError(f"{len(kernels)} kernels cannot share {outputs} channels equally")
        self.kernels, self.dilation = kernels, dilation
        self.gates = nn.ModuleList(_SqueezeExcitation(inputs, squeeze) for _ in kernels if squeeze)
        self.branches = nn.ModuleList(
            _Separable(inputs, share, size, activation)
            if depthwise
            else _Dense(inputs, share, size)
            for size in kernels
        )
        self.norm, self.activation = nn.BatchNorm1d(outputs), make_activation(activation, outputs)

    def forward(self, x: Tensor, frames: PackedFrames) -> Tensor:
        if self.gates:
            means = frames.means(x)
            gated = (x * gate(means).index_select(0, frames.clips) for gate in self.gates)
            windows = [
                frames.windows(each, size, self.dilation)
                for each, size in zip(gated, self.kernels, strict=True)
            ]
        else:
            widest = max(self.kernels)
            shared = frames.windows(x, widest, self.dilation)
            windows = [shared.narrow(1, (widest - size) // 2, size) for size in self.kernels]
        x = torch.cat([run(each) for run, each in zip(self.branches, windows, strict=True)], 1)
        return self.activation(self.norm(x))


class TemporalBlock(nn.Module):
    """A residual block of two multi-branch convolutions: (N, inputs) to (N, outputs).

    `inner` is the activation inside the branches, and `outer` the one after the residual sum.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernels: Sequence[int],
        dilation: int,
        *,
        inner: Activation,
        outer: Activation,
        dropout: float,
        project: bool = False,
        depthwise: bool = False,
        squeeze: int | None = None,
    ) -> None:
        super().__init__()
        self.first = _Branches(inputs, outputs, kernels, dilation, inner, depthwise, squeeze)
        self.second = _Branches(outputs, outputs, kernels, dilation, inner, depthwise)
        same = inputs == outputs and not project
        self.shortcut = nn.Identity() if same else nn.Linear(inputs, outputs)
        self.activation, self.dropout = make_activation(outer, outputs), nn.Dropout(dropout)

    @block
    def forward(self, x: Tensor, frames: PackedFrames) -> Tensor:
        change = self.dropout(self.second(self.dropout(self.first(x, frames)), frames))
        return self.activation(change + self.shortcut(x))
