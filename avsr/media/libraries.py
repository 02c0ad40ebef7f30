"""Importing PyAV, OpenCV and MediaPipe, which are not needed for training from archives."""

import importlib
from functools import cache

from avsr.errors import SetupError

_OPENCV = "'opencv-contrib-python-headless<4.12'"  # later releases need NumPy 2; MediaPipe cannot
_PACKAGES = {"av": "'av>=18.1.1,<19'", "cv2": _OPENCV, "mediapipe": "'mediapipe<=0.10.21'"}


def require(*modules: str) -> None:
    """Import `modules`, or raise an error that says how to install the one that fails."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            cause = str(error).strip().partition("\n")[0]
            fix = f"pip install {_PACKAGES[module]}"
            if any(name in cause for name in ("libGL", "libglib", "libgthread", "libxcb")):
                fix = (
                    "pip uninstall -y opencv-contrib-python opencv-python && "
                    f"pip install --force-reinstall --no-deps {_OPENCV}"
                )
            raise SetupError(f"cannot import {module} ({cause}); run: {fix}") from None


@cache
def require_opencv() -> None:
    """Import OpenCV and limit it to one thread.

    The images are small, so cores are better used by running files or steps in parallel.
    """
    require("cv2")
    importlib.import_module("cv2").setNumThreads(1)
