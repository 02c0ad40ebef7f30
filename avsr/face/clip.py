"""Reading a whole video file (a clip) as the speaker's mouth crops, with or without its audio.

A mouth crop is an H x W image centred on the mouth of an aligned face; `CropSpec` sets its size.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from avsr.clock import CODEC_PADDING, SAMPLES_PER_FRAME
from avsr.errors import UserError
from avsr.face.choice import Span
from avsr.face.crop import (
    MouthTrack,
    crop_tracks,
    measure_tracks,
    smooth,
    wrong_video_error,
)
from avsr.face.recording import WHOLE, read_speakers
from avsr.face.spec import CropSpec
from avsr.media.audio import read_audio
from avsr.media.container import MediaFile, check_recording
from avsr.media.video import read_pictures

_DEFAULT_SPEC = CropSpec()


@dataclass(frozen=True)
class Mouths:
    """The mouth crops and landmarks of T frames, at 25 frames a second."""

    mouth: np.ndarray  # (T, H, W) or (T, H, W, 3) uint8; black where there is no face
    found: np.ndarray  # (T,) bool: whether a face was detected
    landmarks: np.ndarray  # (T, 68, 2) float32 in pixels as displayed; NaN without a face
    warnings: list[str]  # one line each, naming the file
    anchors: np.ndarray = field(kw_only=True)  # (T, 4) eye, nose and mouth centres as x + iy
    doubt: str = field(default="", kw_only=True)  # why the face may not be the speaker's, or ""

    @staticmethod
    def of(crops: np.ndarray, track: MouthTrack, warnings: list[str], doubt: str = "") -> "Mouths":
        return Mouths(
            crops,
            track.found,
            track.landmarks,
            warnings,
            anchors=track.anchors,
            doubt=doubt,
        )


@dataclass(frozen=True)
class Clip(Mouths):
    """Mouth crops together with the 16 kHz mono sound of the same frames."""

    audio: np.ndarray  # (T * 640,) float32
    has_audio: bool


def read_mouths(
    path: Path | str, spec: CropSpec = _DEFAULT_SPEC, landmarks: np.ndarray | None = None
) -> Mouths:
    """Read the speaker's mouth crops from a video file.

    If the `landmarks` from an earlier reading of the same file are given, face detection is
    skipped.
    """
    path = Path(path)
    if landmarks is None:
        return _read_speaker(path, spec, partial(read_audio, path))
    warnings: list[str] = []
    track = _track_from_landmarks(path, landmarks, warnings)
    return Mouths.of(crop_tracks(path, {WHOLE: track}, spec)[WHOLE], track, warnings)


def read_clip(
    path: Path | str, spec: CropSpec = _DEFAULT_SPEC, audio_track: int | None = None
) -> Clip:
    """Read the speaker's mouth crops and the sound, padding the shorter to the longer.

    `audio_track` counts from 1. By default, the main track that has sound is read.
    """
    path, warnings = Path(path), list[str]()
    with MediaFile(path, []) as media:
        check_recording(media)
    sound = read_audio(path, warnings, audio_track)
    mouths = _read_speaker(path, spec, lambda: sound)
    frames = len(mouths.found)
    audio_frames = 0 if sound is None else -(-len(sound) // SAMPLES_PER_FRAME)
    length = audio_frames if not frames or audio_frames > frames + CODEC_PADDING else frames
    if not length:
        raise UserError(f"{path}: holds neither pictures nor sound; check that it plays")
    audio = np.zeros(length * SAMPLES_PER_FRAME, np.float32)
    if sound is not None:
        audio[: len(sound)] = sound[: len(audio)]
    return Clip(
        _padded(mouths.mouth, length, 0),
        _padded(mouths.found, length, 0),
        _padded(mouths.landmarks, length, np.nan),
        list(dict.fromkeys(warnings + mouths.warnings)),
        audio,
        has_audio=sound is not None,
        anchors=_padded(mouths.anchors, length, np.nan),
        doubt=mouths.doubt,
    )


def read_points(
    path: Path | str, landmarks: np.ndarray, anchors: np.ndarray | None = None
) -> np.ndarray:
    """The (T, 68, 2) input of models that read landmarks, for the face that `read_clip` found.

    The landmarks are measured again on every frame and aligned as the mouth crop is.
    """
    path = Path(path)
    track = (
        _track_from_landmarks(path, landmarks, [])
        if anchors is None
        else MouthTrack(landmarks, anchors)
    )
    return _padded(measure_tracks(path, {WHOLE: track})[WHOLE], len(landmarks), 0)


def read_precropped(path: Path, spec: CropSpec) -> Mouths:
    """Read a video that already is a mouth crop, such as Auto-AVSR's preparation writes.

    No face is detected, so there are no landmarks.
    """
    warnings: list[str] = []
    blank = np.zeros(spec.shape, np.uint8)
    pixels, found = bytearray(), []  # this grows in place, unlike an array
    with closing(read_pictures(path, warnings)) as pictures:
        for picture in pictures:
            if picture and picture.size != (spec.width, spec.height):
                raise UserError(
                    f"{path}: is {picture.size[0]:g}x{picture.size[1]:g}, and a prepared mouth "
                    f"crop is {spec.width}x{spec.height}; prepare it again"
                )
            crop = (
                picture.view(np.eye(3), spec.width, spec.height, spec.colour) if picture else blank
            )
            pixels += crop.tobytes()
            found.append(picture is not None)
    mouth = np.frombuffer(pixels, np.uint8).reshape(-1, *blank.shape)
    empty = MouthTrack.empty(0)
    return Mouths(mouth, np.array(found, bool), empty.landmarks, warnings, anchors=empty.anchors)


def _read_speaker(path: Path, spec: CropSpec, sound: Callable[[], np.ndarray | None]) -> Mouths:
    read = read_speakers(path, spec, {"clip": Span()}, sound)
    doubt, warnings = read.doubts.get("clip", "") if read.people else "", read.warnings
    if doubt:
        warnings.append(f"{path}: {doubt}; crop the video to the speaker")
    if len(read.crops[WHOLE]) and not read.people:
        warnings.append(f"{path}: no face was found; the lips need a lit face, seen from the front")
    return Mouths.of(read.crops[WHOLE], read.mouth_tracks[WHOLE], warnings, doubt)


def _padded(array: np.ndarray, length: int, value: float) -> np.ndarray:
    widths = [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1)
    return array if len(array) == length else np.pad(array, widths, constant_values=value)


def _track_from_landmarks(path: Path, landmarks: np.ndarray, warnings: list[str]) -> MouthTrack:
    """Smooth saved landmarks. The video is read because smoothing must stop at shot changes."""
    with closing(read_pictures(path, warnings)) as pictures:
        pairs = pairwise(chain([None], pictures))
        cuts = [bool(picture and picture.cut and picture is not last) for last, picture in pairs]
    if len(landmarks) < len(cuts) or not np.isnan(landmarks[len(cuts) :]).all():
        raise wrong_video_error(path)
    landmarks = landmarks[: len(cuts)].astype(np.float32)
    return MouthTrack(landmarks, smooth(landmarks, cuts))
