"""The multi-face tracker, which both training and transcription use.

Landmarks are measured on every `STRIDE`th frame (a keyframe) and interpolated in between. Where a
face moves or changes, they are measured on every second frame, or on every frame if it moves fast.
A track is one face over consecutive pictures (decoded frames). It ends at a cut (a shot change),
and `avsr.face.scene` matches tracks to people. Change is detected on tiny grey thumbnails.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import count, pairwise, repeat

import numpy as np

from avsr.clock import FPS
from avsr.face.landmarks import Face, find_faces, follow, follow_if_moved, redetect
from avsr.media.picture import THUMBNAIL_SIDE, Picture, difference, scaling

STRIDE = 8  # frames from one keyframe to the next
MAX_FACES = 16  # of a larger crowd, only the largest faces are tracked
_TRACKED_PREFERENCE = 1.25  # a new face displaces a tracked one if it is this many times as large

# Landmarks are interpolated between two keyframes only if both of these limits hold.
_STEADY_DISTANCE = 0.03  # how far the face moves, in face sizes
_STEADY_LEVELS = 12.0  # how much its pixels change from one frame to the next, in grey levels
_SHORT_STEP_DISTANCE = 0.06  # replaces `_STEADY_DISTANCE` where only one frame is skipped

# When the detector looks for new faces.
_SEARCH_FRAMES = 2 * FPS  # frames between detector runs while the picture changes little
_THOROUGH_FRAMES = 8 * FPS  # frames between detector runs on tiles, which find very small faces
_LOST_FRAMES = FPS  # after a face is lost, every keyframe is searched for this long
_CHANGED_LEVELS = 25  # a pixel has changed if it differs by more grey levels than this
_CHANGED_SHARE = 0.03  # the picture is searched early if this share of its pixels has changed
_HEAD_RADIUS = 1.2  # changes within this many face sizes of a tracked face do not count

Tracks = dict[int, Face]  # by track number; a face that is lost and found gets a new number
TrackedFrame = tuple[Picture | None, bool, Tracks]  # a picture, whether it starts a shot, its faces


def follow_all(
    pictures: Iterable[Picture | None], stride: int = STRIDE
) -> Generator[TrackedFrame, None, None]:
    """Yield each picture with its faces. A `stride` of 1 measures landmarks on every frame."""
    tracker = _Tracker()
    frame = 0
    for group, new_shot in _keyframe_groups(pictures, stride):
        found = tracker.advance(group, frame, new_shot) if group else [{}]
        if not group:
            yield None, False, {}
        for picture, tracks in zip(group, found, strict=False):
            yield picture, new_shot and picture.cut, tracks
        frame += len(found)


def _keyframe_groups(
    pictures: Iterable[Picture | None], stride: int
) -> Iterator[tuple[list[Picture], bool]]:
    """Yield groups of pictures that each end on a keyframe, and whether the group starts a shot.

    The first picture of a shot is a group by itself. A frame without a picture is an empty group.
    """
    group: list[Picture] = []
    last = None
    for picture in pictures:
        new_shot = picture is None or last is None or (picture.cut and picture is not last)
        if group and new_shot:
            yield group, False
            group = []
        group += [picture] if picture else []
        if new_shot or len(group) == stride:
            yield group, new_shot
            group = []
        last = picture
    if group:
        yield group, False


class _Tracker:
    """The state that is carried from one keyframe to the next."""

    def __init__(self) -> None:
        self._numbers = count()
        self._tracks: Tracks = {}
        self._picture: Picture | None = None  # the last keyframe, which `_tracks` belong to
        self._searched_thumbnail = np.zeros(0)  # from the detector's last run
        self._searched_at = self._next_thorough = 0  # frames
        self._lost_at = -_LOST_FRAMES

    def advance(self, group: list[Picture], frame: int, new_shot: bool) -> list[Tracks]:
        """The faces in each picture of the next group, whose first picture has the index `frame`.

        Known faces are followed forwards. New faces are detected on the keyframe and followed
        backwards.
        """
        found: list[Tracks] = [{} for _ in group]
        if new_shot:
            # A face in the same place may now be another person, so it starts a new track.
            kept = (follow(group[0], face) for face in self._tracks.values())
            found[0] = {next(self._numbers): face for face in kept if face}
            self._next_thorough = frame
        elif self._picture:
            for number, face in self._tracks.items():
                forwards = _follow_through([self._picture, *group], face)
                for tracks, step in zip(found, forwards, strict=False):
                    tracks[number] = step
        _drop_duplicates(found)
        if len(found[-1]) < len(self._tracks) and not new_shot:
            self._lost_at = frame
        for face in self._search(group[-1], list(found[-1].values()), frame):
            number = next(self._numbers)
            backwards = [face, *_follow_through(group[::-1], face)]
            for tracks, step in zip(found[::-1], backwards, strict=False):
                if any(map(step.overlaps, tracks.values())):
                    break
                tracks[number] = step
        _keep_largest(found, self._tracks)
        self._picture, self._tracks = group[-1], found[-1]
        return found

    def _search(self, picture: Picture, known: list[Face], frame: int) -> list[Face]:
        """Detect new faces, if a face was lost, the picture has changed or a search is due."""
        grid = scaling(picture.size[0] / THUMBNAIL_SIDE, picture.size[1] / THUMBNAIL_SIDE)
        thumbnail, since = picture.thumbnail(grid).astype(int), frame - self._searched_at
        thorough = frame >= self._next_thorough or frame == self._lost_at
        if not thorough and frame - self._lost_at >= _LOST_FRAMES:
            differs = abs(thumbnail - self._searched_thumbnail) > _CHANGED_LEVELS
            if (
                since < _SEARCH_FRAMES
                and np.count_nonzero(differs) <= _CHANGED_SHARE * thumbnail.size
            ):
                return []  # too little has changed, wherever it is
            changed = _changed_share_outside(differs, grid, known)
            urgent = changed > _CHANGED_SHARE and (not known or since > STRIDE)
            due = since >= _SEARCH_FRAMES and (not known or changed > 0)
            if not (urgent or due):
                return []
        faces = find_faces(picture, known, thorough)
        self._searched_thumbnail, self._searched_at = thumbnail, frame
        if thorough:
            self._next_thorough = frame + (_THOROUGH_FRAMES if known or faces else _SEARCH_FRAMES)
        return faces


def _changed_share_outside(changed: np.ndarray, grid: np.ndarray, known: list[Face]) -> float:
    """The share of a thumbnail's pixels that have changed and lie outside the `known` heads."""
    positions = np.argwhere(changed)[:, ::-1] @ grid[:2, :2].T + grid[:2, 2]
    for face in known:
        distances = np.linalg.norm(positions - face.points.mean(axis=0), axis=1)
        positions = positions[distances > _HEAD_RADIUS * face.size]
    return len(positions) / changed.size


def _keep_largest(found: list[Tracks], followed: Tracks) -> None:
    """End the tracks of the smallest faces, so that at most `MAX_FACES` remain."""
    sizes = {
        number: face.size * (_TRACKED_PREFERENCE if number in followed else 1)
        for number, face in found[-1].items()
    }
    for number in sorted(sizes, key=sizes.__getitem__)[:-MAX_FACES]:
        for tracks in found:
            tracks.pop(number, None)


def _follow_through(pictures: list[Picture], start: Face, end: Face | None = None) -> list[Face]:
    """Follow a face of the first picture through the later ones, stopping if it is lost.

    `end` is the face in the last picture, if that has been measured already.
    """
    if len(pictures) == 1:
        return []
    if len(pictures) == 2:
        before, picture = pictures
        if picture is before:
            return [start]
        end = end or follow(picture, start) or redetect(picture, start)
        return [end] if end else []

    window = start.thumbnail_window
    thumbnails = [picture.thumbnail(window) for picture in pictures]
    changes = [difference(*pair) for pair in pairwise(thumbnails)]
    is_short = len(changes) == 2
    if max(changes) < _STEADY_LEVELS:
        end = end or follow_if_moved(pictures[-1], start)
        if end and end.distance(start) <= (_SHORT_STEP_DISTANCE if is_short else _STEADY_DISTANCE):
            return _interpolate(start, end, changes)

    # The pictures are followed again in shorter steps.
    faces, step = [start], 1 if is_short else 2
    for first in range(0, len(pictures) - 1, step):
        part = pictures[first : first + step + 1]
        is_last = first + len(part) == len(pictures)
        faces += _follow_through(part, faces[-1], end if is_last else None)
        if len(faces) < first + len(part):
            break
    return faces[1:]


def _interpolate(start: Face, end: Face, changes: list[float]) -> list[Face]:
    """The face in each frame after `start`, up to `end`. `changes` has a value for each."""
    shares = (np.arange(1, len(changes)) / len(changes))[:, None, None]
    points = start.points + shares.astype(np.float32) * (end.points - start.points)
    windows = start.window + shares * (end.window - start.window)
    poses = start.pose + shares[:, 0] * (end.pose - start.pose)
    between = map(Face, points, windows, poses, repeat(start.picture), changes)
    return [*between, replace(end, change=changes[-1])]


def _drop_duplicates(found: list[Tracks]) -> None:
    """When one person passes before another, both tracks land on one face. The newer one ends."""
    faces = list(found[-1].items())
    for index, (number, face) in enumerate(faces):
        for older, other in faces[:index]:
            if face.overlaps(other):
                for tracks in found:
                    if {number, older} <= tracks.keys() and tracks[number].overlaps(tracks[older]):
                        del tracks[number]
