import torch

from avsr.models.frontends.deformation_flow import warped


def test_a_flow_of_whole_pixels_shifts_the_frame():
    frames = torch.randn(1, 1, 6, 8)
    flow = torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 6, 8)
    torch.testing.assert_close(warped(frames, flow)[..., :-1, :-2], frames[..., 1:, 2:])
