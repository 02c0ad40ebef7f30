"""Following one face through a video, with landmarks measured on a subset of its frames."""

from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import numpy as np

from avsr.clock import FPS
from avsr.face.landmarks import Face, find_faces, follow, follow_if_moved
from avsr.media.picture import Picture, difference

STRIDE = 8  # frames from one keyframe to the next
STEADY_DISTANCE = 0.03  # face sizes; a face that moves further is measured on every frame
_STEADY_LEVELS = 12.0  # as is one whose window changes by more grey levels from frame to frame
_HEADCOUNT_FRAMES = 3 * FPS  # how often to look for other faces
_WAIT_FRAMES = 2 * FPS  # how long a lost face is waited for before a bystander takes its place
_AUDITION_FRAMES = 3 * FPS  # how long several faces are watched to see which one speaks


class Tracker:
    """Follows one face. `preview` is a second reading of the video, used only to choose one."""

    def __init__(self, preview: Iterable[Picture | None], stride: int = STRIDE) -> None:
        self.saw_several = False
        self._preview = enumerate(preview)
        self._stride = stride
        self._frame = 0  # the next to be given landmarks
        self._picture: Picture | None = None  # at the frame before it
        self._face: Face | None = None  # likewise
        self._last_seen: tuple[int, Face] | None = None  # the frame, and the face
        self._bystanders: list[Face] = []
        self._counted_at = 0

    def track(
        self, pictures: Iterable[Picture | None]
    ) -> Iterator[tuple[Picture | None, np.ndarray | None]]:
        """Yield each picture with the face's (68, 2) landmarks, or None."""
        pictures = iter(pictures)
        while span := list(islice(pictures, self._stride if self._frame else 1)):
            thorough = self._frame == 0 or (self._frame - 1) % FPS < self._stride
            points = self._leap(span, thorough) if len(span) > 1 else None
            yield from zip(span, points or [self._step(p, thorough) for p in span], strict=True)
            self._count_heads()

    def _leap(self, span: list[Picture | None], thorough: bool) -> list[np.ndarray | None] | None:
        """Landmarks from the span's last picture alone, or None if something changes within it."""
        pictures = [picture for picture in (self._picture, *span) if picture is not None]
        if len(pictures) <= len(span) or any(picture.cut for picture in pictures[1:]):
            return None
        start, last = self._face, pictures[-1]
        if start is None:
            if find_faces(last, thorough):
                return None
            self._advance(len(span), last, None)
            return [None] * len(span)
        end = follow_if_moved(last, start) if steady(pictures, start) else None
        if end is None or end.distance(start) > STEADY_DISTANCE:
            return None
        self._advance(len(span), last, end)
        shares = np.arange(1, len(span) + 1, dtype=np.float32)[:, None, None] / len(span)
        return list(start.points + shares * (end.points - start.points))

    def _step(self, picture: Picture | None, thorough: bool) -> np.ndarray | None:
        if picture is None:
            face = None
        elif picture is self._picture:
            face = self._face
        elif picture.cut:
            face = self._choose(find_faces(picture, thorough=True), cut=True)
            face = face or (self._face and follow(picture, self._face))
        else:
            face = self._face and follow(picture, self._face)
            face = face or self._choose(find_faces(picture, thorough), cut=False)
        self._advance(1, picture, face)
        return face.points if face else None

    def _advance(self, frames: int, picture: Picture | None, face: Face | None) -> None:
        self._frame += frames
        self._picture, self._face = picture, face
        if face:
            self._last_seen = self._frame, face

    def _choose(self, faces: list[Face], cut: bool) -> Face | None:
        self.saw_several |= len(faces) > 1
        if self._last_seen and self._frame - self._last_seen[0] < _WAIT_FRAMES:
            strangers = [f for f in faces if not any(map(f.overlaps, self._bystanders))]
            same = next(filter(self._last_seen[1].overlaps, strangers), None)
            # A flash looks like a cut, but leaves the face and the bystanders where they were.
            if same and (not cut or len(strangers) < len(faces)):
                return same
            faces = faces if cut else strangers
        if not faces:
            return None
        chosen = self._speaker(faces) if len(faces) > 1 else faces[0]
        self._bystanders = [face for face in faces if face is not chosen]
        self._counted_at = self._frame
        return chosen

    def _count_heads(self) -> None:
        if self._picture and self._face and self._frame - self._counted_at > _HEADCOUNT_FRAMES:
            self._bystanders = [f for f in find_faces(self._picture) if not f.overlaps(self._face)]
            self.saw_several |= bool(self._bystanders)
            self._counted_at = self._frame

    def _speaker(self, faces: list[Face]) -> Face:
        """The face whose lips move most in the coming seconds of this shot."""
        current = faces
        openings = [[_opening(face) for face in faces]]
        for frame, picture in self._preview:
            ahead = frame - self._frame
            if ahead > 0 and (picture is None or picture.cut or ahead > _AUDITION_FRAMES):
                break
            if ahead > 0 and picture and ahead % 3 == 0:
                current = [follow(picture, face) or face for face in current]
                openings.append([_opening(face) for face in current])
        return faces[int(np.std(openings, axis=0).argmax())]


def steady(pictures: list[Picture], face: Face) -> bool:
    """Whether the place of `face` looks much the same in each picture as in the one before."""
    middle = face.middle
    sketches = [picture.sketch(middle) for picture in pictures]
    return all(difference(*pair) < _STEADY_LEVELS for pair in pairwise(sketches))


def _opening(face: Face) -> float:
    return float(np.linalg.norm(face.points[66] - face.points[62])) / face.size
