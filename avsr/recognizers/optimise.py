"""Makes a copy of a network that is faster at inference.

Models themselves cache nothing that is derived from their weights. Whatever is computed once to
speed up inference is computed here, on a copy that is never trained or saved.
"""

import copy
from itertools import pairwise
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from avsr.errors import UserError
from avsr.models.device import uses_bfloat16
from avsr.models.frontends.resnet import ConvNorm
from avsr.models.heads.cascaded_ctc import CascadedCTC
from avsr.recognizers.int8 import Int8Conv2d, has_int8_kernels, int8_linear
from avsr.search.config import Precision

Network = TypeVar("Network", bound=nn.Module)

_INT8_PARAMETERS = 30_000_000  # "auto" leaves a smaller network in float32, since it is fast anyway
_INT8_WEIGHTS = 2**14  # a layer with fewer weights would lose more time than it gains


def inference_precision(precision: Precision, device: torch.device, parameters: int) -> Precision:
    """Resolve "auto": bfloat16 where it is native, or else int8 for a large network on a CPU."""
    if precision == "int8" and not has_int8_kernels(device):
        raise UserError("precision int8: needs an x86 CPU with AVX2, and no GPU; use auto")
    if precision != "auto":
        return precision
    if uses_bfloat16(precision, device):
        return "bf16"
    return "int8" if parameters >= _INT8_PARAMETERS and has_int8_kernels(device) else "fp32"


def optimised_for_inference(
    network: Network,
    device: torch.device,
    precision: Precision = "fp32",
    share_weights: bool = False,
) -> Network:
    """A copy in evaluation mode, with each batch norm folded into the convolution before it.

    With the `precision` "bf16", the copy must run under autocast. Its linear layers are cast once,
    which autocast would otherwise do for every batch. With "int8", its linear layers and the
    convolutions of a video ResNet are quantised.

    `share_weights` saves memory for a caller who will not change `network` again: the network is
    moved to `device`, and the copy uses its tensors wherever they need no change.
    """
    if share_weights:
        network.to(device)
    network = _copy(network, share_weights).to(device).eval()
    _fold_batch_norms(network)
    if precision == "bf16":
        _cast_linear_layers(network)
    elif precision == "int8":
        _quantise_layers(network)
    return network.requires_grad_(False)


def _copy(network: Network, share_weights: bool) -> Network:
    copies: dict[int, Any] = {}
    for module in network.modules():
        # `deepcopy` refuses a plain attribute that is part of an autograd graph.
        copies |= {id(x): x.detach() for x in vars(module).values() if isinstance(x, Tensor)}
    if share_weights:
        copies |= {id(x): nn.Parameter(x.detach(), False) for x in network.parameters()}
    return copy.deepcopy(network, copies)


def _fold_batch_norms(module: nn.Module) -> None:
    if isinstance(module, nn.Sequential):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
            is_conv = isinstance(conv, nn.Conv1d | nn.Conv2d)
            if is_conv and isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                setattr(module, conv_name, fuse_conv_bn_eval(cast(nn.Conv2d, conv), norm))
                setattr(module, norm_name, nn.Identity())
    for child in module.children():
        # A third-party module may use the convolution's own output, so it is left alone.
        if type(child).__module__.startswith(("avsr.", "torch.")):
            _fold_batch_norms(child)


def _cast_linear_layers(module: nn.Module) -> None:
    if type(module) is nn.Linear:
        module.weight = nn.Parameter(module.weight.bfloat16(), requires_grad=False)
    for child in module.children():
        # `CascadedCTC` turns autocast off around its layers, and third-party modules may too.
        is_ours = type(child).__module__.startswith(("avsr.", "torch.", "transformers.", "timm."))
        if is_ours and not isinstance(child, CascadedCTC):
            _cast_linear_layers(child)


def _quantise_layers(module: nn.Module) -> None:
    for name, child in module.named_children():
        if type(child) is nn.Linear and child.weight.numel() >= _INT8_WEIGHTS:
            setattr(module, name, int8_linear(child))
        elif isinstance(module, ConvNorm) and isinstance(child, nn.Conv2d):
            # The waveform ResNet's kernels have one row, and its pictures are whole clips.
            if child.kernel_size[0] > 1 and child.weight.numel() >= _INT8_WEIGHTS:
                setattr(module, name, Int8Conv2d(child))
        elif type(child).__module__.startswith(("avsr.", "torch.nn.modules.container")):
            _quantise_layers(child)
