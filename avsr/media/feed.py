"""A `Source` for a camera and microphone, whose recording can be read only once, as it happens."""

from collections.abc import Generator, Iterable
from queue import SimpleQueue

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.errors import UserError
from avsr.media.picture import Picture
from avsr.media.source import checked_frames, checked_samples, picture_of
from avsr.media.video import mark_cuts

# 40 ms: an (H, W, 3) RGB or (H, W) grey uint8 image, and 640 samples at 16 kHz. Either may be None.
Moment = tuple[np.ndarray | None, np.ndarray | None]

_BLOCK_FRAMES = 5  # the sound is passed on this often, rather than once a second


class FeedSource:
    """Reads `feed` on the thread that reads the pictures. The sound is for a second thread."""

    name, seconds = "the camera", 0.0

    def __init__(self, feed: Iterable[Moment], keeps_sound: bool = True) -> None:
        self.warnings: list[str] = []
        self.frames_read = 0
        self._feed, self._keeps_sound = feed, keeps_sound
        self._blocks: SimpleQueue[np.ndarray | None] = SimpleQueue()

    def pictures(self) -> Generator[Picture | None, None, None]:
        block: list[np.ndarray] = []

        def read() -> Generator[Picture | None, None, None]:
            for image, samples in self._feed:
                self.frames_read += 1
                if self._keeps_sound:
                    block.append(_mono(samples))
                if len(block) == _BLOCK_FRAMES:
                    self._blocks.put(np.concatenate(block))
                    block.clear()
                yield None if image is None else picture_of(checked_frames(image[None])[0])

        try:
            yield from mark_cuts(read())
        finally:
            if block:
                self._blocks.put(np.concatenate(block))
            self._blocks.put(None)

    def sound(self) -> Generator[np.ndarray, None, None]:
        while (block := self._blocks.get()) is not None:
            yield block


def _mono(samples: np.ndarray | None) -> np.ndarray:
    if samples is None:
        return np.zeros(SAMPLES_PER_FRAME, np.float32)
    samples = checked_samples(samples)
    if len(samples) != SAMPLES_PER_FRAME:
        raise UserError(f"samples: has {len(samples)}; give {SAMPLES_PER_FRAME} with each frame")
    scale = 32768 if samples.dtype == np.int16 else 1
    return np.nan_to_num(samples.mean(axis=1) / scale).astype(np.float32)
