"""Rendering the cartoon talking face of the synthetic demo corpus.

The face is drawn on a 256x256 canvas, whose pixels are the unit here, and then scaled and cropped.
"""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np

from avsr.clock import FPS
from avsr.corpora.demo.phonemes import Mouth
from avsr.corpora.demo.script import ClipPlan, Colour, Speaker, interpolate_targets

_SIDE = 176  # of an output frame, in pixels
_ZOOM = 0.75  # output pixels per canvas pixel
_MIDDLE, _EYE_LINE, _MOUTH_LINE = 129, 94, 158
_MOUTH_ROWS = 20  # rows either side of the mouth line that its opening can cover
_SHIFT = 4  # OpenCV takes coordinates with this many fractional bits
_ACROSS = np.linspace(-1, 1, 21)
_BACKGROUND, _SHIRT = (96, 140, 172), (60, 66, 84)
_WHITE, _DARK, _TONGUE = (240, 238, 230), (36, 16, 20), (214, 116, 122)


def film(take: ClipPlan) -> Iterator[np.ndarray]:
    """Yield the (176, 176, 3) RGB frames of a clip. `take` holds its speaker and timed phones."""
    random = np.random.default_rng(take.seed)
    times = np.arange(take.frames) / FPS
    targets = [phone.phoneme.mouth for phone in take.phones]
    shapes = interpolate_targets(take.phones, targets, times, hold=0.5)
    shapes[:, 0] *= random.uniform(0.92, 1.08)
    # The head sways slowly: degrees of tilt, and pixels across and down.
    phases = 2 * np.pi * (random.uniform(0.15, 0.4, 3) * times[:, None] + random.random(3))
    sways = np.sin(phases) * (2.0, 2.5, 1.5)
    zoom = _ZOOM * random.uniform(0.97, 1.03)
    for shape, (tilt, across, down) in zip(shapes, sways, strict=True):
        canvas = _face_without_mouth(take.speaker).copy()
        _draw_mouth(canvas, Mouth(*shape), take.speaker)
        pose: np.ndarray = cv2.getRotationMatrix2D((_MIDDLE, 116), tilt, zoom)
        pose[:, 2] += (_SIDE / 2 - _MIDDLE + across, _SIDE / 2 - 116 + down)
        yield cv2.warpAffine(canvas, pose, (_SIDE, _SIDE), borderMode=cv2.BORDER_REPLICATE)


@cache
def _face_without_mouth(speaker: Speaker) -> np.ndarray:
    """Draw the static parts of the face."""
    canvas: np.ndarray = np.full((256, 256, 3), _BACKGROUND, np.uint8)
    skin, cheek = speaker.skin, 60 * speaker.face_width
    _ellipse(canvas, 0, 84, cheek + 9, 72, speaker.hair)
    _ellipse(canvas, 0, 262, 110, 48, _SHIRT)
    _ellipse(canvas, 0, 196, 33, 38, _shade(skin, 0.72))
    for side in (-1, 1):
        _ellipse(canvas, side * (cheek + 1), 112, 8, 17, _shade(skin, 0.85))
    _ellipse(canvas, 0, 118, cheek, 82, _shade(skin, 0.9))
    _ellipse(canvas, 0, 117, cheek - 6, 77, skin)
    _ellipse(canvas, 0, 38, cheek - 14, 17, speaker.hair)
    for side in (-1, 1):
        _ellipse(canvas, side * 26, _EYE_LINE - 1, 17, 10, _shade(skin, 0.82))
        _ellipse(canvas, side * 8, 116, 3, 17, _shade(skin, 0.85))
    _ellipse(canvas, 0, 133, 14, 6, _shade(skin, 0.75))
    _ellipse(canvas, 0, 126, 6, 7, _shade(skin, 1.06))
    canvas = cv2.GaussianBlur(canvas, (0, 0), 1.8)
    for side in (-1, 1):
        _ellipse(canvas, side * 28, _EYE_LINE - 15, 15, 2.5, _shade(speaker.hair, 0.7))
        _ellipse(canvas, side * 27, _EYE_LINE - 1, 11.5, 5.5, _DARK)
        _ellipse(canvas, side * 27, _EYE_LINE, 10.5, 4.5, _WHITE)
        _ellipse(canvas, side * 27, _EYE_LINE - 0.5, 4.6, 4.6, _shade(speaker.hair, 0.8))
        _ellipse(canvas, side * 27, _EYE_LINE - 0.5, 2, 2, _DARK)
        _ellipse(canvas, side * 6.5, 134, 3, 1.6, _shade(skin, 0.4))
    return canvas


def _draw_mouth(canvas: np.ndarray, mouth: Mouth, speaker: Speaker) -> None:
    half_width = speaker.mouth_size * (14 + 12 * mouth.width)
    gap = speaker.mouth_size * 20 * mouth.opening
    thickness = 4 + 3 * mouth.rounding
    top, bottom = _MOUTH_LINE - 0.35 * gap, _MOUTH_LINE + 0.65 * gap  # the jaw moves more
    lips = _lip_outline(half_width, top - thickness, bottom + 1.3 * thickness, mouth.rounding)
    _fill(canvas, lips, speaker.lips)

    # Teeth and tongue are drawn on a separate layer, which shows through the open lips.
    band = canvas[_MOUTH_LINE - _MOUTH_ROWS : _MOUTH_LINE + _MOUTH_ROWS]
    inside = np.full_like(band, _DARK)
    top, bottom = (y - _MOUTH_LINE + _MOUTH_ROWS for y in (top, bottom))
    _ellipse(inside, 0, bottom + 2, 40, 0.1 + 3.5 * mouth.teeth, _shade(_WHITE, 0.85))
    _ellipse(inside, 0, bottom + 1, 0.45 * half_width, 0.1 + 0.9 * gap * mouth.tongue, _TONGUE)
    _ellipse(inside, 0, top - 1, 40, 0.1 + 4.5 * mouth.teeth, _WHITE)
    opening = _lip_outline(
        half_width - 2 - 3 * mouth.rounding, top, bottom, mouth.rounding, _MOUTH_ROWS
    )
    mask = np.zeros(inside.shape[:2], np.uint8)
    _fill(mask, opening, (255, 255, 255))
    weight = mask.astype(np.float32) / 255
    band[:] = cv2.blendLinear(inside, band, weight, 1 - weight)


def _lip_outline(
    half_width: float, top: float, bottom: float, rounding: float, line: float = _MOUTH_LINE
) -> np.ndarray:
    """An outline (points, 2) whose corners lie on `line` and are pointed unless it is rounded."""
    x = _MIDDLE + half_width * _ACROSS
    bulge = (1 - _ACROSS**2) ** (0.8 - 0.35 * rounding)
    upper = np.stack([x, line + (top - line) * bulge], axis=1)
    lower = np.stack([x, line + (bottom - line) * bulge], axis=1)
    return np.concatenate([upper, lower[::-1]])


def _fill(canvas: np.ndarray, outline: np.ndarray, colour: Colour) -> None:
    points = np.rint(outline * 2**_SHIFT).astype(np.int32)
    cv2.fillPoly(canvas, [points], colour, cv2.LINE_AA, _SHIFT)


def _ellipse(
    canvas: np.ndarray, x: float, y: float, half_width: float, half_height: float, colour: Colour
) -> None:
    """`x` counts from the middle of the face."""
    x, y, a, b = (round(value * 2**_SHIFT) for value in (_MIDDLE + x, y, half_width, half_height))
    cv2.ellipse(canvas, (x, y), (a, b), 0, 0, 360, colour, cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(value * factor)) for value in colour)
    return red, green, blue
