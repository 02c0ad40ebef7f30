"""Importing PyAV, OpenCV and MediaPipe, which are needed only to process media files."""

import importlib
import os
import sys
from types import ModuleType

from avsr.errors import SetupError

_OPENCV = "'opencv-contrib-python-headless<4.12'"  # 4.12 needs NumPy 2; MediaPipe needs 1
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
    # not use. That adds 0.3 s to each start, so empty modules are put in their place.
    for name in _UNUSED_MODULES:
        sys.modules.setdefault(name, ModuleType(name))
