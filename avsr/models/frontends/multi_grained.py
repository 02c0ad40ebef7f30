"""A 2D ResNet and a 3D DenseNet side by side, followed by a convolutional LSTM.

The input is B clips of T mouth crops. `Timeline` joins their frames into one (N, H, W, channels)
sequence for the convolutional networks.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.frontends.resnet import make_stages
from avsr.models.frontends.timeline import ConvNorm3D, Stem, Timeline
from avsr.models.parts import Frontend


class MultiGrained(Frontend):
    """Multi-grained video frontend: (B, T, C, H, W) to (B, T, 2 * hidden).

    From Wang, "Multi-Grained Spatio-temporal Modeling for Lip-reading" (2019). A learnt mask mixes
    the feature maps of the ResNet (fine-grained) and the DenseNet (medium-grained) at each
    position. A bidirectional convolutional LSTM (coarse-grained) then reads the mixture.

    Args:
        widths: The number of channels in each stage.
        blocks: The ResNet's number of blocks in each stage. The default gives ResNet-34.
        dense_layers: The DenseNet's number of layers in each stage.
        growth: The number of channels that each of those adds.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (3, 4, 6, 3),
        dense_layers: PositiveInt = 6,
        growth: PositiveInt = 32,
        hidden: PositiveInt = 256,
    ) -> None:
        super().__init__()
        self.resnet = make_stages(widths, blocks, (3, 3), "relu")
        self.stem, self.dim = Stem(shape[0], widths[0]), 2 * hidden
        sizes = zip((widths[0], *widths), widths, strict=False)
        self.densenet = nn.ModuleList(
            _DenseBlock(inputs, outputs, dense_layers, growth, 2 if stage else 1)
            for stage, (inputs, outputs) in enumerate(sizes)
        )
        self.mask = nn.Linear(widths[-1], 1)
        self.attention = nn.Linear(widths[-1], 1)
        self.forwards, self.backwards = (ConvLSTM(widths[-1], hidden) for _ in range(2))

    def forward(self, stream: Stream) -> Stream:
        timeline = Timeline(stream, gap=2)
        medium = self.stem(timeline.pack(stream.x), timeline)
        fine = self.resnet(medium.movedim(-1, 1)).movedim(1, -1)
        for block in self.densenet:
            medium = block(medium, timeline)
        mixed = fine + self.mask(medium).sigmoid() * (medium - fine)
        maps = timeline.unpack(mixed.flatten(1)).unflatten(2, mixed.shape[1:])
        # As in the paper, only the forward direction attends to its input.
        ahead = self.forwards(maps * self.attention(maps).sigmoid(), stream.present)
        back = self.backwards(maps.flip(1), stream.present.flip(1)).flip(1)
        return stream.replace(torch.cat([ahead, back], -1))


class _DenseBlock(nn.Module):
    """Densely connected 3D bottleneck layers, and a transition to `outputs` channels."""

    def __init__(self, inputs: int, outputs: int, layers: int, growth: int, stride: int) -> None:
        super().__init__()
        sizes = range(inputs, inputs + layers * growth, growth)
        self.reductions = nn.ModuleList(ConvNorm3D(size, 2 * growth, (1, 1, 1)) for size in sizes)
        self.layers = nn.ModuleList(ConvNorm3D(2 * growth, growth, (3, 3, 3)) for _ in sizes)
        self.transition = ConvNorm3D(sizes.stop, outputs, (1, 3, 3), stride)

    def forward(self, x: Tensor, timeline: Timeline) -> Tensor:
        for reduce, layer in zip(self.reductions, self.layers, strict=True):
            x = torch.cat([x, layer(reduce(x, timeline).relu(), timeline).relu()], -1)
        return self.transition(x, timeline).relu()


class ConvLSTM(nn.Module):
    """A convolutional LSTM (Shi et al., 2015): (B, T, H, W, inputs) to (B, T, hidden).

    The output is the mean over the positions. Frames that are not `present` leave the state as is.
    """

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.by_input = nn.Conv2d(inputs, 4 * hidden, 3, padding=1)
        self.by_state = nn.Conv2d(hidden, 4 * hidden, 3, padding=1, bias=False)

    def forward(self, maps: Tensor, present: Tensor) -> Tensor:
        inputs, state = self.start(maps)
        outputs = []
        for frame, is_present in zip(inputs.unbind(1), present.unbind(1), strict=True):
            state = self.step(frame, is_present, state)
            outputs.append(state[0].mean((2, 3)))
        return torch.stack(outputs, 1)

    def start(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The input's (B, T, 4 hidden, H, W) share of the gates, and the initial state."""
        inputs = self.by_input(maps.flatten(0, 1).movedim(-1, 1)).unflatten(0, maps.shape[:2])
        shape = 2, maps.shape[0], self.by_state.in_channels, *maps.shape[2:4]
        return inputs, inputs.new_zeros(shape)

    def step(self, frame: Tensor, present: Tensor, state: Tensor) -> Tensor:
        """The next state, which stacks the (B, hidden, H, W) output and cell."""
        write, keep, show, new = (frame + self.by_state(state[0])).chunk(4, 1)
        cell = keep.sigmoid() * state[1] + write.sigmoid() * new.tanh()
        return torch.stack([show.sigmoid() * cell.tanh(), cell]).where(
            present[:, None, None, None], state
        )
