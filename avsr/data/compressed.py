"""JPEG compression of mouth-crop videos in Kaldi archives, with random access to their frames.

A "strip" is one JPEG image of a few frames stacked vertically. An archive entry is "JPG", five
uint32s (frames, height, width, channels, frames per strip), each strip's size, and the strips.
"""

import os
import struct
from io import BufferedReader

import numpy as np

from avsr.media.libraries import require

MAGIC = b"JPG"
BYTES_A_FRAME = 1500  # size limit per frame of up to 96x96 pixels; scaled up for larger crops

_HEADER = struct.Struct("<5I")
_SIZE = np.dtype("<u4")
_STRIP = 8  # frames; longer strips are 1% smaller, but a partial read decodes more unused frames
_QUALITIES = range(85, 0, -6)  # tried in turn until the strip is small enough
_BLOCK = 8  # JPEG's block size; frame heights are padded to it, so that no block spans two frames


def compressed(crops: np.ndarray) -> bytes:
    """Encode uint8 crops of shape (frames, height, width[, 3]) as an archive entry."""
    require("cv2")
    frames, height, width, *colour = crops.shape
    strips = [_encoded(crops[first : first + _STRIP]) for first in range(0, frames, _STRIP)]
    header = _HEADER.pack(frames, height, width, 3 if colour else 1, _STRIP)
    return b"".join([MAGIC, header, np.array([len(x) for x in strips], _SIZE).tobytes(), *strips])


def _encoded(crops: np.ndarray) -> bytes:
    import cv2

    frames, height, width, *colour = crops.shape
    max_bytes = frames * BYTES_A_FRAME * max(1, height * width / 96**2)
    max_bytes -= len(MAGIC) + _HEADER.size + _SIZE.itemsize
    padded = crops[:, np.arange(height + -height % _BLOCK).clip(max=height - 1)]
    picture = padded.reshape(-1, width, *colour)[..., :: -1 if colour else 1]  # OpenCV's BGR
    options = [cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    options += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
    for quality in _QUALITIES:
        strip = cv2.imencode(".jpg", picture, [*options, cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        if len(strip) <= max_bytes:
            break
    return strip.tobytes()


class CompressedCrops:
    """A reader of the compressed entry that starts at the current position of `file`."""

    dtype = np.dtype(np.uint8)

    def __init__(self, file: BufferedReader) -> None:
        header = _read(file, len(MAGIC) + _HEADER.size)[len(MAGIC) :]
        frames, height, width, channels, self._strip = _HEADER.unpack(header)
        if not self._strip:
            raise ValueError("damaged")
        self.shape: tuple[int, ...] = (frames, height, width, *([3] if channels == 3 else []))
        self._sizes = np.frombuffer(_read(file, -(-frames // self._strip) * _SIZE.itemsize), _SIZE)
        self._file = file

    def fill(self, rows: np.ndarray, first: int) -> None:
        """Decode the frames from `first` on into `rows`."""
        require("cv2")
        import cv2

        _, height, *row = self.shape
        mode = cv2.IMREAD_COLOR_RGB if len(row) == 2 else cv2.IMREAD_GRAYSCALE
        number, skipped = divmod(first, self._strip)
        self._file.seek(int(self._sizes[:number].sum()), os.SEEK_CUR)
        while len(rows):
            data = np.frombuffer(_read(self._file, int(self._sizes[number])), np.uint8)
            picture = cv2.imdecode(data, mode) if len(data) else None
            if picture is None:
                raise ValueError("damaged")
            frames = picture.reshape(-1, height + -height % _BLOCK, *row)
            wanted = rows[: self._strip - skipped]
            wanted[:] = frames[skipped : skipped + len(wanted), :height]
            rows, number, skipped = rows[len(wanted) :], number + 1, 0


def _read(file: BufferedReader, size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise EOFError("cut short")
    return data
