"""A small network on landmark motion, which varies less between faces than pixels."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.data.landmark_input import UNIT
from avsr.models.parts import Frontend

_MOVEMENT = 2 / UNIT  # about how far the lips move in speech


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
