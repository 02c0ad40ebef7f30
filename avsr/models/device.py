"""Chooses the device and the floating-point precision."""

import multiprocessing
import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from avsr.console import log
from avsr.errors import UserError

_OLDEST_DRIVER = {"12": 525, "13": 580}  # for each major version of CUDA
_OTHER_BUILD = "install a build of torch that fits it, as tools/setup.sh does on this machine"


def choose_device(gpus: int | None = None) -> torch.device:
    """A CUDA GPU if there is one that works, unless `gpus` is 0.

    `gpus` is the value of `--ngpu`, or None to decide automatically. An installed GPU that torch
    cannot use is an error if `gpus` is positive. With None, it causes a warning.
    """
    if gpus == 0:
        return torch.device("cpu")
    if problem := gpu_problem(gpus or 1):
        if gpus:
            raise UserError(f"--ngpu {gpus}: {problem}")
        _warn_once(problem)
        return torch.device("cpu")
    available = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if gpus and gpus > available:
        raise UserError(f"--ngpu {gpus}: torch sees {available} CUDA GPUs; see avsr doctor")
    return torch.device("cuda" if available else "cpu")


def gpu_problem(gpus: int = 1) -> str | None:
    """Why torch cannot use this machine's first `gpus` NVIDIA GPUs, and the fix.

    Returns None if it can use them, and also if there are none.
    """
    with warnings.catch_warnings(action="ignore"):  # torch's warnings run to twenty lines
        if not torch.cuda.is_available():
            return _why_unavailable()
        if torch.version.cuda is None:  # a build for AMD's GPUs
            return None
        for index in range(min(gpus, torch.cuda.device_count())):
            major, minor = torch.cuda.get_device_capability(index)
            if not _has_kernels(major, minor, torch.cuda.get_arch_list()):
                return (
                    f"torch {torch.__version__} has no kernels for the "
                    f"{torch.cuda.get_device_name(index)} (compute capability {major}.{minor}); "
                    f"{_OTHER_BUILD}"
                )
    return None


def _why_unavailable() -> str | None:
    """Why torch sees no GPU, if nvidia-smi sees one that the user has not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not (driver := _driver_version()):
        return None
    if torch.version.cuda is None:
        return f"there is an NVIDIA GPU, but torch was built without CUDA; {_OTHER_BUILD}"
    needed = _OLDEST_DRIVER.get(torch.version.cuda.partition(".")[0], 0)
    if driver < needed:
        return (
            f"the NVIDIA driver ({driver}) is too old for torch's CUDA {torch.version.cuda}, "
            f"which needs {needed}; update the driver, or {_OTHER_BUILD}"
        )
    return "CUDA cannot open the NVIDIA GPU; check CUDA_VISIBLE_DEVICES and the driver"


def _driver_version() -> int | None:
    """The major version of NVIDIA's driver, or None if it drives no GPU here."""
    if not shutil.which("nvidia-smi"):
        return None
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    match = re.match(r"(\d+)\.", subprocess.run(command, capture_output=True, text=True).stdout)
    return int(match[1]) if match else None


def _has_kernels(major: int, minor: int, architectures: Sequence[str]) -> bool:
    """Whether a card of this compute capability runs code that was built for `architectures`.

    Machine code, such as `sm_86`, also runs on later cards of the same major version. PTX, such as
    `compute_120`, runs on all later cards.
    """
    for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(architectures)):
        built = divmod(int(number), 10)
        if built <= (major, minor) and (kind == "compute" or built[0] == major):
            return True
    return False


@cache
def _warn_once(problem: str) -> None:
    if multiprocessing.parent_process() is None:  # a worker would repeat its parent's warning
        log.warning("using the CPU: %s", problem)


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
