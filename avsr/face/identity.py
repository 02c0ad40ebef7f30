"""Face re-identification: deciding whether a new track shows a person who was seen before.

A track is one face followed over consecutive video frames. It ends at a cut (a shot change) or when
the face is lost.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.face.crop import Anchors, anchors, crop_window
from avsr.face.spec import CropSpec
from avsr.media.picture import Picture

_MAX_DISTANCE = 0.38  # two embeddings that are closer than this show the same person
_SAME_PLACE_BONUS = 0.35  # extra distance allowed for a face that appears where one was just lost
_RETURN_FRAMES = 2 * FPS  # how long after the loss that bonus applies
SHORT_TRACK_FRAMES = 4  # a track of this length or less never counts as a new person
_MAX_EMBEDDINGS = 64  # kept for each person
_MIN_NEW_DISTANCE = 0.15  # an embedding that is closer than this to a kept one is not kept
_MAX_PEOPLE = 200  # beyond this, the person who was seen longest ago is forgotten

_FACE = CropSpec(height=192, width=112, scale=0.7)
_ROWS = 120  # only the top of that crop is used, down to just below the mouth
_KEYPOINTS = [18, 20, 23, 25, 27, 36, 39, 42, 45, 29, 31, 35, 33]  # brow, eye and nose landmarks

_HEAD = CropSpec(height=112, width=112, scale=0.6)
_HEAD_SHIFT = np.array([[1, 0, 0], [0, 1, -28], [0, 0, 1]])  # from the mouth up to the eyes

LazyEmbedding = Callable[[], np.ndarray]  # computes a face embedding when it is first called


def head_picture(picture: Picture, face: Anchors) -> np.ndarray:
    """A (112, 112, 3) upright RGB picture of the head, from the hair to the chin."""
    return picture.view(crop_window(face, _HEAD) @ _HEAD_SHIFT, _HEAD.width, _HEAD.height, True)


def face_embedding(picture: Picture, points: np.ndarray) -> np.ndarray:
    """A face embedding of unit length: RootSIFT descriptors at the brows, eyes and nose.

    The face is aligned by its (68, 2) landmarks and the background is masked, so the embedding does
    not depend on the background, the colours or the shape of the mouth.
    """
    return lazy_embedding(picture, points)()


def lazy_embedding(picture: Picture, points: np.ndarray) -> LazyEmbedding:
    """Crop the face now and compute `face_embedding` on demand; a lone track never needs it."""
    window = crop_window(anchors(points).tolist(), _FACE)
    image = picture.view(window, _FACE.width, _ROWS, colour=False)
    return cache(partial(_embed, image, window, points))


def _embed(image: np.ndarray, window: np.ndarray, points: np.ndarray) -> np.ndarray:
    import cv2

    aligned = cv2.transform(points[None], cv2.invertAffineTransform(window[:2]))[0]
    forehead = aligned[17:27] + aligned[27] - aligned[33]
    inside = np.zeros_like(image)
    cv2.fillConvexPoly(
        inside, cv2.convexHull(np.vstack([aligned, forehead]).astype(np.int32)), (255,)
    )
    mask = cv2.blur(inside, (9, 9)) / np.float32(255)
    image = (mask * image + (1 - mask) * cv2.mean(image, inside)[0]).astype(np.uint8)
    keypoints = [cv2.KeyPoint(x, y, 4.2, 0) for x, y in aligned[_KEYPOINTS].tolist()]
    descriptors = cv2.SIFT.create().compute(image, keypoints)[1].ravel()
    return np.sqrt(descriptors / (descriptors.sum() + 1))


def embedding_distance(embeddings: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> float:
    """The smallest Euclidean distance between any of `embeddings` and any of `others`."""
    nearest = np.einsum("id,jd->ij", np.array(embeddings), np.array(others)).max()
    return float(max(2 - 2 * nearest, 0) ** 0.5)


def is_same_person(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two face embeddings are close enough to show the same person."""
    return embedding_distance([one], [other]) < _MAX_DISTANCE


class NewTrack(NamedTuple):
    """A face track that has not yet been given a person's number."""

    embeddings: Sequence[LazyEmbedding]
    landmarks: np.ndarray  # (68, 2), in its first frame
    frames: int  # its length so far


class Gallery:
    """The face embeddings of the people seen so far, who are numbered from 1."""

    def __init__(self) -> None:
        self._people: dict[int, deque[np.ndarray]] = {}  # in the order last seen
        self._deferred: dict[int, list[LazyEmbedding]] = defaultdict(list)  # not yet in `_people`
        self._last_seen: dict[int, tuple[int, np.ndarray]] = {}  # frame and landmarks
        self._count = 0

    def identify(
        self, new_tracks: Sequence[NewTrack], present: Collection[int], frame: int
    ) -> list[int]:
        """Return a person number for each track that starts at `frame`.

        No two tracks get the same number, and none gets one in `present`, the people already
        visible. A very short track is often a blur or half a face, so if it matches nobody it gets
        0 instead of a new number.
        """
        pairs = sorted(
            (self._distance(person, each) - self._place_bonus(person, each, frame), index, person)
            for index, each in enumerate(new_tracks)
            for person in self._people
            if person not in present
        )
        chosen: dict[int, int] = {}
        for distance, index, person in pairs:
            if distance < _MAX_DISTANCE and index not in chosen and person not in chosen.values():
                chosen[index] = person
        for index, each in enumerate(new_tracks):
            if index not in chosen and each.frames > SHORT_TRACK_FRAMES:
                chosen[index] = self._count = self._count + 1
        return [chosen.get(index, 0) for index in range(len(new_tracks))]

    def update(
        self, person: int, embeddings: Sequence[LazyEmbedding], landmarks: np.ndarray, frame: int
    ) -> None:
        """Record where a person was seen, and any further embeddings of their face."""
        self._people[person] = self._people.pop(person, deque(maxlen=_MAX_EMBEDDINGS))
        self._last_seen[person] = frame, landmarks
        self._deferred[person] += embeddings
        if len(self._deferred[person]) > _MAX_EMBEDDINGS:
            self._embeddings(person)
        if len(self._people) > _MAX_PEOPLE:
            oldest = next(iter(self._people))
            del self._people[oldest]
            self._deferred.pop(oldest, None)

    def forget_positions(self) -> None:
        """Call this at a cut, after which a face's position says nothing about who it is."""
        self._last_seen.clear()

    def _embeddings(self, person: int) -> deque[np.ndarray]:
        """A person's embeddings. Deferred ones are computed now, and kept if they are new."""
        known = self._people[person]
        for embed in self._deferred.pop(person, []):
            if not known or embedding_distance([embed()], known) > _MIN_NEW_DISTANCE:
                known.append(embed())
        return known

    def _distance(self, person: int, track: NewTrack) -> float:
        return embedding_distance([embed() for embed in track.embeddings], self._embeddings(person))

    def _place_bonus(self, person: int, track: NewTrack, frame: int) -> float:
        """The extra distance allowed if the track starts where this person was recently lost.

        Someone who turns away or is hidden for a moment comes back looking different. There is no
        bonus if one face follows another with no frame between them, since that is a cut.
        """
        if person not in self._last_seen:
            return 0
        last, landmarks = self._last_seen[person]
        moved = np.linalg.norm(track.landmarks.mean(axis=0) - landmarks.mean(axis=0))
        near = moved < 0.7 * np.ptp(landmarks, axis=0).max()
        return _SAME_PLACE_BONUS if near and 1 < frame - last <= _RETURN_FRAMES else 0
