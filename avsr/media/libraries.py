"""Importing PyAV, OpenCV and MediaPipe, which are not needed for training from archives."""

import importlib
import os
import sys
from types import ModuleType

from avsr.errors import SetupError

_OPENCV = "'opencv-contrib-python-headless<4.12'"  # later releases need NumPy 2; MediaPipe cannot
_PACKAGES = {"av": "'av>=18.1.1,<19'", "cv2": _OPENCV, "mediapipe": "'mediapipe<=0.10.21'"}
_UNUSED_MODULES = (
    "mediapipe.python.solutions.drawing_styles",
    "mediapipe.python.solutions.drawing_utils",
    "mediapipe.tasks.python.audio",
)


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


def tune_video_libraries() -> None:
    """Set up OpenCV and MediaPipe for a process that runs only avsr, before they are imported.

    Both changes affect the whole process, so only the command line and its workers call this.
    """
    # The images are small, so cores are better used by running files or steps in parallel.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Importing MediaPipe imports Matplotlib and probes the sound devices, for parts that avsr does
    # not use. That adds 0.3 s, or two thirds, to `avsr roi` on one clip, so they are left empty.
    for name in _UNUSED_MODULES:
        sys.modules.setdefault(name, ModuleType(name))
