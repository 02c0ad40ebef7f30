"""Following every face of a video, with landmarks measured on a subset of its frames."""

from collections.abc import Generator, Iterable, Iterator
from itertools import count

import numpy as np

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.face.landmarks import Face, find_others, follow, follow_if_moved
from avsr.face.track import STEADY_DISTANCE, STRIDE, steady
from avsr.media.picture import Picture

MAX_FACES = 16
_SEARCH_FRAMES = 2 * FPS  # how often to look for new faces, unless the picture changes,
_THOROUGH_FRAMES = 8 * FPS  # and for very small ones beside others
_LOST_FRAMES = FPS  # for how long a lost face is looked for on every keyframe
_CHANGED_LEVELS = 25  # a sample of the picture has changed if by this many grey levels,
_CHANGED_SHARE = 0.03  # and the picture, if this share of them has

Tracks = dict[int, Face]  # by the number of the track, which lasts while a face is followed
Followed = tuple[Picture | None, bool, Tracks]  # a picture, whether it starts a shot, its faces


def follow_all(pictures: Iterable[Picture | None], name: str) -> Generator[Followed, None, None]:
    crowd = _Crowd()
    frame = 0
    for span, fresh in _spans(pictures):
        found = crowd.advance(span, frame, fresh) if span else [{}]
        if (faces := max(map(len, found))) > MAX_FACES:
            raise UserError(
                f"{name}: shows {faces} faces at {frame / FPS:.0f} s (the limit is {MAX_FACES}); "
                "crop the video to the people who speak"
            )
        if not span:
            yield None, False, {}
        for picture, tracks in zip(span, found, strict=False):
            yield picture, fresh and picture.cut, tracks
        frame += len(found)


def _spans(pictures: Iterable[Picture | None]) -> Iterator[tuple[list[Picture], bool]]:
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
        if fresh or len(span) == STRIDE:
            yield span, fresh
            span = []
        last = picture
    if span:
        yield span, False


class _Crowd:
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
        self._picture, self._tracks = span[-1], found[-1]
        return found

    def _search(self, picture: Picture, known: list[Face], frame: int) -> list[Face]:
        """New faces, if there is reason to look for them."""
        sketch, since = picture.sketch().astype(int), frame - self._searched_at
        thorough = frame >= self._next_thorough or frame == self._lost_at
        if not thorough and since < _SEARCH_FRAMES and frame - self._lost_at >= _LOST_FRAMES:
            changed = (abs(sketch - self._searched) > _CHANGED_LEVELS).mean() > _CHANGED_SHARE
            if not changed or (known and since <= STRIDE):
                return []
        faces = find_others(picture, known, thorough)
        self._searched, self._searched_at = sketch, frame
        if thorough:
            self._next_thorough = frame + (_THOROUGH_FRAMES if known or faces else _SEARCH_FRAMES)
        return faces


def _trace(pictures: list[Picture], start: Face, end: Face | None = None) -> list[Face]:
    """The face of the first picture in each later one, until it is lost. `end` is a guess."""
    steps = len(pictures) - 1
    if not steps:
        return []
    if pictures[-1] is pictures[0]:
        return [start] * steps
    if steps == 1:
        end = end or follow(pictures[-1], start)
        return [end] if end else []
    if steady(pictures, start):
        end = end or follow_if_moved(pictures[-1], start)
        # The shorter the leap, the straighter the path, and so the further it may go.
        if end and end.distance(start) * steps <= STEADY_DISTANCE * STRIDE:
            return [*(start.towards(end, step / steps) for step in range(1, steps)), end]
    half = steps // 2
    first = _trace(pictures[: half + 1], start)
    return first if len(first) < half else first + _trace(pictures[half:], first[-1], end)


def _drop_doubles(found: list[Tracks]) -> None:
    """When one person passes before another, both tracks land on one face. The newer one ends."""
    faces = list(found[-1].items())
    for index, (number, face) in enumerate(faces):
        for older, other in faces[:index]:
            if face.overlaps(other):
                for tracks in found:
                    if {number, older} <= tracks.keys() and tracks[number].overlaps(tracks[older]):
                        del tracks[number]
