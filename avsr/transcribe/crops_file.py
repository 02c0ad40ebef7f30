"""Loads the `.npz` that `avsr roi` writes, which holds one face's mouth crops and the sound."""

from pathlib import Path

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.errors import UserError
from avsr.face.lips import FEATURES
from avsr.face.scene import Scene, TrackedFace
from avsr.face.spec import CropSpec
from avsr.transcribe.windows import Window

_LONGEST_SECONDS = 120
_REMAKE = "give it the video, or run avsr roi with the model's --config"


def read_window(path: Path, spec: CropSpec | None, landmarks: bool = False) -> Window:
    """Load the whole file as one `Window`, the pipeline's input. Its face has no position or pose.

    `spec` is the crop format that the model needs, or None to ignore the crops. With `landmarks`,
    each frame's 68 facial landmarks ('points') are loaded too. 'found' marks frames with a face.
    """
    try:
        with np.load(path) as arrays:
            mouth, found, audio = (arrays[name] for name in ("mouth", "found", "audio"))
            made_for = str(arrays["crop"]) if "crop" in arrays else None
            points = arrays.get("points") if landmarks else None
    except FileNotFoundError:
        raise UserError(f"{path}: no such file; check the path") from None
    except Exception:  # noqa: BLE001 (zipfile, zlib and NumPy each fail in their own ways)
        raise UserError(
            f"{path}: is damaged, or lacks mouth, found or audio; write it with avsr roi"
        ) from None
    frames = found.size
    if not 0 < frames <= _LONGEST_SECONDS * FPS:
        raise UserError(
            f"{path}: lasts {frames / FPS:.0f} s, and crops may last from one frame to "
            f"{_LONGEST_SECONDS} s; give the video itself"
        )
    if spec:
        _check_crops(path, mouth, made_for, spec, frames)
    samples = (frames * SAMPLES_PER_FRAME,)
    if audio.shape != samples or audio.dtype.kind != "f" or not np.isfinite(audio).all():
        raise UserError(f"{path}: 'audio' must be {SAMPLES_PER_FRAME} finite floats a frame")
    points = _checked_points(path, points, frames) if landmarks else None

    scenes, nowhere = [Scene(frame, False, {}) for frame in range(frames)], np.zeros((68, 2))
    for frame in np.flatnonzero(found):
        scenes[frame].faces[1] = TrackedFace(
            person=1,
            landmarks=nowhere,
            size=0,
            yaw=0,
            pitch=0,
            roll=0,
            lips=np.zeros(FEATURES),
            mouth=mouth[frame] if spec else None,
            points=None if points is None else points[frame],
        )
    sound = audio.astype(np.float32).reshape(frames, -1)
    return Window(0, frames, scenes, np.zeros(frames), sound, np.zeros(frames))


def _check_crops(
    path: Path, mouth: np.ndarray, made_for: str | None, spec: CropSpec, frames: int
) -> None:
    shape = (frames, *spec.shape)
    if mouth.shape != shape or mouth.dtype != np.uint8 or made_for not in (None, spec.key):
        raise UserError(
            f"{path}: the model reads {spec.key} crops of uint8, one for each value of 'found'; "
            f"{_REMAKE}"
        )


def _checked_points(path: Path, points: np.ndarray | None, frames: int) -> np.ndarray:
    # The file's 'landmarks' are no substitute: they are interpolated between keyframes.
    if points is None:
        raise UserError(f"{path}: lacks 'points', the landmarks that this model reads; {_REMAKE}")
    if points.shape != (frames, 68, 2) or points.dtype.kind != "f" or not np.isfinite(points).all():
        raise UserError(f"{path}: 'points' must be 68 x 2 finite floats a frame; {_REMAKE}")
    return points.astype(np.float32)
