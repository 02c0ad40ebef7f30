"""Tracking the faces of a recording, and cropping the speaker's mouth in each utterance.

A `Span` is an utterance's range of frames: a segment, or the whole file (a clip). A *person* is the
number, from 1, of a tracked face. *Anchors* are the centres of its eyes, nose and mouth.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.errors import UserError
from avsr.face.choice import NO_FACE, Choice, Span, choose_speakers
from avsr.face.crop import MouthTrack, crop_tracks
from avsr.face.lips import FEATURES
from avsr.face.scene import identify_people
from avsr.face.spec import CropSpec
from avsr.face.synchrony import PersonTrack
from avsr.face.tracker import follow_all
from avsr.media.buffering import read_in_blocks
from avsr.media.picture import pixels
from avsr.media.video import read_pictures

WHOLE = ""  # the key of the mouth track that covers the whole recording

_ONE_SENTENCE = 4 * FPS  # one speaker's segments that all end by this frame count as one clip
_TRACK_ROW = np.dtype(
    [
        ("frames", int),
        ("landmarks", "f4", (68, 2)),
        ("anchors", complex, 4),
        ("lips", "f4", FEATURES),
    ]
)


@dataclass(frozen=True)
class SpeakerMouths:
    """The speakers' mouths in one recording.

    The entry `WHOLE` covers every frame, and shows each span's speaker during it. A span that
    overlaps another speaker's span needs different crops for the same frames, so it has an entry
    under its own key.
    """

    mouth_tracks: dict[str, MouthTrack]
    crops: dict[str, np.ndarray]  # with the same keys
    doubts: dict[str, str]  # for each span whose speaker is not known, the reason
    warnings: list[str]  # one line each, naming the file
    people: int  # the number of people who were seen


def read_speakers(
    path: Path, spec: CropSpec, spans: Mapping[str, Span], sound: Callable[[], np.ndarray | None]
) -> SpeakerMouths:
    """Track every face, choose the speaker's face for each span, and crop its mouth.

    `sound` returns the recording's samples, and is called only if a choice must be made. A whole
    clip with one person always shows that person. If the speaker is in doubt, a whole clip shows
    the likeliest face, and a segment is listed in `doubts` without having a face chosen.
    """
    is_clip = all(span.stop is None for span in spans.values())
    is_sentence = len({span.speaker for span in spans.values()}) == 1 and all(
        span.stop is not None and span.stop <= _ONE_SENTENCE for span in spans.values()
    )
    video = _find_people(path, spec, lips=not (is_clip or is_sentence))
    length, warnings = len(video.shown), video.warnings
    ranges = {key: span.within(length) for key, span in spans.items()}
    if not video.tracks or (len(video.tracks) == 1 and (is_clip or is_sentence)):
        shown = {key: video.shown[x.start : x.stop] for key, x in ranges.items()}
        choices = {key: Choice(x, "" if x.any() else NO_FACE) for key, x in shown.items()}
    else:
        choices = choose_speakers(video.tracks, length, _read_sound(sound, warnings), spans)
    doubts = {key: x.doubt for key, x in choices.items() if x.doubt and len(x.people)}
    faces_seen = sum(len(track.frames) for track in video.tracks.values())
    if is_clip and faces_seen > np.count_nonzero(video.shown):
        warnings.append(f"{path}: several faces; the one that fits the speech best was followed")

    chosen = {key: x.people for key, x in choices.items() if is_clip or not x.doubt}
    starts = {key: frames.start for key, frames in ranges.items()}
    people, conflicting = _combine(chosen, starts, length)
    if len(video.tracks) == 1:
        people = video.shown  # the crops between the segments are already made, so keep them
    mouth_tracks = {
        key: _mouth_track(video.tracks, chosen[key], starts[key]) for key in conflicting
    }
    mouth_tracks[WHOLE] = _mouth_track(video.tracks, people)

    # One face a frame was cropped during tracking. The video is decoded again for any others.
    differs = people != video.shown
    others = {**mouth_tracks, WHOLE: _mouth_track(video.tracks, people * differs)}
    video.crops[differs] = 0
    crops = crop_tracks(path, others, spec, out={WHOLE: video.crops})
    return SpeakerMouths(mouth_tracks, crops, doubts, warnings, len(video.tracks))


@dataclass(frozen=True)
class _TrackedVideo:
    """Every person's track, and the mouth crops of the lowest-numbered person in each frame."""

    tracks: dict[int, PersonTrack]  # by person
    shown: np.ndarray  # (frames,) the person in each frame's crop, or 0 for nobody
    crops: np.ndarray  # of one face a frame, so that a crowd takes no more memory
    warnings: list[str]


def _find_people(path: Path, spec: CropSpec, lips: bool) -> _TrackedVideo:
    """Track the video's faces.

    Lip motion is needed only to choose between people. Without `lips` it is not measured, unless a
    second person appears, and then the video is read again from its start.
    """
    blank = np.zeros(spec.shape, np.uint8)
    rows: dict[int, bytearray] = defaultdict(bytearray)  # these grow in place, unlike arrays
    images, shown, warnings = bytearray(), [], list[str]()
    with closing(read_pictures(path, warnings)) as pictures:
        tracked = read_in_blocks(follow_all(pictures), lambda each: pixels(each[0]))
        for scene in identify_people(tracked, spec, lips=lips):
            for person, face in scene.faces.items():
                row = scene.frame, face.landmarks, face.anchors, face.lips
                rows[person] += np.array(row, _TRACK_ROW).tobytes()
            if len(rows) > 1 and not lips:
                images.clear()
                return _find_people(path, spec, lips=True)
            shown.append(first := min(scene.faces, default=0))
            mouth = scene.faces[first].mouth if first else None
            images += (blank if mouth is None else mouth).tobytes()
    tables = {person: np.frombuffer(data, _TRACK_ROW) for person, data in rows.items()}
    tracks = {
        person: PersonTrack(x["frames"].copy(), x["landmarks"], x["anchors"], x["lips"])
        for person, x in tables.items()
    }
    crops = np.frombuffer(images, np.uint8).reshape(-1, *spec.shape)
    return _TrackedVideo(tracks, np.array(shown, int), crops, warnings)


def _read_sound(sound: Callable[[], np.ndarray | None], warnings: list[str]) -> np.ndarray | None:
    try:
        return sound()
    except UserError as error:
        warnings.append(f"{error} (the speaker was chosen from the lips alone)")
        return None


def _combine(
    chosen: Mapping[str, np.ndarray], starts: Mapping[str, int], length: int
) -> tuple[np.ndarray, list[str]]:
    """Merge the spans' choices into one person a frame, and list the spans that conflict."""
    people, taken, conflicting = np.zeros(length, int), np.zeros(length, bool), []
    for key, own in chosen.items():
        frames = slice(starts[key], starts[key] + len(own))
        if (people[frames] != own)[taken[frames]].any():
            conflicting.append(key)
        else:
            people[frames], taken[frames] = own, True
    return people, conflicting


def _mouth_track(
    tracks: Mapping[int, PersonTrack], people: np.ndarray, start: int = 0
) -> MouthTrack:
    """The landmarks and anchors of the given person in each frame, from the frame `start`."""
    mouths = MouthTrack.empty(len(people), start)
    for person in np.unique(people[people > 0]).tolist():
        track, frames = tracks[person], np.flatnonzero(people == person)
        rows = track.frames.searchsorted(start + frames)
        mouths.landmarks[frames] = track.landmarks[rows]
        mouths.anchors[frames] = track.anchors[rows]
    return mouths
