"""The face tracker: it follows every face of a video, for training and transcription alike.

Landmarks are measured on keyframes, and between them only where a face moves or changes.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import count, pairwise

import numpy as np

from avsr.clock import FPS
from avsr.face.landmarks import Face, find_again, find_others, follow, follow_if_moved
from avsr.media.picture import SKETCH_SIDE, Picture, difference, scaling

STRIDE = 8  # frames from one keyframe to the next
MAX_FACES = 16  # of a larger crowd, only the largest faces are followed
_PREFERENCE = 1.25  # a new face displaces a followed one only if it is this many times as large
_STEADY_DISTANCE = 0.03  # face sizes; a face that moves further is measured on every frame,
_STEADY_LEVELS = 12.0  # as is one whose window changes by more grey levels from frame to frame
_SEARCH_FRAMES = 2 * FPS  # how often to look for new faces while the picture changes little,
_THOROUGH_FRAMES = 8 * FPS  # and for very small ones beside others
_LOST_FRAMES = FPS  # for how long a lost face is looked for on every keyframe
_CHANGED_LEVELS = 25  # a sample of the picture has changed if by this many grey levels,
_CHANGED_SHARE = 0.03  # and the picture, if this share of them has
_HEAD_RADIUS = 1.2  # face sizes; a change within this of a followed face is that person's own

Tracks = dict[int, Face]  # by the number of the track, which lasts while a face is followed
Followed = tuple[Picture | None, bool, Tracks]  # a picture, whether it starts a shot, its faces


def follow_all(
    pictures: Iterable[Picture | None], stride: int = STRIDE
) -> Generator[Followed, None, None]:
    """Yield each picture with its faces. A `stride` of 1 measures landmarks on every frame."""
    tracker = _Tracker()
    frame = 0
    for span, fresh in _spans(pictures, stride):
        found = tracker.advance(span, frame, fresh) if span else [{}]
        if not span:
            yield None, False, {}
        for picture, tracks in zip(span, found, strict=False):
            yield picture, fresh and picture.cut, tracks
        frame += len(found)


def _spans(pictures: Iterable[Picture | None], stride: int) -> Iterator[tuple[list[Picture], bool]]:
    """Runs that end on a keyframe, and whether each is the lone first picture of a shot.

    A tick without a picture is an empty run.
    """
    span: list[Picture] = []
    last = None
    for picture in pictures:
        fresh = picture is None or last is None or (picture.cut and picture is not last)
        if span and fresh:
            yield span, False
            span = []
        span += [picture] if picture else []
        if fresh or len(span) == stride:
            yield span, fresh
            span = []
        last = picture
    if span:
        yield span, False


class _Tracker:
    def __init__(self) -> None:
        self._numbers = count()
        self._tracks: Tracks = {}
        self._picture: Picture | None = None  # in which those are
        self._searched = np.zeros(0)  # a sketch of the picture that was last searched
        self._searched_at = self._next_thorough = 0  # frames
        self._lost_at = -_LOST_FRAMES

    def advance(self, span: list[Picture], frame: int, fresh: bool) -> list[Tracks]:
        found: list[Tracks] = [{} for _ in span]
        if fresh:
            # Where the mesh still fits, it may be another person: that is for the roster to say.
            kept = (follow(span[0], face) for face in self._tracks.values())
            found[0] = {next(self._numbers): face for face in kept if face}
            self._next_thorough = frame
        elif self._picture:
            for number, face in self._tracks.items():
                for tracks, step in zip(found, _trace([self._picture, *span], face), strict=False):
                    tracks[number] = step
        _drop_doubles(found)
        if len(found[-1]) < len(self._tracks) and not fresh:
            self._lost_at = frame
        for face in self._search(span[-1], list(found[-1].values()), frame):
            number = next(self._numbers)
            for tracks, step in zip(found[::-1], [face, *_trace(span[::-1], face)], strict=False):
                if any(map(step.overlaps, tracks.values())):
                    break
                tracks[number] = step
        _keep_largest(found, self._tracks)
        self._picture, self._tracks = span[-1], found[-1]
        return found

    def _search(self, picture: Picture, known: list[Face], frame: int) -> list[Face]:
        """New faces, if there is reason to look for them."""
        grid = scaling(picture.size[0] / SKETCH_SIDE, picture.size[1] / SKETCH_SIDE)
        sketch, since = picture.sketch(grid).astype(int), frame - self._searched_at
        thorough = frame >= self._next_thorough or frame == self._lost_at
        if not thorough and frame - self._lost_at >= _LOST_FRAMES:
            differs = abs(sketch - self._searched) > _CHANGED_LEVELS
            if since < _SEARCH_FRAMES and np.count_nonzero(differs) <= _CHANGED_SHARE * sketch.size:
                return []  # too little has changed, wherever it is
            changed = _share_beside(differs, grid, known)
            urgent = changed > _CHANGED_SHARE and (not known or since > STRIDE)
            due = since >= _SEARCH_FRAMES and (not known or changed > 0)
            if not (urgent or due):
                return []
        faces = find_others(picture, known, thorough)
        self._searched, self._searched_at = sketch, frame
        if thorough:
            self._next_thorough = frame + (_THOROUGH_FRAMES if known or faces else _SEARCH_FRAMES)
        return faces


def _share_beside(changed: np.ndarray, grid: np.ndarray, known: list[Face]) -> float:
    """The share of a sketch's samples that have changed and lie outside the `known` heads."""
    places = np.argwhere(changed)[:, ::-1] @ grid[:2, :2].T + grid[:2, 2]
    for face in known:
        distances = np.linalg.norm(places - face.points.mean(axis=0), axis=1)
        places = places[distances > _HEAD_RADIUS * face.size]
    return len(places) / changed.size


def _keep_largest(found: list[Tracks], followed: Tracks) -> None:
    """End the tracks of the smallest faces, so that at most `MAX_FACES` remain."""
    sizes = {
        number: face.size * (_PREFERENCE if number in followed else 1)
        for number, face in found[-1].items()
    }
    for number in sorted(sizes, key=sizes.__getitem__)[:-MAX_FACES]:
        for tracks in found:
            tracks.pop(number, None)


def _steady(pictures: list[Picture], face: Face) -> bool:
    """Whether the place of `face` looks much the same in each picture as in the one before."""
    middle = face.middle
    sketches = [picture.sketch(middle) for picture in pictures]
    return all(difference(*pair) < _STEADY_LEVELS for pair in pairwise(sketches))


def _trace(pictures: list[Picture], start: Face) -> list[Face]:
    """The face of the first picture in each later one, until it is lost."""
    steps = len(pictures) - 1
    if steps > 1 and _steady(pictures, start):
        end = follow_if_moved(pictures[-1], start)
        if end and end.distance(start) <= _STEADY_DISTANCE:
            return [*(start.towards(end, step / steps) for step in range(1, steps)), end]
    faces = [start]
    for before, picture in pairwise(pictures):
        last = faces[-1]
        face = last if picture is before else follow(picture, last) or find_again(picture, last)
        if face is None:
            break
        faces.append(face)
    return faces[1:]


def _drop_doubles(found: list[Tracks]) -> None:
    """When one person passes before another, both tracks land on one face. The newer one ends."""
    faces = list(found[-1].items())
    for index, (number, face) in enumerate(faces):
        for older, other in faces[:index]:
            if face.overlaps(other):
                for tracks in found:
                    if {number, older} <= tracks.keys() and tracks[number].overlaps(tracks[older]):
                        del tracks[number]
