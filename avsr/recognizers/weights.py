"""Reads and writes `model.safetensors`. Loading skips random initialisation and makes no copy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from avsr.errors import UserError
from avsr.files import replacing

_FILE = "model.safetensors"
_RANDOM_INITIALISERS = {
    nn.init.kaiming_uniform_,
    nn.init.normal_,
    nn.init.uniform_,
    Tensor.normal_,
    Tensor.uniform_,
}


class Uninitialised(TorchFunctionMode):
    """A context in which new parameters are not randomly initialised, and so use no memory yet.

    The meta device is not used, because it would also skip buffers that are computed and not saved.
    """

    def __torch_function__(
        self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _RANDOM_INITIALISERS and isinstance(
            x := args[0] if args else kwargs["tensor"], nn.Parameter
        ):
            return x
        return func(*args, **kwargs)


def read_weights(network: nn.Module, folder: Path) -> None:
    path = folder / _FILE
    try:
        weights = load_file(path)
        for key, own in network.state_dict().items():
            # The memory-mapped tensor is used directly, unless its dtype or strides must change.
            stored = weights.get(key, own)
            differs = (stored.dtype, stored.stride()) != (own.dtype, own.stride())
            if differs and stored.shape == own.shape:
                weights[key] = torch.empty_like(own).copy_(stored)
        network.load_state_dict(weights, assign=True)
    except (SafetensorError, RuntimeError, OSError) as error:
        cause = " ".join(str(error).split())[:200]
        raise UserError(f"{path}: damaged, or from another model ({cause})") from None


def write_weights(network: nn.Module, folder: Path) -> None:
    weights = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    # Not in place, since a loaded model maps the old file; and not save_file, which makes a file
    # that only its owner can read.
    with replacing(folder / _FILE) as temporary:
        temporary.write_bytes(save(weights))
