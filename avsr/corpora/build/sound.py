"""Parts of a recording's sound, taken in one pass."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.example import framed
from avsr.media.source import Source


def sounds_at(source: Source, spans: Iterable[range]) -> Iterator[np.ndarray]:
    """(T, 640) for each span of frames, in the order of their starts; zeros past the end."""
    held, first = np.zeros(0, np.float32), 0  # samples
    with closing(source.sound()) as blocks:
        for span in spans:
            start, end = span.start * SAMPLES_PER_FRAME, span.stop * SAMPLES_PER_FRAME
            while first + len(held) < end and (block := next(blocks, None)) is not None:
                spent = min(start - first, len(held))
                held, first = np.concatenate([held[spent:], block]), first + spent
            yield framed(held[start - first : end - first], len(span))
