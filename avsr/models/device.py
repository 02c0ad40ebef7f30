"""Chooses the device and the floating-point precision."""

import torch
from torch import Tensor

from avsr.errors import UserError


def choose_device(gpus: int | None = None) -> torch.device:
    """A CUDA GPU if there is one, unless `gpus` is 0."""
    # The count alone includes cards whose driver is too old for this torch.
    available = torch.cuda.device_count() if gpus != 0 and torch.cuda.is_available() else 0
    if gpus and gpus > available:
        raise UserError(f"--ngpu {gpus}: torch sees {available} CUDA GPUs; see avsr doctor")
    return torch.device("cuda" if available else "cpu")


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    """Whether to autocast. "auto" needs native bfloat16, as emulation is slower than float32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def full_precision(x: Tensor) -> Tensor:
    """Undoes autocast: half-precision values become float32, and float64 ones stay as they are."""
    return x if x.dtype == torch.float64 else x.float()
