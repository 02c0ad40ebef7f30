"""Converting a video's YUV values, in SDR or HDR, to full-range 8-bit grey or RGB."""

from functools import cache
from typing import NamedTuple

import numpy as np

_PQ, _HLG = 16, 18  # the two HDR transfer functions, as ITU-T H.273 numbers them
_BT2020 = 9  # colour primaries, as H.273 numbers them
# The weights of red and blue in luma (Kr, Kb), by H.273 matrix number: BT.709 and BT.2020.
_RED_AND_BLUE = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593), 10: (0.2627, 0.0593)}
_BT601_RED_AND_BLUE = 0.299, 0.114
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(  # ITU-R BT.2407
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
_WHITE_NITS = 203  # diffuse white in HDR, ITU-R BT.2408
_KNEE = 0.75  # light above this share of white is compressed, not clipped


class Encoding(NamedTuple):
    """The bit depth, range and colour metadata of a frame's Y, U and V planes."""

    bits: int
    full_range: bool
    matrix: int
    transfer: int
    primaries: int

    @property
    def hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)

    @property
    def black(self) -> tuple[int, int, int]:
        """The Y, U and V values of black."""
        middle = 1 << (self.bits - 1)
        return 0 if self.full_range else middle // 8, middle, middle

    def grey(self, luma: np.ndarray) -> np.ndarray:
        """Convert SDR luma to full-range uint8."""
        import cv2

        levels = _grey_levels(self)
        return cv2.LUT(luma, levels) if self.bits == 8 else levels.take(luma, mode="clip")

    def rgb(self, yuv: np.ndarray) -> np.ndarray:
        """Convert (H, W, 3) YUV to uint8 RGB, with tone mapping if it is HDR."""
        import cv2

        if self.bits == 8 and not self.hdr:
            return cv2.transform(yuv, 255 * _yuv_to_rgb(self))
        signal = cv2.transform(yuv.astype(np.float32), _yuv_to_rgb(self)).clip(0, 1)
        return cv2.convertScaleAbs(self._tone_map(signal) if self.hdr else signal, alpha=255)

    def _tone_map(self, signal: np.ndarray) -> np.ndarray:
        light = (_pq_nits(signal) if self.transfer == _PQ else _hlg_nits(signal)) / _WHITE_NITS
        if self.primaries == _BT2020:
            light = np.maximum(light @ _BT2020_TO_BT709.T, 0)
        excess = np.maximum(light - _KNEE, 0)
        light += excess / (1 + excess / (1 - _KNEE)) - excess
        return light ** (1 / 2.4)  # ITU-R BT.1886


def _spans(encoding: Encoding) -> np.ndarray:
    """The width of the nominal range of stored values, for each of Y, U and V."""
    if encoding.full_range:
        return np.full(3, 2**encoding.bits - 1)
    return np.array([219, 224, 224]) * 2 ** (encoding.bits - 8)


@cache
def _grey_levels(encoding: Encoding) -> np.ndarray:
    levels = (np.arange(2**encoding.bits) - encoding.black[0]) / _spans(encoding)[0]
    return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)


@cache
def _yuv_to_rgb(encoding: Encoding) -> np.ndarray:
    """The (3, 4) affine map from stored values to RGB in [0, 1]."""
    red, blue = _RED_AND_BLUE.get(encoding.matrix, _BT601_RED_AND_BLUE)
    luma = np.array([red, 1 - red - blue, blue])
    from_rgb = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    linear = np.linalg.inv(np.array(from_rgb)) / _spans(encoding)
    return np.column_stack([linear, -linear @ encoding.black])


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    """Convert a perceptual quantiser (PQ) signal to cd/m^2 (ITU-R BT.2100, table 4)."""
    root = signal ** (1 / 78.84375)
    ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """Convert hybrid log-gamma (HLG) to cd/m^2 on a 1000 cd/m^2 display (BT.2100, table 5)."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return 1000 * scene * (scene @ _BT2020_LUMINANCE)[..., None] ** 0.2
