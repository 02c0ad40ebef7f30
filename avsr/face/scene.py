"""Who is in each frame of a video of any length, and what their mouths do."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from avsr.clock import FPS
from avsr.face.crop import Anchors, Smoother, crop_mouth
from avsr.face.identity import GLIMPSE, Newcomer, Roster, is_alike, portrait
from avsr.face.landmarks import Face, measure
from avsr.face.lips import FEATURES, LipMeter
from avsr.face.points import align
from avsr.face.spec import CropSpec
from avsr.face.tracker import STRIDE, Followed, follow_all
from avsr.media.pacing import read_ahead
from avsr.media.picture import Picture
from avsr.media.source import Source
from avsr.media.video import CutDetector

_AHEAD = 40 * FPS  # scenes made before they are asked for, so that a recogniser need not wait
_AUDITION = FPS  # frames for which a new face is watched before it is given a number
_UNMEASURED = np.zeros(FEATURES, np.float32)


@dataclass(frozen=True)
class Sighting:
    """One face in one frame. Places are in the upright picture's square pixels."""

    person: int  # from 1, by first appearance and then from left to right
    landmarks: np.ndarray  # (68, 2)
    size: float  # of the face, forehead to chin
    yaw: float  # degrees from facing the camera; positive towards the picture's right,
    pitch: float  # downwards,
    roll: float  # and clockwise
    lips: np.ndarray  # motion since the frame before: see `avsr.face.lips`
    mouth: np.ndarray | None = None  # the crop, if one was asked for
    points: np.ndarray | None = None  # the landmark stream, likewise
    anchors: Anchors = ()  # the smoothed eyes, nose and mouth that place the crop

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        (left, top), (right, bottom) = self.landmarks.min(axis=0), self.landmarks.max(axis=0)
        return float(left), float(min(top, bottom - self.size)), float(right), float(bottom)


@dataclass(frozen=True)
class Scene:
    frame: int
    cut: bool  # whether a new shot starts here
    faces: dict[int, Sighting]  # by person


def watch(
    source: Source, crop: CropSpec | None = None, points: bool = False
) -> Generator[Scene, None, None]:
    """One scene a tick while there are pictures. Threads work ahead until this is closed."""
    with (
        read_ahead(source.pictures(), STRIDE) as pictures,
        read_ahead(follow_all(pictures), STRIDE) as followed,
        read_ahead(identify_people(followed, crop, points), _AHEAD) as scenes,
    ):
        yield from scenes


def identify_people(
    followed: Iterable[Followed], crop: CropSpec | None, points: bool = False
) -> Generator[Scene, None, None]:
    """The scenes of `watch`, made from the tracker's output in the caller's thread."""
    return _numbered(_drafts(followed, partial(_Track, crop, points, full=True)))


class SeveralPeople(Exception):
    """`only_person` has met a video that needs `identify_people`."""


def only_person(followed: Iterable[Followed], crop: CropSpec | None) -> Iterator[Scene]:
    """A faster `identify_people` for a video of one person, as most clips are.

    The crops are the same. It measures no lips, and compares faces only where a track breaks.
    """
    last = None
    for draft in _drafts(followed, partial(_Track, crop, points=False, full=False)):
        for track in draft.faces:
            if track is not last:
                is_same = track.frames_seen > GLIMPSE if last is None else last.resembles(track)
                if not is_same or len(draft.faces) > 1:
                    raise SeveralPeople
                last = track
        yield Scene(draft.frame, draft.cut, dict(enumerate(draft.faces.values(), 1)))


def streams_of(scenes: Sequence[Scene], person: int) -> dict[str, np.ndarray]:
    """The arrays that a model reads of one person, zero where unseen; none if never seen."""
    seen = {at: scene.faces[person] for at, scene in enumerate(scenes) if person in scene.faces}
    if not seen:
        return {}
    arrays = {"found": np.isin(np.arange(len(scenes)), list(seen))}
    for name, part in {"video": "mouth", "landmarks": "points"}.items():
        rows = [getattr(sighting, part) for sighting in seen.values()]
        if rows[0] is not None:
            arrays[name] = np.zeros((len(scenes), *rows[0].shape), rows[0].dtype)
            arrays[name][list(seen)] = rows
    return arrays


@dataclass(frozen=True)
class _Draft:
    """A scene whose faces are not yet numbered."""

    frame: int
    cut: bool
    faces: "dict[_Track, Sighting]" = field(default_factory=dict)


class _Track:
    """A face for as long as it is surely the same one. It adds its sightings to the drafts."""

    def __init__(self, crop: CropSpec | None, points: bool, full: bool) -> None:
        """With `full`, it measures the lips and takes portraits as it goes."""
        self.person: int | None = None  # until the roster says; 0 for nobody
        self.age = 0  # frames
        self.resumed_as: _Track | None = None  # the track that takes this face up after a break
        self.portraits: list[np.ndarray] = []  # that the roster has not been shown
        self._crop, self._points, self._full = crop, points, full
        self._ends: list[tuple[Picture, Face]] = []  # its first and its latest frame
        self._smoother: Smoother[tuple[Picture, Face, _Draft]] = Smoother()
        self._meter = LipMeter()
        self._cuts = CutDetector()

    @property
    def frames_seen(self) -> int:
        return self.age + (self.resumed_as.frames_seen if self.resumed_as else 0)

    def resembles(self, later: "_Track") -> bool:
        """Whether `later` begins with the face that this track ends with."""
        ends = self._ends[-1], later._ends[0]
        return is_alike(*(portrait(picture, face.points) for picture, face in ends))

    def add(self, picture: Picture, face: Face, draft: _Draft) -> bool:
        """False if the face has changed at a stroke, as when one tile of a call is switched."""
        repeated = self._ends and picture is self._ends[-1][0]
        if not repeated and self._cuts.sudden(picture.sketch(face.middle)):
            return False
        if self._full and self.age % (STRIDE if self.age < _AUDITION else FPS) == 0:
            self.portraits.append(portrait(picture, face.points))
        self._ends, self.age = [*self._ends[:1], (picture, face)], self.age + 1
        for item, placed in self._smoother.add((picture, face, draft), face.points):
            self._sight(*item, placed)
        return True

    def end(self) -> None:
        if self._full:
            picture, face = self._ends[-1]
            self.portraits.append(portrait(picture, face.points))
        for item, placed in self._smoother.flush():
            self._sight(*item, placed)

    def _sight(self, picture: Picture, face: Face, draft: _Draft, placed: Anchors) -> None:
        yaw, pitch, roll = face.pose.tolist()
        lips = self._meter.measure(picture, placed) if self._full else _UNMEASURED
        mouth = crop_mouth(picture, placed, self._crop) if self._crop else None
        points = align(measure(picture, face.points), placed) if self._points else None
        draft.faces[self] = Sighting(
            1, face.points, face.size, yaw, pitch, roll, lips, mouth, points, placed
        )


def _drafts(followed: Iterable[Followed], new_track: Callable[[], _Track]) -> Iterator[_Draft]:
    """Each frame's sightings, `_AUDITION` frames after the frame was read."""
    tracks: dict[int, _Track] = {}
    waiting: deque[_Draft] = deque()
    for frame, (picture, cut, faces) in enumerate(followed):
        draft = _Draft(frame, cut)
        waiting.append(draft)
        ended, begun = [tracks.pop(number) for number in tracks.keys() - faces.keys()], []
        for number, face in faces.items():
            assert picture is not None
            track = tracks.get(number)
            if track is None or not track.add(picture, face, draft):
                ended += [track] if track else []
                tracks[number] = new_track()
                tracks[number].add(picture, face, draft)
                begun.append(tracks[number])
        for track in ended:
            track.end()
            if track.age <= GLIMPSE:  # quick motion in a track's first frames looks like a cut
                track.resumed_as = next(filter(track.resembles, begun), None)
        if len(waiting) > _AUDITION:
            yield waiting.popleft()
    for track in tracks.values():
        track.end()
        if track.age > waiting[-1].frame:  # a face in every frame is no glimpse, however few
            track.age = max(track.age, GLIMPSE + 1)
    yield from waiting


def _numbered(drafts: Iterable[_Draft]) -> Generator[Scene, None, None]:
    roster = Roster()
    for draft in drafts:
        if draft.cut:
            roster.forget_places()
        new = [track for track in draft.faces if track.person is None]
        new.sort(key=lambda track: draft.faces[track].box)
        if new:
            newcomers = [
                Newcomer(t.portraits, draft.faces[t].landmarks, t.frames_seen) for t in new
            ]
            present = {track.person for track in draft.faces if track.person}
            people = roster.identify(newcomers, present, draft.frame)
            for track, person in zip(new, people, strict=True):
                track.person = person
        faces = {}
        for track, seen in draft.faces.items():
            if track.person:
                roster.note(track.person, track.portraits, seen.landmarks, draft.frame)
                track.portraits.clear()
                faces[track.person] = replace(seen, person=track.person)
        yield Scene(draft.frame, draft.cut, dict(sorted(faces.items())))
