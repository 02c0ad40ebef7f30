"""Telling whether a face was seen before, from the texture of its features."""

from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.face.crop import anchors, crop_window
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture

_SAME = 0.38  # portraits that are nearer than this are of one person
_SAME_PLACE = 0.35  # added for a face that appears where that person was just lost
_RETURN_FRAMES = 2 * FPS  # so long ago at most
GLIMPSE = 4  # frames; a track that is no longer is never a new person
_PORTRAITS = 64  # kept of each person
_NEW_VIEW = 0.15  # a portrait that is nearer than this to a kept one adds nothing
_REMEMBERED = 200  # people; the longest unseen is forgotten first

_FACE = CropSpec(height=192, width=112, scale=0.7)
_ROWS = 120  # of that, from the top; the mouth is in its middle
_TEXTURED = [18, 20, 23, 25, 27, 36, 39, 42, 45, 29, 31, 35, 33]  # brows, eyes and nose


def portrait(picture: Picture, points: np.ndarray) -> np.ndarray:
    """A unit vector that is alike for one person, whatever the background, colour and mouth."""
    import cv2

    window = crop_window(anchors(points).tolist(), _FACE)
    image = picture.view(window, _FACE.width, _ROWS, colour=False)
    places = cv2.transform(points[None], cv2.invertAffineTransform(window[:2]))[0]
    forehead = places[17:27] + places[27] - places[33]
    inside = np.zeros_like(image)
    cv2.fillConvexPoly(
        inside, cv2.convexHull(np.vstack([places, forehead]).astype(np.int32)), (255,)
    )
    share = cv2.blur(inside, (9, 9)) / np.float32(255)
    image = (share * image + (1 - share) * cv2.mean(image, inside)[0]).astype(np.uint8)
    keys = [cv2.KeyPoint(x, y, 4.2, 0) for x, y in places[_TEXTURED].tolist()]
    texture = cv2.SIFT.create().compute(image, keys)[1].ravel()
    return np.sqrt(texture / (texture.sum() + 1))


def unlikeness(portraits: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> float:
    """The distance between the nearest two."""
    nearest = np.einsum("id,jd->ij", np.array(portraits), np.array(others)).max()
    return float(max(2 - 2 * nearest, 0) ** 0.5)


def is_alike(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two portraits show the same person."""
    return unlikeness([one], [other]) < _SAME


class Newcomer(NamedTuple):
    portraits: Sequence[np.ndarray]
    landmarks: np.ndarray  # where it appears
    frames: int  # for which it has been seen


class Roster:
    """The people seen so far, numbered from 1."""

    def __init__(self) -> None:
        self._people: dict[int, deque[np.ndarray]] = {}  # the latest seen comes last
        self._places: dict[int, tuple[int, np.ndarray]] = {}  # their last frame and landmarks
        self._count = 0

    def identify(
        self, newcomers: Sequence[Newcomer], present: Collection[int], frame: int
    ) -> list[int]:
        """A different person for each face that appears at `frame`, and none who is `present`.

        A glimpse is often a blur or half a face. If it is like nobody, its number is 0.
        """
        pairs = sorted(
            (unlikeness(each.portraits, known) - self._allowance(person, each, frame), at, person)
            for at, each in enumerate(newcomers)
            for person, known in self._people.items()
            if person not in present
        )
        chosen: dict[int, int] = {}
        for distance, at, person in pairs:
            if distance < _SAME and at not in chosen and person not in chosen.values():
                chosen[at] = person
        for at, each in enumerate(newcomers):
            if at not in chosen and each.frames > GLIMPSE:
                chosen[at] = self._count = self._count + 1
        return [chosen.get(at, 0) for at in range(len(newcomers))]

    def note(
        self, person: int, portraits: Sequence[np.ndarray], landmarks: np.ndarray, frame: int
    ) -> None:
        known = self._people[person] = self._people.pop(person, deque(maxlen=_PORTRAITS))
        self._places[person] = frame, landmarks
        for each in portraits:
            if not known or unlikeness([each], known) > _NEW_VIEW:
                known.append(each)
        if len(self._people) > _REMEMBERED:
            del self._people[next(iter(self._people))]

    def forget_places(self) -> None:
        """After a cut, anybody may be anywhere."""
        self._places.clear()

    def _allowance(self, person: int, newcomer: Newcomer, frame: int) -> float:
        """Someone who turns away or is hidden for a moment comes back looking different.

        One face that follows another with no frame between them has been cut to.
        """
        if person not in self._places:
            return 0
        last, landmarks = self._places[person]
        moved = np.linalg.norm(newcomer.landmarks.mean(axis=0) - landmarks.mean(axis=0))
        near = moved < 0.7 * np.ptp(landmarks, axis=0).max()
        return _SAME_PLACE if near and 1 < frame - last <= _RETURN_FRAMES else 0
