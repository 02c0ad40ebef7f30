"""Dynamic int8 quantisation of linear layers and convolutions, on oneDNN's kernels for x86 CPUs.

Weights have a scale for each output channel. Inputs get one for each frame or token when the layer
is called, so no calibration data is needed and a clip's result does not depend on its batch.
"""

from typing import Any

import torch
from torch import Tensor, nn

# AVX2 adds two products in 16 bits, which can overflow unless the weights have only 7 bits.
_LARGEST_WEIGHT, _LARGEST_INPUT = 63, 127
_ZERO_POINT = 128  # oneDNN takes unsigned inputs
_FLOAT_OUTPUT: tuple[object, ...] = (1.0, 0, torch.float32, "none", [], "")  # with no activation
_POINTWISE = ((1, 1), (0, 0), (1, 1), 1)  # a 1x1 convolution's stride, padding, dilation and groups


def has_int8_kernels(device: torch.device) -> bool:
    """Whether this device runs the layers below faster than float32 ones."""
    has_avx2 = bool(torch.cpu.get_capabilities().get("avx2"))
    return device.type == "cpu" and has_avx2 and torch.backends.mkldnn.is_available()


class _Int8Layer(nn.Module):
    packed: Tensor  # the int8 weights in oneDNN's own layout

    def __init__(self, layer: nn.Linear | nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias  # for modules that read them directly
        self.weight_scales = _scales(layer.weight.detach(), _LARGEST_WEIGHT).flatten()
        self.weight_zero_points = torch.zeros(len(layer.weight), dtype=torch.long)

    def _int8_weight(self) -> Tensor:
        scales = self.weight_scales.view(-1, *[1] * (self.weight.ndim - 1))
        return (self.weight.detach() / scales).round_().to(torch.int8)

    def _pack_kernel(self, kernel: Tensor, geometry: tuple) -> Tensor:
        scales = self.weight_scales
        return torch.ops.onednn.qconv_prepack(kernel, scales, 1.0, _ZERO_POINT, *geometry, None)

    def _convolve(self, x: Tensor, geometry: tuple) -> Tensor:
        weights = self.packed, self.weight_scales, self.weight_zero_points
        return torch.ops.onednn.qconv_pointwise(
            x, 1.0, _ZERO_POINT, *weights, None, *geometry, *_FLOAT_OUTPUT
        )

    def _product(self, x: Tensor) -> Tensor:
        """The float32 output for a uint8 input of scale 1, without the bias."""
        raise NotImplementedError

    def _apply_to_rows(self, x: Tensor) -> Tensor:
        """The layer's output for (N, channels, ...) inputs, each of which has its own scale."""
        scales = _scales(x, _LARGEST_INPUT)
        # The cast truncates, so adding a half rounds.
        y = self._product((x / scales).add_(_ZERO_POINT + 0.5).to(torch.uint8))
        if self.bias is None:
            return y.mul_(scales)
        return torch.addcmul(self.bias.view(-1, *[1] * (y.ndim - 2)), y, scales, out=y)


class Int8Linear(_Int8Layer):
    """An `nn.Linear` for inference: (..., inputs) to (..., outputs)."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self.packed = self._pack()

    def forward(self, x: Tensor) -> Tensor:
        if not x.numel():  # oneDNN refuses an empty batch
            return x.new_empty(*x.shape[:-1], len(self.weight))
        return self._apply_to_rows(x.reshape(-1, x.shape[-1])).view(*x.shape[:-1], -1)

    def _pack(self) -> Tensor:
        return torch.ops.onednn.qlinear_prepack(self._int8_weight(), None)

    def _product(self, x: Tensor) -> Tensor:
        weights = self.packed, self.weight_scales, self.weight_zero_points
        return torch.ops.onednn.qlinear_pointwise(
            x, 1.0, _ZERO_POINT, *weights, None, *_FLOAT_OUTPUT
        )


class PointwiseInt8Linear(Int8Linear):
    """An `Int8Linear` that runs as a 1x1 convolution, whose kernel is faster without AVX-512."""

    def _pack(self) -> Tensor:
        return self._pack_kernel(self._int8_weight()[..., None, None], _POINTWISE)

    def _product(self, x: Tensor) -> Tensor:
        picture = x.contiguous()[None, None].movedim(-1, 1)  # one row of pixels, channels last
        return self._convolve(picture, _POINTWISE).movedim(1, -1)[0, 0]


def int8_linear(layer: nn.Linear) -> Int8Linear:
    """The int8 form of a linear layer that is fastest on this CPU."""
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return Int8Linear(layer) if has_avx512 else PointwiseInt8Linear(layer)


class Int8Conv2d(_Int8Layer):
    """An `nn.Conv2d` with zero padding, for inference on N pictures: (N, C, H, W)."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__(layer)
        self.geometry: tuple[Any, ...] = layer.stride, layer.padding, layer.dilation, layer.groups
        self.packed = self._pack_kernel(self._int8_weight(), self.geometry)

    def forward(self, x: Tensor) -> Tensor:
        if not x.numel():
            return nn.functional.conv2d(x, self.weight, self.bias, *self.geometry)
        return self._apply_to_rows(x)

    def _product(self, x: Tensor) -> Tensor:
        return self._convolve(x, self.geometry)


def _scales(x: Tensor, largest: int) -> Tensor:
    """The (N, 1, ...) factors that bring each of N rows into the range -`largest` to `largest`."""
    axes = tuple(range(1, x.ndim))
    peaks = torch.maximum(x.amax(axes, keepdim=True), x.amin(axes, keepdim=True).neg_())
    return peaks.clamp_(min=1e-20).div_(largest)
