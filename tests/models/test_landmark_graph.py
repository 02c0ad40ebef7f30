import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.landmarks import (
    GraphAttention,
    LandmarkGraph,
    movements,
    nearest_neighbours,
)


@given(st.integers(0, 99), st.integers(1, 8))
def test_dense_attention_equals_a_loop_over_each_points_neighbours(seed, count):
    torch.manual_seed(seed)
    frames, layer = torch.randn(2, 9, 2), GraphAttention(2, 4)
    for points, dense in zip(frames, layer(frames, nearest_neighbours(frames, count)), strict=True):
        nodes = layer.project(points)
        for point, node, actual in zip(points, nodes, dense, strict=True):
            near = nodes[(points - point).norm(dim=1).argsort()[: count + 1]]
            scores = torch.cat([node.expand_as(near), near], 1) @ layer.score.weight.flatten()
            torch.testing.assert_close(actual, F.leaky_relu(scores, 0.2).softmax(0) @ near)


def test_movements_ignore_the_fixed_shape_and_frames_without_a_face():
    torch.manual_seed(0)
    x, present = torch.randn(1, 5, 3, 2), torch.tensor([[True, True, False, True, True]])
    other = (x + torch.randn(3, 2)).index_fill(1, torch.tensor(2), 9)
    first, second = (movements(Stream(each, torch.tensor([5]), present)) for each in (x, other))
    torch.testing.assert_close(first, second, atol=1e-4, rtol=0)
    assert first[0, :, :, 2:].flatten(1).any(1).tolist() == [False, True, False, False, True]


@pytest.mark.parametrize("motion", [False, True])
def test_a_clip_takes_nothing_from_its_batch_or_its_padding(motion):
    torch.manual_seed(0)
    graph = LandmarkGraph((20, 2), channels=(4, 4), dim=16, feedforward=16, motion=motion).eval()
    x, lengths = torch.randn(2, 7, 20, 2), torch.tensor([7, 4])
    present = torch.arange(7) < lengths[:, None]
    alone = graph(Stream(x[1:, :4], lengths[1:], present[1:, :4])).x
    torch.testing.assert_close(graph(Stream(x, lengths, present)).x[1:, :4], alone)


def test_more_neighbours_than_points_are_refused():
    with pytest.raises(ValueError, match="fewer than the 20 points"):
        LandmarkGraph((20, 2), neighbours=20)
