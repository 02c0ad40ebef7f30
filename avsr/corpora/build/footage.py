"""Where a video's faces and cuts are, frame by frame."""

from bisect import bisect_left, bisect_right
from pathlib import Path

import numpy as np

from avsr.corpora.build.survey import Head, read_passages

_HEAD = np.dtype([(name, "i4" if name in ("frame", "person") else "f4") for name in Head._fields])


class Footage:
    """28 bytes for each face in each frame."""

    def __init__(self, journal: Path) -> None:
        parts, cuts, self.length = [np.zeros(0, _HEAD)], [], 0
        for passage in read_passages(journal):
            parts.append(np.array(passage.heads, _HEAD))
            cuts += passage.cuts
            self.length = passage.end
        self._heads = np.concatenate(parts)
        self._frames = self._heads["frame"].copy()
        self._cuts = sorted({0, *cuts, self.length})

    def heads(self, frames: range, person: int | None = None) -> np.ndarray:
        """Rows with the fields of `Head`, of everybody or of one person."""
        first, last = self._frames.searchsorted(np.array([frames.start, frames.stop], "i4"))
        rows = self._heads[first:last]
        return rows if person is None else rows[rows["person"] == person]

    def has_cut(self, frames: range) -> bool:
        """The video's two ends count as cuts."""
        return bisect_right(self._cuts, frames.start) < bisect_left(self._cuts, frames.stop)

    def widened(self, frames: range, room: range, person: int) -> range:
        """As much of `room`, around `frames`, as shows the person without a break."""
        seen = set(self.heads(room, person)["frame"].tolist())
        start, end = frames.start, frames.stop
        while start - 1 in seen and not self.has_cut(range(start - 1, start + 1)):
            start -= 1
        while end in seen and not self.has_cut(range(end - 1, end + 1)):
            end += 1
        return range(start, end)
