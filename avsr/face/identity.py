"""Telling whether a face was seen before, from its texture and colours."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from avsr.face.crop import anchors, crop_window
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture

SAME = 1.0  # portraits that are nearer than this are of one person
_SAME_PLACE = 0.25  # added for a face that appears where that person has just been
_PORTRAITS = 24  # kept of each person
_NEW_VIEW = 0.35  # a portrait that is nearer than this to a kept one adds nothing
_REMEMBERED = 200  # people; the longest unseen is forgotten first

_FACE = CropSpec(height=128, width=64, scale=0.5, colour=True)  # the mouth is in the middle
_TEXTURED = [18, 20, 23, 25, 27, 36, 39, 42, 45, 29, 31, 35, 33]  # brows, eyes and nose


def portrait(picture: Picture, points: np.ndarray) -> np.ndarray:
    """A vector that is alike for one person. It leaves out the background and the moving mouth."""
    import cv2

    window = crop_window(anchors(points), _FACE)
    image = picture.view(window, _FACE.width, _FACE.height, colour=True)
    places = cv2.transform(points[None], cv2.invertAffineTransform(window[:2]))[0]
    keys = [cv2.KeyPoint(x, y, 3, 0) for x, y in places[_TEXTURED].tolist()]
    texture = cv2.SIFT.create().compute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), keys)[1].ravel()
    return np.sqrt(texture / (texture.sum() + 1)) / 0.4


def unlikeness(portraits: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> float:
    """The distance between the nearest two."""
    return min(float(np.linalg.norm(np.array(others) - each, axis=1).min()) for each in portraits)


class Roster:
    """The people seen so far, numbered from 1."""

    def __init__(self) -> None:
        self._people: dict[int, deque[np.ndarray]] = {}  # the latest seen comes last
        self._count = 0

    def identify(
        self,
        newcomers: Sequence[Sequence[np.ndarray]],
        present: Collection[int],
        replaced: Mapping[int, int],
    ) -> list[int]:
        """A different person for the portraits of each newcomer, and none who is `present`.

        `replaced` gives, by a newcomer's index, the person who was last in that place.
        """
        pairs = sorted(
            (unlikeness(portraits, known) - _SAME_PLACE * (replaced.get(at) == person), at, person)
            for at, portraits in enumerate(newcomers)
            for person, known in self._people.items()
            if person not in present
        )
        chosen: dict[int, int] = {}
        for distance, at, person in pairs:
            if distance < SAME and at not in chosen and person not in chosen.values():
                chosen[at] = person
        for at, portraits in enumerate(newcomers):
            if at not in chosen:
                chosen[at] = self._count = self._count + 1
            for each in portraits:
                self.remember(chosen[at], each)
        return [chosen[at] for at in range(len(newcomers))]

    def remember(self, person: int, view: np.ndarray) -> None:
        known = self._people[person] = self._people.pop(person, deque(maxlen=_PORTRAITS))
        if not known or unlikeness([view], known) > _NEW_VIEW:
            known.append(view)
        if len(self._people) > _REMEMBERED:
            del self._people[next(iter(self._people))]
