"""Choosing the speaker's face for each utterance in a shard of videos, and caching that choice.

The first extraction of crops tracks the faces and stores the chosen ones in `dump/landmarks`. Crops
of another size, and the landmark stream, reuse them without tracking again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.data.archive import Archive, writing
from avsr.data.cuts import overlap_entry_key
from avsr.data.directory import Directory
from avsr.data.segments import Segment, frame_range
from avsr.data.table import Table, read_table, write_table
from avsr.errors import UserError
from avsr.face.choice import Span
from avsr.face.placement import Placement, crop_placed
from avsr.face.recording import WHOLE, SpeakerMouths, read_speakers
from avsr.face.spec import CropSpec
from avsr.io.stages import file_state, fingerprint, producing, stamp_of
from avsr.media.audio import read_audio
from avsr.recipe.shards import Shard, make_shards

_VERSION = "one tracker"  # a change makes the stored crops and landmarks stale


@dataclass(frozen=True)
class RecordingLabels:
    """What is needed to choose the faces in one recording. Its repr is part of the fingerprint."""

    spans: dict[str, Span] = field(default_factory=dict)  # by utterance; none for a whole clip
    cropped: bool = False  # the video already is a mouth crop
    sound: Path | None = field(default=None, repr=False)  # a separate audio file, if any
    sound_state: object = None  # stands for that file in the fingerprint, so that it may be moved


def span_of(segment: Segment | None, speaker: str) -> Span:
    """The frames and speaker of a segment, or the whole video if there is no segment."""
    from avsr.corpora.custom.collection import UNKNOWN

    if segment is None:
        return Span()
    frames = frame_range(segment)
    return Span(frames.start, frames.stop, "" if speaker == UNKNOWN else speaker)


def video_shards(directory: Directory, folder: Path, form: str = "") -> list[Shard]:
    """Shard the videos. Those with segments, separate audio or ready crops get `details`."""
    videos, sounds = directory.files(), directory.files(sound=True)
    spans: dict[str, dict[str, Span]] = defaultdict(dict)
    speakers = directory.speakers() if directory.segments else []
    for row, (key, speaker) in enumerate(zip(directory.segments, speakers, strict=True)):
        segment = directory.segments.at(row)
        spans[segment.recording if segment else key][key] = span_of(segment, speaker)
    labels = {key: RecordingLabels(cropped=True) for key in directory.cropped}
    for key, video in videos.items():
        sound = None if sounds[key] == video else sounds[key]
        if key not in labels and (sound or key in spans):
            labels[key] = RecordingLabels(spans[key], False, sound, sound and file_state(sound))
    return make_shards(videos, folder, form, labels, _VERSION)


def labels_digest(data: Path) -> str:
    """A hash of the tables in a data directory that the choice of faces depends on."""
    segments = Table(data / "segments", optional=True)
    return fingerprint(segments.digest, Table(data / "utt2spk").digest if segments else None)


def choose_mouths(key: str, video: Path, labels: RecordingLabels, spec: CropSpec) -> SpeakerMouths:
    """Track the faces in a video, and crop the speaker's mouth for each utterance."""
    spans = labels.spans or {key: Span()}
    return read_speakers(video, spec, spans, lambda: read_audio(labels.sound or video))


class ChosenMouths(NamedTuple):
    """The mouths chosen in one recording, keyed by archive entry (see `avsr.data.cuts`)."""

    placements: dict[str, Placement]
    crops: dict[str, np.ndarray]
    doubts: dict[str, str]  # by utterance
    warnings: str


def landmark_shard_folder(landmark_folder: Path, shard: Shard) -> Path:
    return landmark_folder / "shards" / shard.stamp


class FaceChoices:
    """The chosen faces of one shard's videos, read from the cache or else found by tracking."""

    def __init__(self, landmark_folder: Path, shard: Shard) -> None:
        self._shard, self._folder = shard, landmark_shard_folder(landmark_folder, shard)
        self._is_stored = kept = stamp_of(self._folder) is not None
        self._landmarks, self._anchors = (
            Archive(self._folder / name) if kept else dict[str, np.ndarray]()
            for name in ("landmarks.scp", "anchors.scp")
        )
        self._doubts, self._warnings = (
            read_table(self._folder / name) if kept else {} for name in ("doubts", "warnings")
        )
        self._store: Callable[[str, Placement], None] = lambda entry, placement: None

    def labels(self, key: str) -> RecordingLabels:
        labels: RecordingLabels = self._shard.details.get(key, RecordingLabels())
        return labels

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Cache the faces found inside this context, unless the shard is cached already."""
        if self._is_stored:
            yield
            return
        with (
            producing(self._folder, self._shard.stamp) as draft,
            writing(draft / "landmarks.scp") as add_landmarks,
            writing(draft / "anchors.scp") as add_anchors,
        ):

            def store(entry: str, placement: Placement) -> None:
                add_landmarks(entry, placement.landmarks)
                add_anchors(entry, placement.anchors)

            self._store = store
            yield
            write_table(draft / "doubts", self._doubts)
            write_table(draft / "warnings", self._warnings)

    def read(self, key: str, video: Path, spec: CropSpec | None) -> ChosenMouths:
        """One video's mouths.

        Crops may be omitted if `spec` is None. Fails if it has no speaker.
        """
        if key not in self._landmarks:
            return self._find(key, video, spec or CropSpec())
        spans = self.labels(key).spans
        starts = {key: 0} | {
            overlap_entry_key(name): max(span.start, 0) for name, span in spans.items()
        }
        placements = {
            entry: Placement(self._landmarks[entry], self._anchors[entry], start)
            for entry, start in starts.items()
            if entry in self._landmarks
        }
        crops = crop_placed(video, placements, spec) if spec else {}
        doubts = {name: self._doubts[name] for name in spans if name in self._doubts}
        return ChosenMouths(placements, crops, doubts, self._warnings.get(key, ""))

    def _find(self, key: str, video: Path, spec: CropSpec) -> ChosenMouths:
        labels = self.labels(key)
        read = choose_mouths(key, video, labels, spec)
        if not read.people:
            raise UserError(
                f"{video}: no {'face was found' if len(read.crops[WHOLE]) else 'video'}"
            )
        if not labels.spans and read.doubts:
            raise UserError(f"{video}: {read.doubts[key]}; crop the video to the speaker")
        doubts = {
            name: " ".join(f"{video} at {labels.spans[name].start / FPS:.2f} s: {doubt}".split())
            for name, doubt in read.doubts.items()
        }
        entries = {
            name: key if name == WHOLE else overlap_entry_key(name) for name in read.placements
        }
        placements = {entry: read.placements[name] for name, entry in entries.items()}
        for entry, placement in placements.items():
            self._store(entry, placement)
        warnings = " ".join("; ".join(read.warnings).split())
        self._doubts |= doubts
        self._warnings |= {key: warnings} if warnings else {}
        crops = {entry: read.crops[name] for name, entry in entries.items()}
        return ChosenMouths(placements, crops, doubts, warnings)
