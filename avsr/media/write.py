"""Writing 25 fps frames and 16 kHz samples as an H.264 and AAC file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from avsr.clock import FPS, SAMPLE_RATE

_BT601 = 6  # matrix coefficients, as ITU-T H.273 numbers them


class ClipWriter:
    """Encodes a clip piece by piece. Frames and samples may be added in any interleaving."""

    def __init__(
        self, path: Path, width: int, height: int, preset: str = "ultrafast", quality: int = 20
    ) -> None:
        """`quality` is x264's constant rate factor; a higher one gives a smaller file."""
        import av

        # The path is made absolute, because FFmpeg reads a relative name with a colon as a URL.
        self._file = av.open(str(path.absolute()), "w")
        # One thread, so that the bytes do not depend on the number of cores.
        options = {"preset": preset, "crf": str(quality), "threads": "1"}
        self._video = self._file.add_stream("libx264", FPS, options)
        self._video.width, self._video.height, self._video.pix_fmt = width, height, "yuv420p"
        # PyAV converts RGB with BT.601. Without this tag, players assume BT.709 for large frames.
        self._video.codec_context.colorspace = _BT601
        self._audio = self._file.add_stream(
            "aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono"
        )
        self._frames = self._samples = 0

    def add_frame(self, picture: np.ndarray) -> None:
        """Append an (H, W, 3) uint8 RGB frame. Its sides must be even."""
        import av

        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts, self._frames = self._frames, self._frames + 1
        self._file.mux(self._video.encode(frame))

    def add_sound(self, samples: np.ndarray) -> None:
        """Append (N,) mono samples between -1 and 1."""
        import av

        sound = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "fltp", "mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, self._samples
        self._samples += len(samples)
        self._file.mux(self._audio.encode(sound))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            self._file.mux([*self._audio.encode(None), *self._video.encode(None)])


def write_clip(path: Path, frames: Iterable[np.ndarray], samples: np.ndarray) -> None:
    """Write (H, W, 3) RGB frames and (N,) mono samples to `path`."""
    pictures = iter(frames)
    first = next(pictures)
    with ClipWriter(path, first.shape[1], first.shape[0]) as writer:
        writer.add_sound(samples)
        for picture in chain([first], pictures):
            writer.add_frame(picture)
