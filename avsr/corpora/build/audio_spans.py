"""Reading many spans of a recording's audio in one pass."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.example import framed
from avsr.media.source import Source


def read_audio_spans(source: Source, spans: Iterable[range]) -> Iterator[np.ndarray]:
    """Yield (T, 640) samples for each span of T frames, with zeros past the end of the audio.

    The spans must be in order of their starts.
    """
    held, first = np.zeros(0, np.float32), 0  # samples
    with closing(source.sound()) as blocks:
        for span in spans:
            start, end = span.start * SAMPLES_PER_FRAME, span.stop * SAMPLES_PER_FRAME
            while first + len(held) < end and (block := next(blocks, None)) is not None:
                spent = min(start - first, len(held))
                held, first = np.concatenate([held[spent:], block]), first + spent
            yield framed(held[start - first : end - first], len(span))
