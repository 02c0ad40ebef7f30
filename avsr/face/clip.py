"""A file's mouth crops, alone or with its sound."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from avsr.clock import CODEC_PADDING, SAMPLES_PER_FRAME
from avsr.errors import UserError
from avsr.face.crop import Tracked, crop_mouths
from avsr.face.landmarks import measure
from avsr.face.points import aligned_points
from avsr.face.spec import CropSpec
from avsr.face.track import Tracker
from avsr.media.audio import read_audio
from avsr.media.picture import Picture
from avsr.media.video import read_pictures

Landmarks = np.ndarray  # (T, 68, 2) float32 in upright, square pixels; NaN where there is no face

_STANDARD = CropSpec()
_NO_FACE = np.full((68, 2), np.nan, np.float32)


@dataclass(frozen=True)
class Mouths:
    mouth: np.ndarray  # (T, H, W) or (T, H, W, 3) uint8; black where there is no face
    found: np.ndarray  # (T,) bool
    landmarks: Landmarks
    warnings: list[str]  # one line each, naming the file


@dataclass(frozen=True)
class Clip(Mouths):
    audio: np.ndarray  # (640 T,) float32
    has_audio: bool


def read_mouths(
    path: Path, spec: CropSpec = _STANDARD, landmarks: Landmarks | None = None
) -> Mouths:
    """The crops of one face. Given the `landmarks` of an earlier reading, no face is looked for."""
    return _read(path, spec, landmarks, samples=0)


def read_clip(path: Path, spec: CropSpec = _STANDARD) -> Clip:
    """Crops and sound of the same length, that of the longer."""
    warnings: list[str] = []
    sound = read_audio(path, warnings)
    mouths = _read(path, spec, None, samples=0 if sound is None else len(sound))
    if not len(mouths.found):
        raise UserError(f"{path}: holds neither pictures nor sound; check that it plays")
    audio = np.zeros(len(mouths.found) * SAMPLES_PER_FRAME, np.float32)
    if sound is not None:
        audio[: len(sound)] = sound[: len(audio)]
    warnings = list(dict.fromkeys(warnings + mouths.warnings))
    return Clip(mouths.mouth, mouths.found, mouths.landmarks, warnings, audio, sound is not None)


def read_points(path: Path, landmarks: Landmarks) -> np.ndarray:
    """The landmark stream, as `aligned_points` gives it, of the face that has these `landmarks`.

    Those are interpolated between keyframes, which hides speech, so every frame is measured here.
    """
    measured = landmarks.astype(np.float32)
    with closing(read_pictures(path, [])) as pictures:
        for frame, (picture, rough) in enumerate(_pair(path, pictures, landmarks)):
            if picture is not None and rough is not None:
                measured[frame] = measure(picture, rough)
    return aligned_points(landmarks, measured)


def _read(path: Path, spec: CropSpec, landmarks: Landmarks | None, samples: int) -> Mouths:
    """The crops, with black frames added to cover `samples` of sound."""
    warnings: list[str] = []
    blank = np.zeros(spec.shape, np.uint8), _NO_FACE
    pixels, points = bytearray(), bytearray()  # these grow in place, unlike arrays
    with (
        closing(read_pictures(path, warnings)) as pictures,
        closing(read_pictures(path, [])) as preview,
    ):
        tracker = Tracker(preview)
        tracked = tracker.track(pictures) if landmarks is None else _pair(path, pictures, landmarks)
        for crop in crop_mouths(tracked, spec):
            image, face = crop or blank
            pixels += image.tobytes()
            points += face.tobytes()
    frames = len(points) // _NO_FACE.nbytes
    if not frames or samples > (frames + CODEC_PADDING) * SAMPLES_PER_FRAME:
        for _ in range(frames * SAMPLES_PER_FRAME, samples, SAMPLES_PER_FRAME):
            pixels += blank[0].tobytes()
            points += _NO_FACE.tobytes()
    landmarks = np.frombuffer(points, np.float32).reshape(-1, 68, 2)
    found = ~np.isnan(landmarks[:, 0, 0])
    if frames and not found.any():
        warnings.append(f"{path}: no face was found; the lips need a lit face, seen from the front")
    if tracker.saw_several:
        warnings.append(f"{path}: several faces; one was followed, so crop the video to choose")
    mouth = np.frombuffer(pixels, np.uint8).reshape(-1, *spec.shape)
    return Mouths(mouth, found, landmarks, warnings)


def _pair(
    path: Path, pictures: Iterable[Picture | None], landmarks: Landmarks
) -> Iterator[Tracked]:
    past_end: Any = object()
    for picture, points in zip_longest(pictures, landmarks.astype(np.float32), fillvalue=past_end):
        found = points is not past_end and not np.isnan(points).any()
        if points is past_end or (found and picture is past_end):
            raise UserError(f"{path}: its saved landmarks are of another video; find them again")
        if picture is not past_end:
            yield picture, points if found else None
