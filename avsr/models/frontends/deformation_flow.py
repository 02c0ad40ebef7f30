"""A two-stream frontend that reads the mouth crops and the deformation flow between them."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.frontends.resnet3d import ResNet3D
from avsr.models.parts import Frontend


class DeformationFlow(Frontend):
    """Two ResNets, on pixels and on learnt flow: (B, T, C, H, W) to (B, T, 2 * widths[-1]).

    From Xiao et al., "Deformation Flow Based Two-Stream Network for Lip Reading" (2020). A small
    network predicts the flow that warps each frame into the next. The L1 error of that warping is
    the side output `warping_error`, which a `penalty` head turns into a self-supervised loss.

    Args:
        widths: The number of channels in each stage of each ResNet.
        blocks: The number of residual blocks in each stage.
        flow_channels: The width of the flow network.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        widths: tuple[PositiveInt, ...] = (64, 128, 256, 512),
        blocks: tuple[PositiveInt, ...] = (2, 2, 2, 2),
        flow_channels: PositiveInt = 64,
    ) -> None:
        super().__init__()
        self.pixel_stream, self.flow_stream = (
            ResNet3D((channels, *shape[1:]), widths=widths, blocks=blocks, activation="relu")
            for channels in (shape[0], 2)
        )
        self.dim, self.side_dims = 2 * widths[-1], {"warping_error": 1}
        self.flow = nn.Sequential(
            nn.Conv2d(2 * shape[0], flow_channels, 5, 2, 2),
            nn.ReLU(),
            nn.Conv2d(flow_channels, flow_channels, 3, 2, 1),
            nn.ReLU(),
            nn.Conv2d(flow_channels, 2, 3, padding=1),
        )

    def with_side_outputs(self, inputs: Stream) -> tuple[Stream, dict[str, Stream]]:
        frames, following = inputs.x.flatten(0, 1), inputs.x.roll(-1, 1).flatten(0, 1)
        paired = inputs.present & F.pad(inputs.present, (0, 1))[:, 1:]
        pairs = torch.cat([frames, following - frames], 1)
        coarse = self.flow(pairs.contiguous(memory_format=torch.channels_last))
        flow = F.interpolate(full_precision(coarse), frames.shape[2:], mode="bilinear")
        error = (warped(frames, flow) - following).abs().mean((1, 2, 3))
        flows = Stream(flow.unflatten(0, paired.shape), inputs.lengths, paired)
        features = [self.pixel_stream(inputs).x, self.flow_stream(inputs.replace(flows.zeroed())).x]
        errors = flows.replace(error.view_as(paired)[..., None])
        return inputs.replace(torch.cat(features, -1)), {"warping_error": errors}


def warped(frames: Tensor, flow: Tensor) -> Tensor:
    """Sample (N, C, H, W) frames at the (N, 2, H, W) offsets, in pixels to the right and down."""
    height, width = frames.shape[2:]
    right = (torch.arange(width, device=flow.device) + 0.5 + flow[:, 0]) / width
    down = (torch.arange(height, device=flow.device)[:, None] + 0.5 + flow[:, 1]) / height
    return F.grid_sample(
        frames, 2 * torch.stack([right, down], -1) - 1, "bilinear", "border", False
    )
