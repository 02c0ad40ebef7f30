"""A user's clip as an example: from a media file, or from the `.npz` that `avsr roi` writes."""

import zipfile
from pathlib import Path

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.console import log
from avsr.data.example import Example, framed
from avsr.errors import UserError
from avsr.face.clip import read_clip
from avsr.face.spec import CropSpec
from avsr.media.container import MediaFile

LONGEST_SECONDS = 120


def read_example(path: Path, spec: CropSpec) -> Example:
    """Without the picture if it has no face, and without the sound if it is silent."""
    read = _read_arrays if path.suffix.lower() == ".npz" else _read_media
    mouth, found, audio = read(path, spec)
    _check_length(path, len(found) / FPS)
    arrays = {"video": mouth, "found": found} if found.any() else {}
    if audio.any():
        arrays["audio"] = framed(audio, len(found))
    return Example(path.name, arrays)


def _read_media(path: Path, spec: CropSpec) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    with MediaFile(path, []) as file:
        _check_length(path, (file.container.duration or 0) / 1e6)
    clip = read_clip(path, spec)
    for warning in clip.warnings:
        log.warning("%s", warning)
    return clip.mouth, clip.found, clip.audio


def _read_arrays(path: Path, spec: CropSpec) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    try:
        with np.load(path) as arrays:
            mouth, found, audio = (arrays[name] for name in ("mouth", "found", "audio"))
            made_for = str(arrays["crop"]) if "crop" in arrays else spec.key
    except FileNotFoundError:
        raise UserError(f"{path}: no such file; check the path") from None
    except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
        raise UserError(f"{path}: lacks mouth, found or audio; write it with avsr roi") from None
    shape = (found.size, spec.height, spec.width, *([3] if spec.colour else []))
    if mouth.shape != shape or mouth.dtype != np.uint8 or made_for != spec.key:
        raise UserError(
            f"{path}: the model reads {spec.key} crops of uint8, one for each value of 'found'; "
            "give it the video, or run avsr roi with the model's --config"
        )
    samples = (found.size * SAMPLES_PER_FRAME,)
    if audio.shape != samples or audio.dtype.kind != "f" or not np.isfinite(audio).all():
        raise UserError(f"{path}: 'audio' must be {SAMPLES_PER_FRAME} finite floats a frame")
    return mouth, found.ravel().astype(bool), audio.astype(np.float32)


def _check_length(path: Path, seconds: float) -> None:
    if seconds > LONGEST_SECONDS:
        raise UserError(
            f"{path}: lasts {seconds:.0f} s, and a clip may last {LONGEST_SECONDS}; cut it in parts"
        )
