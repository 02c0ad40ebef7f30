"""Compiling a network's repeated blocks, and recomputing their activations to save memory."""

import importlib.util
import os
import shutil
from collections.abc import Callable
from functools import cache, partial, wraps
from typing import Any, Literal, TypeVar, cast

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

Method = TypeVar("Method", bound=Callable[..., Any])

# Smaller networks finish training before compiling pays off.
_MIN_PARAMETERS_TO_COMPILE = 20_000_000
_MAX_GRAPHS = 64  # of one method: a ResNet's blocks differ in width and stride


def block(method: Method) -> Method:
    """Marks a module's method that training may compile, or run again in the backward pass.

    It must not change its arguments, nor make the host wait for the device.
    """

    @wraps(method)
    def run(module: nn.Module, *arguments: Any) -> Any:
        options = module.training and getattr(module, "block_options", None)
        return (_variant(method, *options) if options else method)(module, *arguments)

    return cast(Method, run)


@cache
def _variant(method: Callable[..., Any], compiled: bool, recomputed: bool) -> Callable[..., Any]:
    if compiled:
        method = torch.compile(method, dynamic=True)
    return partial(checkpoint, method, use_reentrant=False) if recomputed else method


def prepare_for_training(
    model: nn.Module,
    device: torch.device,
    compile: bool | Literal["auto"] = "auto",
    checkpoint_activations: bool = False,
) -> None:
    """Turn on `torch.compile` or activation checkpointing for the methods marked with `block`."""
    if compile == "auto":
        large = sum(weight.numel() for weight in model.parameters()) >= _MIN_PARAMETERS_TO_COMPILE
        # With checkpointing, recomputation may use a different graph, which saves other tensors.
        compile = device.type == "cuda" and large and not checkpoint_activations and _can_compile()
    if compile:
        torch._dynamo.config.recompile_limit = _MAX_GRAPHS
        # DDP would cut each graph up to send gradients sooner, and blocks are small already.
        torch._dynamo.config.optimize_ddp = False
    # cuDNN's fused attention is planned anew for each length; torch's own kernels are not.
    torch.backends.cuda.enable_cudnn_sdp(False)
    for module in model.modules():
        vars(module)["block_options"] = compile, checkpoint_activations


def _can_compile() -> bool:
    """Triton builds its launchers with a C compiler, which a bare machine lacks."""
    compilers = os.environ.get("CC", "gcc"), "clang"
    return bool(importlib.util.find_spec("triton")) and any(map(shutil.which, compilers))
