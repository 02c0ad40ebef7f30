"""Watches a camera for mouthed phrases, and says whether the face is fit to be read."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Literal, NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.face.scene import TrackedFace, identify_people
from avsr.face.spec import CropSpec
from avsr.face.tracker import follow_all
from avsr.media.feed import FeedSource, Moment
from avsr.media.picture import Picture
from avsr.recognizers.enrolled.motion import PAUSE, gestures, lip_movement

Framing = Literal["good", "no face", "too dark", "too far", "turned away", "at the edge"]

_STRIDE = 2  # frames between landmark measurements, which is also a delay
_STATUS_FRAMES = 10
_SHORT_REST = 8  # frames of rest after which a phrase is first tried
_LEAD, _LONGEST = FPS, 12 * FPS  # frames that are kept before a phrase, and in all
_USUAL_MOVEMENT = 0.02  # the peak of `lip_movement`, until the person's own is known
_LEAST_PEAK, _LEAST_FRAMES = 0.2, 5  # of the activity of a phrase; less is a twitch
_DARK, _SMALL_FACE, _TURNED = 45, 70, 30  # grey levels, pixels and degrees


class Mouthing(NamedTuple):
    """The mouth crops of a phrase, with some rest on either side."""

    crops: np.ndarray
    is_over: bool  # if not, the lips have rested only briefly, and the phrase may go on


class LipWatcher:
    """Finds where each phrase starts and ends. `movement` is the person's typical peak."""

    def __init__(self, crop: CropSpec, movement: float | None = None) -> None:
        self.crop, self.movement = crop, movement
        self._crops: list[np.ndarray] = []
        self._movement: list[float] = []  # of each crop but the last
        self._has_rested = False

    def watch(self, feed: Iterable[Moment]) -> Generator[Framing | Mouthing, None, None]:
        """Yield each phrase of the largest face, and its framing a few times a second."""
        size = (0.0, 0.0)

        def pictures() -> Iterator[Picture | None]:
            nonlocal size
            for picture in FeedSource(feed, keeps_sound=False).pictures():
                size = picture.size if picture else size
                yield picture

        tracked = follow_all(pictures(), _STRIDE)
        with closing(identify_people(tracked, self.crop, lips=False, live=True)) as scenes:
            for scene in scenes:
                face = max(scene.faces.values(), key=lambda each: each.size, default=None)
                if scene.frame % _STATUS_FRAMES == 0:
                    yield _framing(face, size)
                if face and face.mouth is not None:
                    yield from self._add(face.mouth)
                elif self._crops:  # a lost face counts as a still one
                    yield from self._add(self._crops[-1])

    def forget(self) -> None:
        """Start afresh, as when a phrase has been recognised after only a brief rest."""
        del self._crops[:-2]
        self._movement, self._has_rested = self._movement[-1:], False

    def _add(self, crop: np.ndarray) -> Iterator[Mouthing]:
        self._crops.append(crop)
        if len(self._crops) < 2:
            return
        self._movement.append(lip_movement(np.array(self._crops[-3:]), self.crop)[-2])
        movement = np.array(self._movement)
        typical = self.movement or max(movement.max(), _USUAL_MOVEMENT)
        found = [
            each
            for each in gestures(movement, movement, typical)  # only the frames' numbers are used
            if each.activity.max() >= _LEAST_PEAK
            and np.count_nonzero(each.activity) >= _LEAST_FRAMES
        ]
        if not found:
            del self._crops[: -2 * _LEAD - 1], self._movement[: -2 * _LEAD]
            return
        rest = len(movement) - 1 - found[-1].start - np.flatnonzero(found[-1].activity)[-1]
        crops = self._crops[found[-1].start : found[-1].start + len(found[-1].activity)]
        if rest > PAUSE:
            self.forget()
            yield Mouthing(np.array(crops), is_over=True)
        elif len(movement) > _LONGEST:  # chewing or talking
            self.forget()
        elif rest >= _SHORT_REST and not self._has_rested:
            self._has_rested = True
            yield Mouthing(np.array(crops), is_over=False)
        elif rest < _SHORT_REST:
            self._has_rested = False


def _framing(face: TrackedFace | None, size: tuple[float, float]) -> Framing:
    if face is None or face.mouth is None:
        return "no face"
    left, _, right, bottom = face.box
    if left < 0 or right > size[0] or bottom > size[1]:
        return "at the edge"
    if face.mouth.mean() < _DARK:
        return "too dark"
    if face.size < _SMALL_FACE:
        return "too far"
    return "turned away" if max(abs(face.yaw), abs(face.pitch)) > _TURNED else "good"
