"""Frontends for facial landmarks, whose motion varies less between faces than pixels do.

The input is B clips of T frames with N points each. `stream.present` marks the frames with a face.
"""

from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.data.landmark_input import UNIT
from avsr.models.encoders.transformer import Transformer
from avsr.models.parts import Frontend, Rate

_MOVEMENT = 2 / UNIT  # typical lip movement: 2 pixels of the aligned face, in the input's units


class LandmarkMotion(Frontend):
    """An MLP and a temporal convolution: (B, T, points, 2) landmarks to (B, T, dim)."""

    def __init__(self, shape: tuple[int, int], *, dim: PositiveInt = 128) -> None:
        super().__init__()
        self.dim = dim
        self.layers = nn.Sequential(nn.Linear(4 * shape[0], dim), nn.ReLU(), nn.Linear(dim, dim))
        self.context, self.norm = nn.Conv1d(dim, dim, 5, padding=2), nn.LayerNorm(dim)

    def forward(self, stream: Stream) -> Stream:
        x = stream.replace(self.layers(movements(stream).flatten(2))).zeroed()
        return stream.replace(self.norm(x + self.context(x.relu().mT).mT))


def movements(stream: Stream) -> Tensor:
    """(B, T, N, 4): each point's offsets from its mean in the clip and from the frame before."""
    present = stream.present[..., None, None]
    mean = stream.zeroed().sum(1, keepdim=True) / present.sum(1, keepdim=True).clamp(min=1)
    steps = stream.x.diff(dim=1) * (present[:, 1:] & present[:, :-1])
    steps = F.pad(steps, (0, 0, 0, 0, 1, 0))
    return torch.cat([(stream.x - mean) * present, steps], -1) / _MOVEMENT


class LandmarkGraph(Frontend):
    """Graph-attention landmark frontend (Daou et al., 2024): (B, T, points, 2) to (B, T, dim).

    Args:
        neighbours: Each point is connected to this many nearest points in its frame.
        channels: The width of each graph-attention layer.
        motion: Use the points' movements as node features. The paper uses their positions.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        *,
        neighbours: PositiveInt = 5,
        channels: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (16, 64),
        dim: PositiveInt = 512,
        heads: PositiveInt = 8,
        feedforward: PositiveInt = 2048,
        dropout: Rate = 0.1,
        motion: bool = False,
    ) -> None:
        super().__init__()
        points = shape[0]
        if neighbours >= points:
            raise ValueError(f"neighbours ({neighbours}) must be fewer than the {points} points")
        self.dim, self.neighbours, self.motion = dim, neighbours, motion
        sizes = pairwise((4 if motion else 2, *channels))
        self.layers = nn.ModuleList(GraphAttention(*pair) for pair in sizes)
        # The transformer's input projection serves as the paper's fully connected layer.
        self.transformer = Transformer(
            points * channels[-1],
            dim=dim,
            heads=heads,
            layers=1,
            feedforward=feedforward,
            dropout=dropout,
        )

    def forward(self, stream: Stream) -> Stream:
        edges = nearest_neighbours(stream.x, self.neighbours)
        x = movements(stream) if self.motion else stream.x
        for layer in self.layers:
            x = F.elu(layer(x, edges))
        return self.transformer(stream.replace(x.flatten(2)))


class GraphAttention(nn.Module):
    """One graph-attention head (Veličković et al., 2018): (..., N, inputs) to (..., N, outputs)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = nn.Linear(inputs, outputs, bias=False)
        self.score = nn.Linear(outputs, 2, bias=False)  # of a node as a target and as a source
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, edges: Tensor) -> Tensor:
        x = self.project(x)
        target, source = self.score(x).unbind(-1)
        scores = F.leaky_relu(target[..., :, None] + source[..., None, :], 0.2)
        return scores.where(edges, -torch.inf).softmax(-1) @ x + self.bias


def nearest_neighbours(points: Tensor, count: int) -> Tensor:
    """(..., N, N) bool: each row marks its point, the `count` nearest, and any that tie."""
    x, y = (axis[..., None] - axis[..., None, :] for axis in points.movedim(-1, 0).contiguous())
    distances = x * x + y * y
    return distances <= distances.topk(count + 1, largest=False).values[..., -1:]
