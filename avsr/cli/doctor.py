"""`avsr doctor`, which checks the installation."""

import importlib
import platform
import shutil
import sysconfig
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Exit

from avsr.errors import AvsrError, SetupError
from avsr.parallel import usable_cores

if TYPE_CHECKING:
    import torch

_LIBRARIES = {
    "training": ("lightning", "kaldiio", "safetensors", "tensorboard", "submitit"),
    "subtitles": ("onnxruntime", "transformers", "flask", "pysubs2"),
    "files": ("charset_normalizer", "openpyxl"),
    "scoring": ("rapidfuzz", "sacrebleu", "matplotlib", "jinja2"),
}


def doctor() -> None:
    """Check this installation, and say how to get what is missing."""
    checks: dict[str, Callable[[], str]] = {
        "machine": _machine,
        "torch": _torch,
        "gpu": _gpus,
        "video": _video,
        "faces": _faces,
    } | {job: partial(_versions, *libraries) for job, libraries in _LIBRARIES.items()}
    healthy = True
    for name, check in checks.items():
        try:
            print(f"ok       {name:9} {check()}", flush=True)
        except AvsrError as error:
            print(f"MISSING  {name:9} {error}", flush=True)
            healthy = False
    if not healthy:
        raise Exit(1)


def _versions(*libraries: str) -> str:
    for library in libraries:
        try:
            importlib.import_module(library)
        except (ImportError, OSError) as error:
            raise SetupError(
                f"cannot import {library} ({error}); run: pip install {library}"
            ) from None
    return ", ".join(f"{library} {metadata.version(library)}" for library in libraries)


def _machine() -> str:
    free = shutil.disk_usage(Path()).free / 1e9
    return (
        f"Python {platform.python_version()} on {platform.system()} {platform.machine()}, "
        f"{usable_cores()} cores, {free:.0f} GB free here"
    )


def _torch() -> str:
    version = _versions("torch")
    import torch

    return f"{version}, on the CPU in {_precision(torch.device('cpu'))}"


def _gpus() -> str:
    """Run a kernel on each GPU, and check what `torch.compile` needs."""
    _versions("torch")
    import torch

    from avsr.models.device import gpu_problem

    if problem := gpu_problem(max(1, torch.cuda.device_count())):
        raise SetupError(problem)
    if not torch.cuda.is_available():
        return "none"
    names = []
    for index in range(torch.cuda.device_count()):
        try:
            ones = torch.ones(8, 8, device=f"cuda:{index}")
            (ones @ ones).sum().item()  # reading the result waits for the kernels and their errors
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            raise SetupError(f"GPU {index} cannot run a kernel ({cause}); see nvidia-smi") from None
        names.append(torch.cuda.get_device_name(index))
    found = f"{', '.join(names)}, in {_precision(torch.device('cuda'))}"
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        return f"{found}; train.compile needs Python.h, which is missing (Debian: python3-dev)"
    return found


def _precision(device: "torch.device") -> str:
    from avsr.models.device import uses_bfloat16

    return "bfloat16" if uses_bfloat16("auto", device) else "float32"


def _video() -> str:
    from avsr.media.libraries import require

    require("av")
    return _versions("av")


def _faces() -> str:
    from avsr.media.libraries import require

    require("cv2", "mediapipe")
    if (version := metadata.version("mediapipe")) not in ("0.10.21", "0.10.18"):
        raise SetupError(
            f"mediapipe {version} lacks face models; run: pip install 'mediapipe<=0.10.21'"
        )
    return _versions("mediapipe")
