"""Where each face is in each frame, kept compactly until the faces have their final numbers."""

from collections.abc import Mapping, Sequence

import numpy as np

from avsr.face.scene import Scene

# `box` is left, top, right and bottom in pixels, and `anchors` place the mouth crop.
_ROW = np.dtype([("frame", "i4"), ("person", "i4"), ("box", "f4", 4), ("anchors", "c8", 4)])


class FaceBoxes:
    """A table with a row for each face in each frame. An hour of one face takes 5 MB."""

    def __init__(self) -> None:
        self._parts = [np.zeros(0, _ROW)]

    def add(self, scenes: Sequence[Scene]) -> None:
        rows = [
            (scene.frame, person, face.box, face.anchors)
            for scene in scenes
            for person, face in scene.faces.items()
            if face.anchors
        ]
        self._parts.append(np.array(rows, _ROW))

    def renumber(self, numbers: Mapping[int, int]) -> None:
        self.rows["person"] = [numbers[each] for each in self.rows["person"].tolist()]

    @property
    def rows(self) -> np.ndarray:
        """All the rows, in order of their frames."""
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]

    def by_frame(self, frames: int) -> list[np.ndarray]:
        """The rows of each of the first `frames` frames."""
        return np.split(self.rows, self.rows["frame"].searchsorted(np.arange(1, frames)))
