"""Compiling a network's repeated blocks, and recomputing their activations to save memory."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeVar, cast

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from avsr.console import log

Method = TypeVar("Method", bound=Callable[..., Any])

# The blocks of a ResNet share one `forward`. It is compiled again for each number of channels and
# each stride, and separately for training and evaluation.
_MAX_GRAPHS = 64


def block(method: Method) -> Method:
    """Marks a module's method that activation checkpointing may run again in the backward pass.

    It must not change its arguments.
    """

    @wraps(method)
    def run(module: nn.Module, *arguments: Any) -> Any:
        if module.training and getattr(module, "checkpoint_activations", False):
            return checkpoint(method, module, *arguments, use_reentrant=False)
        return method(module, *arguments)

    return cast(Method, run)


def prepare_for_training(
    model: nn.Module,
    device: torch.device,
    compile: bool | Literal["auto"] = "auto",
    checkpoint_activations: bool = False,
) -> None:
    """Turn on activation checkpointing of `block` methods, or `torch.compile`.

    `compile="auto"` acts as `False`. `True` compiles the modules whose attribute `compilable` is
    true. A module that convolves over time must not set it: Inductor treats the tensors' memory
    strides as constants in a convolution's backward pass, and so would compile it again for every
    clip length.
    """
    # cuDNN's attention spends time building an execution plan for each new sequence length.
    # PyTorch's own attention kernels do not.
    torch.backends.cuda.enable_cudnn_sdp(False)
    for module in model.modules():
        vars(module)["checkpoint_activations"] = checkpoint_activations
    if compile is True and _can_compile(device):
        torch.compiler.config.recompile_limit = _MAX_GRAPHS
        for module in model.modules():
            if getattr(module, "compilable", False):
                module.compile(dynamic=True)


def _can_compile(device: torch.device) -> bool:
    """Compile a small function, to find a missing compiler or header before the first step does."""
    try:
        torch.compile(lambda x: x + 1)(torch.ones(2, device=device))
    except RuntimeError:
        log.warning(
            "train.compile: torch.compile does not work here, so training goes on without it; "
            "install a C++ compiler, Python's headers (python3-dev) and, for a GPU, Triton"
        )
        return False
    return True
