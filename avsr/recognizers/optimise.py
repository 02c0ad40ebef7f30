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

from avsr.models.heads.cascaded_ctc import CascadedCTC

Network = TypeVar("Network", bound=nn.Module)


def optimised_for_inference(
    network: Network, device: torch.device, bfloat16: bool = False, share_weights: bool = False
) -> Network:
    """A copy in evaluation mode, with each batch norm folded into the convolution before it.

    With `bfloat16`, the copy must run under autocast. Its linear layers are cast once, which
    autocast would otherwise do for every batch.

    `share_weights` saves memory for a caller who will not change `network` again: the network is
    moved to `device`, and the copy uses its tensors wherever they need no change.
    """
    if share_weights:
        network.to(device)
    network = _copy(network, share_weights).to(device).eval()
    _fold_batch_norms(network)
    if bfloat16:
        _cast_linear_layers(network)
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
