import pytest
import torch

from avsr.data.batch import Stream
from avsr.models.frontends.inception import Inception


def clip(x):
    return Stream(x, torch.tensor([x.shape[1]]), torch.ones(x.shape[:2], dtype=torch.bool))


def test_the_shapes_are_those_of_the_papers_table():
    frontend, shapes = Inception((3, 50, 100)), []
    for block in [*frontend.blocks, *frontend.residual]:
        block.register_forward_hook(lambda _, __, x: shapes.append(tuple(x.shape[1:])))
    assert frontend(clip(torch.randn(1, 2, 3, 50, 100))).x.shape == (1, 2, 2 * 384)
    assert shapes == [(12, 25, 128), (6, 12, 256), *[(3, 6, 384)] * 3]
    for block, b in zip(frontend.blocks, (32, 64, 96), strict=True):
        branches = (block.point, block.small.conv, block.large.conv, block.pooled)
        assert [len(branch.weight) for branch in branches] == [b, 2 * b, b // 2, b // 2]


def test_a_frames_brightness_and_contrast_do_not_matter():
    torch.manual_seed(0)
    frontend, x = Inception((3, 16, 16), widths=(4, 8)), torch.randn(1, 5, 3, 16, 16)
    gain, offset = 0.5 + torch.rand(2, 1, 5, 1, 1, 1)
    found, expected = frontend(clip(gain * x + offset)).x, frontend(clip(x)).x
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=0)


def test_a_batch_without_a_face_trains():
    stream = clip(torch.randn(1, 1, 1, 16, 16))
    stream.present[:] = False
    assert not Inception((1, 16, 16), widths=(4, 4, 4))(stream).x.any()


def test_widths_must_divide_among_the_branches():
    with pytest.raises(ValueError, match="multiples of 4"):
        Inception((3, 50, 100), widths=(6,))
