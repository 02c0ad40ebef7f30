"""The appearance of each face of a recording, and the evidence that two are the same person.

The tracker numbers faces at first sight, so one person may have several numbers.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from avsr.console import log
from avsr.errors import UserError
from avsr.face.scene import Scene
from avsr.transcribe.diarisation.face_encoder import MODEL, embed_heads

_MOST_PICTURES = 9  # of one face
# The log odds are linear in two cosine similarities: of DINOv2's embeddings, and of colours.
_SHAPE_WEIGHT, _SHAPE_THRESHOLD = 25, 0.87
_COLOUR_WEIGHT, _COLOUR_THRESHOLD, _COLOUR_ALONE_THRESHOLD = 8, 0.85, 0.92
_LOG_ODDS_RANGE = -7, 5
_LOWEST, _HIGHEST = np.array([[0, 104, 80], [255, 175, 151]], np.uint8)  # Y, Cr and Cb
_HAIR, _SKIN = np.s_[:40, 20:92], np.s_[40:, 28:84]  # regions of a picture of a head


class Faces:
    """Collects pictures of the heads in a recording, and replaces them by embeddings."""

    def __init__(self) -> None:
        self.first_seen: dict[int, int] = {}  # the frame of each face's number, in that order
        self.together: set[tuple[int, int]] = set()  # pairs that were in one frame
        self._counts: Counter[int] = Counter()
        self._waiting: dict[int, list[np.ndarray]] = defaultdict(list)
        self._colours: dict[int, np.ndarray] = {}  # sums over the pictures
        self._shapes: dict[int, np.ndarray] | None = {}  # None if the model cannot be had

    def add(self, scenes: Sequence[Scene]) -> None:
        for people in {tuple(sorted(scene.faces)) for scene in scenes}:
            self.together.update(combinations(people, 2))
        for scene in scenes:
            for person, face in scene.faces.items():
                self.first_seen.setdefault(person, scene.frame)
                if face.head is not None and self._counts[person] < _MOST_PICTURES:
                    self._counts[person] += 1
                    self._waiting[person].append(face.head)
        # Faces that have all been seen together are different people, whatever they look like.
        if len(self.first_seen) * (len(self.first_seen) - 1) // 2 > len(self.together):
            while self._waiting:
                self._embed(*self._waiting.popitem())

    def statistics(self) -> np.ndarray:
        """A row for each face: the count 1, and then its embedding. Rows may be summed."""
        parts = [(self._colours, _COLOUR_WEIGHT), (self._shapes, _SHAPE_WEIGHT)]
        rows = {
            person: np.hstack([1, *(_unit(x[person]) * weight**0.5 for x, weight in parts if x)])
            for person in self._colours
        }
        missing = np.eye(1, max(map(len, rows.values()), default=1))[0]  # it resembles nobody
        table = [rows.get(person, missing) for person in self.first_seen]
        return np.array(table, np.float32).reshape(-1, len(missing))

    def same_face(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """The log odds for each row of `one` and each of `other`; 0 where one has no face."""
        threshold = _COLOUR_WEIGHT * _COLOUR_ALONE_THRESHOLD
        if self._shapes:
            threshold = _COLOUR_WEIGHT * _COLOUR_THRESHOLD + _SHAPE_WEIGHT * _SHAPE_THRESHOLD
        pairs = np.outer(one[:, 0], other[:, 0])
        mean = np.einsum("id,jd->ij", one[:, 1:], other[:, 1:]) / pairs.clip(min=1)
        return np.where(pairs > 0.5, np.clip(mean - threshold, *_LOG_ODDS_RANGE), 0)

    def _embed(self, person: int, pictures: list[np.ndarray]) -> None:
        self._colours[person] = self._colours.get(person, 0) + np.sum(
            [*map(_histogram, pictures)], 0
        )
        if self._shapes is None:
            return
        try:
            embeddings = _unit(embed_heads(np.array(pictures)))
        except UserError:
            log.warning(
                "cannot fetch %s, so returning faces are recognised by texture and colour alone",
                MODEL,
            )
            self._shapes = None
        else:
            self._shapes[person] = self._shapes.get(person, 0) + embeddings.sum(0)


def _histogram(head: np.ndarray) -> np.ndarray:
    """The square roots of the YCrCb histograms of the hair and of the skin."""
    import cv2

    image = cv2.cvtColor(head, cv2.COLOR_RGB2YCrCb).clip(_LOWEST, _HIGHEST)
    ranges = np.column_stack([_LOWEST, _HIGHEST + 1.0]).ravel().tolist()
    counts = [
        cv2.calcHist([image[x]], [0, 1, 2], None, [6, 12, 12], ranges) for x in (_HAIR, _SKIN)
    ]
    return np.sqrt(np.ravel(counts))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)
