"""Who is in each frame of a video of any length, and what their mouths do."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain, islice

import numpy as np

from avsr.clock import FPS
from avsr.face import networks
from avsr.face.crop import Smoother, anchors, crop_mouth
from avsr.face.crowd import follow_all
from avsr.face.identity import Roster, portrait
from avsr.face.landmarks import Face, measure
from avsr.face.lips import LipMeter
from avsr.face.points import align
from avsr.face.spec import CropSpec
from avsr.face.track import STRIDE
from avsr.media.background import read_ahead
from avsr.media.picture import Picture
from avsr.media.source import Source

_AHEAD = 40 * FPS  # scenes made before they are asked for, so that a recogniser need not wait
_AUDITION = FPS  # frames for which a new face is watched before it is given a number
_RETURN_FRAMES = 2 * FPS  # a face that appears so soon where one was lost is probably that one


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
    with closing(read_ahead(source.pictures(), STRIDE)) as pictures:
        if first := list(islice(pictures, 1)):
            networks.start(lips=points)
            drafts = _drafts(chain(first, pictures), source.name, crop, points)
            yield from read_ahead(_numbered(drafts), _AHEAD)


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


@dataclass(eq=False)
class _Track:
    face: Face  # the latest
    frame: int  # of that
    age: int = 0
    person: int = 0  # until the roster says
    portraits: list[np.ndarray] = field(default_factory=list)  # not yet shown to the roster
    smoother: Smoother[tuple[Picture, Face, "_Draft"]] = field(default_factory=Smoother)
    meter: LipMeter = field(default_factory=LipMeter)


@dataclass(frozen=True)
class _Draft:
    frame: int
    cut: bool
    faces: dict[_Track, Sighting]


def _drafts(
    pictures: Iterable[Picture | None], name: str, crop: CropSpec | None, points: bool
) -> Iterator[_Draft]:
    """Each frame's sightings by track, `_AUDITION` frames after the frame was read."""
    tracks: dict[int, _Track] = {}
    waiting: deque[_Draft] = deque()

    def sight(track: _Track, ready: list[tuple[tuple[Picture, Face, _Draft], np.ndarray]]) -> None:
        for (picture, face, draft), placed in ready:
            yaw, pitch, roll = face.pose.tolist()
            lips = track.meter.measure(picture, placed)
            mouth = crop_mouth(picture, placed, crop) if crop else None
            stream = align(measure(picture, face.points), placed) if points else None
            draft.faces[track] = Sighting(
                0, face.points, face.size, yaw, pitch, roll, lips, mouth, stream
            )

    for frame, (picture, cut, faces) in enumerate(follow_all(pictures, name)):
        waiting.append(_Draft(frame, cut, {}))
        for number in tracks.keys() - faces.keys():
            ended = tracks.pop(number)
            sight(ended, ended.smoother.flush())
        for number, face in faces.items():
            assert picture is not None
            track = tracks[number] = tracks.get(number) or _Track(face, frame)
            if track.age % (STRIDE if track.age < _AUDITION else 2 * STRIDE) == 0:
                track.portraits.append(portrait(picture, face.points))
            track.face, track.frame, track.age = face, frame, track.age + 1
            sight(track, track.smoother.add((picture, face, waiting[-1]), anchors(face.points)))
        if len(waiting) > _AUDITION:
            yield waiting.popleft()
    for track in tracks.values():
        sight(track, track.smoother.flush())
    yield from waiting


def _numbered(drafts: Iterable[_Draft]) -> Generator[Scene, None, None]:
    roster = Roster()
    recent: dict[int, _Track] = {}  # by person
    for draft in drafts:
        new = [track for track in draft.faces if not track.person]
        new.sort(key=lambda track: draft.faces[track].box)
        if new:
            recent = {p: t for p, t in recent.items() if draft.frame - t.frame < _RETURN_FRAMES}
            replaced = {
                at: person
                for at, track in enumerate(new)
                for person, old in recent.items()
                if old.face.covers(draft.faces[track].landmarks.mean(axis=0))
            }
            present = {track.person for track in draft.faces}
            people = roster.identify([track.portraits for track in new], present, replaced)
            for track, person in zip(new, people, strict=True):
                track.person, recent[person] = person, track
        for track in draft.faces:
            while track.portraits:
                roster.remember(track.person, track.portraits.pop())
        faces = {t.person: replace(seen, person=t.person) for t, seen in draft.faces.items()}
        yield Scene(draft.frame, draft.cut, dict(sorted(faces.items())))
