"""The face positions and shot changes of a video, as the first pass saved them."""

from bisect import bisect_left, bisect_right
from pathlib import Path

import numpy as np

from avsr.corpora.build.first_pass import FacePose, read_chunks

_FACE_POSE = np.dtype(
    [(name, "i4" if name in ("frame", "person") else "f4") for name in FacePose._fields]
)


class FaceTracks:
    """Loads the first pass's `results` file into arrays, which take 28 bytes per face and frame."""

    def __init__(self, results: Path) -> None:
        parts, cuts, self.length = [np.zeros(0, _FACE_POSE)], [], 0
        for chunk in read_chunks(results):
            parts.append(np.array(chunk.heads, _FACE_POSE))
            cuts += chunk.cuts
            self.length = chunk.end
        self._heads = np.concatenate(parts)
        self._frames = self._heads["frame"].copy()
        self._cuts = sorted({0, *cuts, self.length})

    def heads(self, frames: range, person: int | None = None) -> np.ndarray:
        """Return the `FacePose` records in `frames`, of everybody or of one `person`."""
        first, last = self._frames.searchsorted(np.array([frames.start, frames.stop], "i4"))
        rows = self._heads[first:last]
        return rows if person is None else rows[rows["person"] == person]

    def has_cut(self, frames: range) -> bool:
        """Whether a shot change, or either end of the video, lies inside `frames`."""
        return bisect_right(self._cuts, frames.start) < bisect_left(self._cuts, frames.stop)

    def widened(self, frames: range, room: range, person: int) -> range:
        """Extend `frames` within `room`, as far as the person stays visible in the same shot."""
        seen = set(self.heads(room, person)["frame"].tolist())
        start, end = frames.start, frames.stop
        while start - 1 in seen and not self.has_cut(range(start - 1, start + 1)):
            start -= 1
        while end in seen and not self.has_cut(range(end - 1, end + 1)):
            end += 1
        return range(start, end)
