"""Finding the speaker's face in each video, and extracting the input of the landmark models.

The faces are tracked once, and the chosen ones are stored in `dump/landmarks`. Crops of any size,
and the landmark stream in `dump/points`, are then made without tracking again. Anchors are the
smoothed eye, nose and mouth positions that place a crop. A shard is a group of recordings that is
processed as one job.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.data.archive import Archive, writing
from avsr.data.directory import Directory
from avsr.data.segments import Segment, frame_range, overlap_entry_key
from avsr.data.table import Table, read_table, write_table
from avsr.errors import UserError
from avsr.face.choice import Span
from avsr.face.crop import MouthTrack, crop_tracks, measure_tracks
from avsr.face.recording import WHOLE, SpeakerMouths, read_speakers
from avsr.face.spec import CropSpec
from avsr.io.cache import Cached, fingerprint
from avsr.media.audio import read_audio
from avsr.recipe.layout import Layout
from avsr.recipe.shards import Recording, Shard, extract, make_shards

_VERSION = 2  # raise it when the tracker or the crop changes


class ChosenMouths(NamedTuple):
    """The speakers' mouths in one recording, by archive key.

    One key is the recording's id. Where two speakers overlap, the second segment has its own key.
    """

    mouth_tracks: dict[str, MouthTrack]
    crops: dict[str, np.ndarray]
    doubts: dict[str, str]  # for each segment whose speaker is not known, the reason
    warnings: str


# The arguments are a recording's id, the recording, and the crop settings (None for no crops).
ReadMouths = Callable[[str, Recording, CropSpec | None], ChosenMouths]


def span_of(segment: Segment | None, speaker: str) -> Span:
    """The frames and speaker of a segment, or the whole video if there is no segment."""
    from avsr.corpora.custom.collection import UNKNOWN

    if segment is None:
        return Span()
    frames = frame_range(segment)
    return Span(frames.start, frames.stop, "" if speaker == UNKNOWN else speaker)


def video_shards(directory: Directory, folder: Path, suffix: str = "") -> list[Shard]:
    """Divide the videos of a data directory into shards."""
    videos, sounds = directory.files(), directory.files(sound=True)
    spans: dict[str, dict[str, Span]] = defaultdict(dict)
    for key, segment in directory.segments.items():
        spans[directory.recordings[key]][key] = span_of(segment, directory.utt2spk[key])
    recordings = {}
    for key, video in videos.items():
        audio = None if sounds[key] == video else sounds[key]
        recordings[key] = Recording(video, spans.get(key, {}), key in directory.cropped, audio)
    return make_shards(recordings, folder, _VERSION, suffix)


def segments_digest(data: Path) -> str:
    """A hash of the tables in a data directory that the choice of faces depends on."""
    segments = Table(data / "segments", optional=True)
    return fingerprint(segments.digest, Table(data / "utt2spk").digest if segments else None)


def track_speakers(key: str, recording: Recording, spec: CropSpec) -> SpeakerMouths:
    """Track the faces in a video, and crop the speaker's mouth for each utterance."""
    audio, spans = recording.audio or recording.path, recording.spans or {key: Span()}
    return read_speakers(recording.path, spec, spans, lambda: read_audio(audio))


@contextmanager
def mouth_reader(landmark_folder: Path, shard: Shard) -> Iterator[ReadMouths]:
    """Yield a function that reads the mouths in each of the shard's videos.

    It uses the stored landmarks if there are any. Otherwise it tracks the faces and stores them.
    """
    stored = Cached(landmark_folder / "shards" / shard.fingerprint, shard.fingerprint)
    if stored.is_current:
        yield _StoredLandmarks(stored.folder).read
        return
    doubts, warnings = dict[str, str](), dict[str, str]()

    def track(key: str, recording: Recording, spec: CropSpec | None) -> ChosenMouths:
        chosen = _track(key, recording, spec)
        for entry, track in chosen.mouth_tracks.items():
            add_landmarks(entry, track.landmarks)
            add_anchors(entry, track.anchors)
        doubts.update(chosen.doubts)
        if chosen.warnings:
            warnings[key] = chosen.warnings
        return chosen

    with (
        stored.writing() as draft,
        writing(draft / "landmarks.scp") as add_landmarks,
        writing(draft / "anchors.scp") as add_anchors,
    ):
        yield track
        write_table(draft / "doubts", doubts)
        write_table(draft / "warnings", warnings)


class _StoredLandmarks:
    def __init__(self, folder: Path) -> None:
        self.landmarks = Archive(folder / "landmarks.scp")
        self.anchors = Archive(folder / "anchors.scp")
        self.doubts, self.warnings = read_table(folder / "doubts"), read_table(folder / "warnings")

    def read(self, key: str, recording: Recording, spec: CropSpec | None) -> ChosenMouths:
        if key not in self.landmarks:  # tracking failed before; repeat it to raise the error
            return _track(key, recording, spec)
        spans = recording.spans
        starts = {key: 0} | {overlap_entry_key(x): max(spans[x].start, 0) for x in spans}
        mouth_tracks = {
            entry: MouthTrack(self.landmarks[entry], self.anchors[entry], start)
            for entry, start in starts.items()
            if entry in self.landmarks
        }
        crops = crop_tracks(recording.path, mouth_tracks, spec) if spec else {}
        doubts = {name: self.doubts[name] for name in spans if name in self.doubts}
        return ChosenMouths(mouth_tracks, crops, doubts, self.warnings.get(key, ""))


def _track(key: str, recording: Recording, spec: CropSpec | None) -> ChosenMouths:
    """Track one video. Raises `UserError` if it shows no speaker."""
    video, read = recording.path, track_speakers(key, recording, spec or CropSpec())
    if not read.people:
        raise UserError(f"{video}: no {'face was found' if len(read.crops[WHOLE]) else 'video'}")
    if not recording.spans and read.doubts:
        raise UserError(f"{video}: {read.doubts[key]}; crop the video to the speaker")
    entries = {
        name: key if name == WHOLE else overlap_entry_key(name) for name in read.mouth_tracks
    }
    return ChosenMouths(
        mouth_tracks={entry: read.mouth_tracks[name] for name, entry in entries.items()},
        crops={entry: read.crops[name] for name, entry in entries.items()},
        doubts={
            name: " ".join(f"{video} at {recording.spans[name].start / FPS:.2f} s: {why}".split())
            for name, why in read.doubts.items()
        },
        warnings=" ".join("; ".join(read.warnings).split()),
    )


def points_folder(layout: Layout) -> Path:
    """The folder of the landmark stream's archives."""
    return layout.landmarks.with_name("points")


def extract_points(layout: Layout, jobs: int | None = None) -> None:
    """Measure the landmarks of the chosen faces in every frame, unless they are up to date."""
    folder, work = points_folder(layout), partial(_measure_shard, layout.landmarks)
    shards = video_shards(Directory(layout.data / "all"), folder)
    # The same clips fail here as in mouth cropping, which has already limited the failures.
    extract("landmarks", folder, shards, work, jobs, most_failed=100, advice="")


def _measure_shard(landmark_folder: Path, shard: Shard, draft: Path) -> None:
    failed: dict[str, str] = {}

    def read(key: str, recording: Recording) -> int:
        chosen = read_mouths(key, recording, None)
        for name, points in measure_tracks(recording.path, chosen.mouth_tracks).items():
            add_points(name, points)
            add_found(name, chosen.mouth_tracks[name].found)
        failed.update(chosen.doubts)
        return len(chosen.mouth_tracks[key].found)

    with (
        mouth_reader(landmark_folder, shard) as read_mouths,
        writing(draft / "points.scp") as add_points,
        writing(draft / "found.scp") as add_found,
    ):
        shard.read_each(read, draft, failed)
