"""A 3D convolution, then any image network of the timm library on each frame."""

from types import ModuleType
from typing import Any

from pydantic import PositiveInt
from torch import nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.errors import SetupError, UserError
from avsr.models.frontends.timeline import Timeline, convolve
from avsr.models.parts import Frontend


class TimmTrunk(Frontend):
    """A 3D convolution and a timm image network: (B, T, C, H, W) to (B, T, dim).

    The input is B clips of T mouth crops. `Timeline` joins the frames that show a face into one
    sequence, with frames of zeros between clips, so that padding is not computed.

    Args:
        trunk: The name of the timm model.
        channels: The number of output channels of the 3D convolution, which keeps the image size.
        kernel: Its frames, height and width.
        pretrained: Start the trunk from timm's pretrained weights.
    """

    def __init__(
        self,
        shape: tuple[int, int, int],
        *,
        trunk: str = "tf_efficientnetv2_b0",
        channels: PositiveInt = 16,
        kernel: tuple[PositiveInt, PositiveInt, PositiveInt] = (5, 3, 3),
        pretrained: bool = False,
    ) -> None:
        super().__init__()
        if not all(size % 2 for size in kernel):
            raise ValueError("the kernel's sizes must be odd")
        timm = _import_timm()
        # This also rejects "hf-hub:" names, with which loading a saved model would download files.
        if not timm.is_model(trunk):
            raise ValueError(f"timm has no trunk '{trunk}'; choose from timm.list_models()")
        self.name, self.pretrained, self.context_frames = trunk, pretrained, kernel[0] // 2
        self.arguments: dict[str, Any] = {"in_chans": channels, "num_classes": 0}
        self.stem = nn.Conv3d(shape[0], channels, kernel, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        try:
            if getattr(timm.get_pretrained_cfg(trunk), "fixed_input_size", False):
                self.arguments["img_size"] = shape[1:]
            self.trunk = timm.create_model(trunk, **self.arguments)
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(f"timm cannot build '{trunk}' ({error}); choose another") from None
        self.dim = self.trunk.head_hidden_size

    def load_pretrained(self) -> None:
        """Start the trunk from timm's published weights, if the config asks for them."""
        if not self.pretrained:
            return
        try:
            published = _import_timm().create_model(self.name, pretrained=True, **self.arguments)
        except (OSError, RuntimeError) as error:
            raise UserError(
                f"{self.name}: cannot fetch timm's weights ({type(error).__name__}); check the "
                "connection, or set the frontend's 'pretrained' to false"
            ) from None
        self.trunk.load_state_dict(published.state_dict())

    def forward(self, stream: Stream) -> Stream:
        timeline = Timeline(stream, gap=self.stem.kernel_size[0] // 2)
        x = convolve(timeline.pack(stream.x), self.stem.weight).movedim(-1, 1)
        return stream.replace(timeline.unpack(self.trunk(F.silu(self.norm(x)))))


def _import_timm() -> ModuleType:
    try:
        import timm
    except (ImportError, RuntimeError) as error:  # a mismatched torchvision raises RuntimeError
        raise SetupError(
            f"timm cannot be imported ({str(error).splitlines()[0]}); run pip install '.[timm]' "
            "in the clone, with a torchvision that matches the build of torch"
        ) from None
    return timm
