"""Streaming a video as a `Scene` for each frame: its faces, numbered by person, with mouth crops.

A track is one face followed over consecutive frames. It ends at every cut (shot change) and
whenever the face is lost. This module matches tracks to people by face embeddings, measures the
motion of the lips, and crops the mouths.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.face.crop import SMOOTHING, Anchors, Smoother, align, crop_mouth
from avsr.face.identity import (
    SHORT_TRACK_FRAMES,
    Gallery,
    LazyEmbedding,
    NewTrack,
    head_picture,
    is_same_person,
    lazy_embedding,
)
from avsr.face.landmarks import Face, measure
from avsr.face.lips import FEATURES, LipFlow
from avsr.face.spec import CropSpec
from avsr.face.tracker import STRIDE, TrackedFrame, follow_all
from avsr.media.buffering import read_ahead
from avsr.media.picture import Picture, difference
from avsr.media.source import Source
from avsr.media.video import is_cut

_READ_AHEAD = 40 * FPS  # scenes that are prepared early, so that a recogniser need not wait
_IDENTIFY_DELAY = FPS  # frames of a new track that are seen before it is identified
_LIVE_STRIDE = 4  # frames between keyframes, each of which is a delay
_HEAD_FRAMES = 3, 30  # the frames of a track at which a picture of the head is taken
_HEAD_PERIOD = 10 * FPS  # the frames after which those are repeated
_UNMEASURED = np.zeros(FEATURES, np.float32)


@dataclass(slots=True)
class TrackedFace:
    """One face in one frame. Coordinates are in pixels of the frame as a player displays it."""

    person: int  # from 1, by first appearance and then from left to right
    landmarks: np.ndarray  # (68, 2)
    size: float  # of the face, from forehead to chin
    yaw: float  # degrees from facing the camera; positive towards the picture's right
    pitch: float  # degrees; positive downwards
    roll: float  # degrees; positive clockwise
    lips: np.ndarray  # motion since the frame before: see `avsr.face.lips`
    mouth: np.ndarray | None = None  # the mouth crop, if one was asked for
    points: np.ndarray | None = None  # (68, 2) landmarks aligned like the crop, if asked for
    anchors: Anchors = ()  # smoothed eye, nose and mouth centres as x + iy; they position the crop
    head: np.ndarray | None = None  # now and then, a picture for telling people apart

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The face's bounding box: left, top, right and bottom."""
        (left, top), (right, bottom) = self.landmarks.min(axis=0), self.landmarks.max(axis=0)
        return float(left), float(min(top, bottom - self.size)), float(right), float(bottom)


@dataclass(frozen=True)
class Scene:
    """The faces in one frame of a video. It does not keep the frame's pixels."""

    frame: int
    cut: bool  # whether a new shot starts here
    faces: dict[int, TrackedFace]  # by person


def watch(
    source: Source, crop: CropSpec | None = None, points: bool = False, live: bool = False
) -> Generator[Scene, None, None]:
    """Yield a scene for each frame of the video, at 25 frames a second.

    With a `crop`, each face has its mouth crop. With `points`, it has aligned landmarks. With
    `live`, a scene is yielded sooner, and so a new face is identified from fewer frames.
    Decoding, tracking and cropping each run ahead in a thread until the generator is closed.
    """
    with (
        read_ahead(source.pictures(), STRIDE) as pictures,
        read_ahead(follow_all(pictures, _LIVE_STRIDE if live else STRIDE), STRIDE) as tracked,
        read_ahead(identify_people(tracked, crop, points, live=live), _READ_AHEAD) as scenes,
    ):
        yield from scenes


def identify_people(
    tracked: Iterable[TrackedFrame],
    crop: CropSpec | None,
    points: bool = False,
    lips: bool = True,
    live: bool = False,
) -> Generator[Scene, None, None]:
    """Turn the tracker's output into the scenes that `watch` yields, without using threads.

    Without `lips`, the motion of the lips is not measured and no head is pictured, which is faster.
    """
    gallery = Gallery()
    delay = SMOOTHING if live else _IDENTIFY_DELAY
    for frame, cut, faces in _pending_scenes(tracked, crop, points, lips, delay):
        if cut:
            gallery.forget_positions()
        if new := [track for track in faces if track.person is None]:
            new.sort(key=lambda track: faces[track].box)
            new_tracks = [NewTrack(x.embeddings, faces[x].landmarks, x.frames_seen) for x in new]
            present = {track.person for track in faces if track.person}
            for track, person in zip(
                new, gallery.identify(new_tracks, present, frame), strict=True
            ):
                track.person = person
        by_person = {}
        for track, face in faces.items():
            if track.person:
                gallery.update(track.person, track.embeddings, face.landmarks, frame)
                track.embeddings.clear()
                face.person, by_person[track.person] = track.person, face
        yield Scene(frame, cut, dict(sorted(by_person.items())))


def streams_of(scenes: Sequence[Scene], person: int) -> dict[str, np.ndarray]:
    """One person's model inputs: "found", and "video" and "landmarks" if the scenes have them.

    Each array has a row for every scene, which is zero where the person is not seen; "found" is
    the mask of the other rows. The result is empty if the person is never seen.
    """
    seen = {
        index: scene.faces[person] for index, scene in enumerate(scenes) if person in scene.faces
    }
    if not seen:
        return {}
    arrays = {"found": np.isin(np.arange(len(scenes)), list(seen))}
    for name, part in {"video": "mouth", "landmarks": "points"}.items():
        rows = [getattr(face, part) for face in seen.values()]
        if rows[0] is not None:
            arrays[name] = np.zeros((len(scenes), *rows[0].shape), rows[0].dtype)
            arrays[name][list(seen)] = rows
    return arrays


class _PendingScene(NamedTuple):
    """A scene whose tracks have not yet been matched to people."""

    frame: int
    cut: bool
    faces: "dict[_Track, TrackedFace]"


class _Track:
    """One face over consecutive frames. It records each frame's face in that frame's scene."""

    def __init__(self, crop: CropSpec | None, points: bool, lips: bool) -> None:
        self.person: int | None = None  # None until it is identified; 0 if it is discarded
        self.length = 0  # in frames
        self.resumed_as: _Track | None = None  # the next track of the same face
        self.embeddings: list[LazyEmbedding] = []  # those not yet added to the gallery
        self._crop, self._points = crop, points
        self._lip_flow = LipFlow() if lips else None
        self._smoother: Smoother[tuple[Picture, Face, _PendingScene]] = Smoother()
        self._last: tuple[Picture, Face] | None = None
        self._recorded = 0  # frames
        self._change = 0.0  # the face's mean grey-level difference between its last two frames

    @property
    def frames_seen(self) -> int:
        """The length of this track and of the tracks that resume it."""
        return self.length + (self.resumed_as.frames_seen if self.resumed_as else 0)

    def matches(self, later: "_Track") -> bool:
        """Whether `later` begins with the face that this track ends with."""
        return is_same_person(self.embeddings[-1](), later.embeddings[0]())

    def add(self, picture: Picture, face: Face, pending: _PendingScene) -> bool:
        """Add the next frame, unless the face has changed abruptly. Returns whether it was added.

        That happens without a cut in the whole picture when one tile of a video call is switched.
        """
        if self._last and picture is not self._last[0]:
            if (change := face.change) is None:
                frames = self._last, (picture, face)
                change = difference(*(x.thumbnail(own.thumbnail_window) for x, own in frames))
            if is_cut(change, self._change):
                return False
            self._change = change
        if self.length % (STRIDE if self.length < _IDENTIFY_DELAY else FPS) == 0:
            self.embeddings.append(lazy_embedding(picture, face.points))
        self._last = picture, face
        self.length += 1
        for item, anchors in self._smoother.add((picture, face, pending), face.points):
            self._record(*item, anchors)
        return True

    def end(self) -> None:
        """Record the frames that were waiting to be smoothed."""
        if self._last:
            self.embeddings.append(lazy_embedding(self._last[0], self._last[1].points))
        self._last = None
        for item, anchors in self._smoother.flush():
            self._record(*item, anchors)

    def _record(
        self, picture: Picture, face: Face, pending: _PendingScene, anchors: Anchors
    ) -> None:
        yaw, pitch, roll = face.pose.tolist()
        lips = self._lip_flow.measure(picture, anchors) if self._lip_flow else _UNMEASURED
        mouth = crop_mouth(picture, anchors, self._crop) if self._crop else None
        points = align(measure(picture, face.points), anchors) if self._points else None
        is_due = self._lip_flow and self._recorded % _HEAD_PERIOD in _HEAD_FRAMES
        head = head_picture(picture, anchors) if is_due else None
        self._recorded += 1
        pending.faces[self] = TrackedFace(
            0, face.points, face.size, yaw, pitch, roll, lips, mouth, points, anchors, head
        )


def _pending_scenes(
    tracked: Iterable[TrackedFrame], crop: CropSpec | None, points: bool, lips: bool, delay: int
) -> Iterator[_PendingScene]:
    """Yield each frame's scene `delay` frames after the frame was read."""
    tracks: dict[int, _Track] = {}
    waiting: deque[_PendingScene] = deque()
    for frame, (picture, cut, faces) in enumerate(tracked):
        pending = _PendingScene(frame, cut, {})
        waiting.append(pending)
        ended, begun = [tracks.pop(number) for number in tracks.keys() - faces.keys()], []
        for number, face in faces.items():
            assert picture is not None
            track = tracks.get(number)
            if track is None or not track.add(picture, face, pending):
                ended += [track] if track else []
                tracks[number] = _Track(crop, points, lips)
                tracks[number].add(picture, face, pending)
                begun.append(tracks[number])
        for track in ended:
            track.end()
            # Quick motion in a track's first frames can be mistaken for a cut.
            if track.length <= SHORT_TRACK_FRAMES:
                track.resumed_as = next(filter(track.matches, begun), None)
        if len(waiting) > delay:
            yield waiting.popleft()
    for track in tracks.values():
        track.end()
        # A face that is in every frame of a very short video must not be discarded as too short.
        if track.length > waiting[-1].frame:
            track.length = max(track.length, SHORT_TRACK_FRAMES + 1)
    yield from waiting
