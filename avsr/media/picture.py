"""A decoded video frame, of which only the requested regions are converted to grey or RGB."""

from __future__ import annotations

import math
import re
from functools import cache, cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from avsr.media.colour import Encoding

if TYPE_CHECKING:
    from av import VideoFrame
    from av.video.plane import VideoPlane

THUMBNAIL_SIDE = 24
_PLANAR_YUV = re.compile(r"yuv[aj]?4\d\dp(?:(\d+)le)?")
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG
_ALIASING_STEP = 1.2  # source pixels to an output pixel, above which detail must be filtered out


class Picture:
    """A frame as a player shows it: upright and in square pixels. `size` is its (width, height).

    Coordinates are (x, y), with pixel centres at whole numbers. A *window* is a (3, 3) affine
    map from the pixels of an output image to those coordinates. `to_stored` is the map from those
    coordinates to the pixels of the decoded `frame`.
    """

    def __init__(self, frame: VideoFrame, size: tuple[float, float], to_stored: np.ndarray) -> None:
        self.size = size
        self.cut = False  # whether a new shot starts here
        self.frame = frame
        self._to_stored = to_stored

    def view(
        self, window: np.ndarray, width: int, height: int, colour: bool, chroma_step: int = 1
    ) -> np.ndarray:
        """Crop and resample a window to uint8 (height, width) grey or (height, width, 3) RGB.

        Pixels outside the frame are black. A `chroma_step` of 2 samples colour at half the
        resolution, as most video stores it, which is faster.
        """
        import cv2

        encoding, luma, chroma = self._stored
        stored = self._to_stored @ window
        channels = [_warp(luma, stored, width, height, encoding.black[0])]
        if not colour and not encoding.hdr:
            return encoding.grey(channels[0])
        coarse = stored @ scaling(chroma_step, chroma_step)
        size = width // chroma_step, height // chroma_step
        for plane in chroma:
            values = _values(plane, encoding.bits)
            to_plane = _subsampling(luma.shape, values.shape) @ coarse
            part = _warp(values, to_plane, *size, encoding.black[1])
            channels.append(cv2.resize(part, (width, height)))
        rgb = encoding.rgb(cv2.merge(channels))
        return rgb if colour else cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)

    def rgb(self, width: int | None = None) -> np.ndarray:
        """The whole picture, scaled to `width` if given, with the even sides that encoders need."""
        scale = 1 if width is None else width / self.size[0]
        columns, rows = (2 * max(round(scale * side / 2), 1) for side in self.size)
        window = scaling(self.size[0] / columns, self.size[1] / rows)
        return self.view(window, columns, rows, colour=True)

    def thumbnail(self, window: np.ndarray | None = None) -> np.ndarray:
        """A 24x24 grey thumbnail of a window or of the whole frame, for cheap change detection."""
        import cv2

        encoding, luma, _ = self._stored
        size = THUMBNAIL_SIDE, THUMBNAIL_SIDE
        if window is None:
            samples = cv2.resize(luma, size, interpolation=cv2.INTER_NEAREST)
        else:
            flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            samples = cv2.warpAffine(luma, (self._to_stored @ window)[:2], size, flags=flags)
        return samples if encoding.bits == 8 else encoding.grey(samples)

    @cached_property
    def _stored(self) -> tuple[Encoding, np.ndarray, tuple[VideoPlane, ...]]:
        """The encoding, the luma array and the two chroma planes, which are read only on demand."""
        frame = self.frame
        if (bits := _yuv_bits(frame.format.name)) is None:
            bits = 8
            frame = frame.reformat(
                format="yuv444p", dst_colorspace="ITU601", dst_color_range="JPEG", threads=1
            )
        full_range, planes = frame.color_range == _FULL_RANGE, frame.planes
        encoding = Encoding(
            bits, full_range, frame.colorspace, frame.color_trc, frame.color_primaries
        )
        return encoding, _values(planes[0], bits), planes[1:3]


def pixels(picture: Picture | None) -> int:
    """The number of pixels that the picture stores, as a measure of its memory."""
    return 0 if picture is None else picture.frame.width * picture.frame.height


def difference(thumbnail: np.ndarray, other: np.ndarray) -> float:
    """The mean absolute difference between two thumbnails, in grey levels."""
    import cv2

    return cv2.norm(thumbnail, other, cv2.NORM_L1) / thumbnail.size


def scaling(x: float, y: float) -> np.ndarray:
    """The (3, 3) affine map of pixel coordinates when an image is resized by factors `x`, `y`."""
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


@cache
def _yuv_bits(pixel_format: str) -> int | None:
    """The bit depth of a planar YUV format, or None for any other format."""
    match = _PLANAR_YUV.fullmatch(pixel_format)
    return int(match[1] or 8) if match else None


def _values(plane: VideoPlane, bits: int) -> np.ndarray:
    """View a plane as an array. Rows are padded, and run upwards if `line_size` is negative."""
    kind = np.uint8 if bits == 8 else np.uint16
    rows = np.frombuffer(cast(bytes, plane), kind).reshape(plane.height, -1)
    return rows[:: 1 if plane.line_size > 0 else -1, : plane.width]


@cache
def _subsampling(luma: tuple[int, int], plane: tuple[int, int]) -> np.ndarray:
    return scaling(1 / round(luma[1] / plane[1]), 1 / round(luma[0] / plane[0]))


def _warp(plane: np.ndarray, window: np.ndarray, width: int, height: int, black: int) -> np.ndarray:
    import cv2

    (a, b, x), (c, d, y) = window[:2].tolist()
    steps = math.hypot(a, b), math.hypot(c, d)
    if max(steps) > _ALIASING_STEP:
        xs = [x + a * i + b * j for i in (-2, width + 1) for j in (-2, height + 1)]
        ys = [y + c * i + d * j for i in (-2, width + 1) for j in (-2, height + 1)]
        plane, to_part = _low_pass(plane, xs, ys, steps)
        window = to_part @ window
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(plane, window[:2], (width, height), flags=flags, borderValue=(black,))


def _low_pass(
    plane: np.ndarray, xs: list[float], ys: list[float], steps: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """Crop `plane` to the points (`xs`, `ys`), and blur it for sampling every `steps` pixels.

    Returns the crop, and the affine map from the plane's coordinates to the crop's.
    """
    import cv2

    # Averaging whole blocks first keeps the blur's cost the same for a face of any size.
    block_x, block_y = (max(int(step / 2), 1) for step in steps)
    left, top = max(int(min(xs)), 0), max(int(min(ys)), 0)
    columns = int(min(max(xs) + 1, plane.shape[1]) - left) // block_x
    rows = int(min(max(ys) + 1, plane.shape[0]) - top) // block_y
    if min(columns, rows) < 1:
        return plane, np.eye(3)
    part = plane[top : top + rows * block_y, left : left + columns * block_x]
    if block_x * block_y > 1:
        part = cv2.resize(part, (columns, rows), interpolation=cv2.INTER_AREA)
    sigma_x, sigma_y = (
        0.45 * math.sqrt(max(step**2 - 1, 0.01))
        for step in (steps[0] / block_x, steps[1] / block_y)
    )
    to_part = scaling(1 / block_x, 1 / block_y)
    to_part[:2, 2] -= left / block_x, top / block_y
    return cv2.GaussianBlur(part, (0, 0), sigmaX=sigma_x, sigmaY=sigma_y), to_part
