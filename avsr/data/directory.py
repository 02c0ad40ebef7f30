"""Kaldi's data directory: `text`, `utt2spk`, `spk2utt`, `video.scp`, `wav.scp` and `ctm`.

With a `segments` file, the `.scp` files are keyed by recording, and utterances are parts of those.
`cropped` lists the recordings that already are mouth crops. `utt2uniq` has the corpus's own ids,
where they were changed to meet Kaldi's sort order.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from avsr.data.ctm import TimedWord, Timings, write_ctm
from avsr.data.segments import Segment, read_segments, write_segments
from avsr.data.table import SortedIdMapping, Table, id_list, read_scp, write_table
from avsr.errors import UserError
from avsr.io.stages import fingerprint

# Segment and TimedWord are exported too, so that a corpus needs to import only this module.
__all__ = ["Directory", "Segment", "TimedWord", "Utterance", "read_directory", "write_directory"]


@dataclass(frozen=True, slots=True)
class Utterance:
    """One entry of a data directory: a clip or a segment, with its speaker and transcript."""

    id: str
    speaker: str
    text: str
    video: Path
    words: Sequence[TimedWord] = ()  # empty where the corpus has no timings
    audio: Path | None = None  # where the sound is not the video's own track
    segment: Segment | None = None  # where it is only a part of `video`
    # Whether `video` already is the standard mouth crop. It is not part of cache keys.
    cropped: bool = field(default=False, repr=False)
    original_id: str = field(default="", repr=False)  # the corpus's own, if `id` is not

    @property
    def stable_id(self) -> str:
        """The id that seeds the test noise and that the overlap check compares."""
        return self.original_id or self.id

    @property
    def recording(self) -> str:
        """The id of the recording: the utterance's own, unless it is a segment."""
        return self.segment.recording if self.segment else self.id


class Directory(SortedIdMapping[Utterance]):
    """A data directory as a mapping from ids to utterances, each built on request.

    Relative paths in the `.scp` files start from `folder`.
    """

    def __init__(self, folder: Path, timings: bool = True) -> None:
        self.folder, self._text = folder, Table(folder / "text")
        self.ids, self._speakers = self._text.ids, Table(folder / "utt2spk")
        self._videos = read_scp(folder / "video.scp")
        self._sounds = read_scp(folder / "wav.scp", optional=True)
        self._original_ids = Table(folder / "utt2uniq", optional=True)
        self._ctm = Timings(folder / "ctm" if timings else None)
        self.segments, self.cropped = read_segments(folder), Table(folder / "cropped", True)
        listing = ("segments", self.segments) if self.segments else ("video.scp", self._videos)
        for name, table in (("utt2spk", self._speakers), listing):
            if not np.array_equal(table.ids, self.ids):
                odd = np.setxor1d(table.ids, self.ids)[0].decode()
                raise UserError(f"{folder}: '{odd}' must be in both text and {name}")
        recordings = self.segments.recordings
        if odd := id_list(recordings[self._videos.rows(recordings) < 0]):
            raise UserError(f"{folder}: '{odd[0]}' is in segments and not in video.scp; add it")

    def at(self, row: int) -> Utterance:
        key, text = self.ids[row].decode(), self._text.at(row)
        segment = self.segments.at(row) if self.segments else None
        recording = segment.recording if segment else key
        video, sound = self._videos[recording], self._sounds.get(recording)
        return Utterance(
            key,
            self._speakers.at(row),
            text,
            self.folder / video,
            self._ctm.words(key, text),
            self.folder / sound if sound and sound != video else None,
            segment,
            recording in self.cropped,
            self._original_ids.get(key, ""),
        )

    def files(self, sound: bool = False) -> dict[str, Path]:
        """Each recording's video, or the file that holds its sound."""
        used = set(id_list(self.segments.recordings_of(self.ids)))
        names = dict(zip(self._videos, self._videos.column(), strict=True))
        if sound:
            names.update(zip(self._sounds, self._sounds.column(), strict=True))
        return {key: self.folder / name for key, name in names.items() if key in used}

    def texts(self) -> list[str]:
        return self._text.column()

    def speakers(self) -> list[str]:
        return self._speakers.column()

    def stable_ids(self) -> list[str]:
        return stable_ids(self.folder, self)

    def timed_words(self) -> np.ndarray:
        """The number of words that each utterance has in `ctm`."""
        return self._ctm.word_counts(self.ids)

    def timed_frames(self) -> np.ndarray:
        """The least number of frames that each utterance needs to hold its word timings."""
        return self._ctm.frames_needed(self.ids)

    @property
    def digest(self) -> str:
        """A hash of the ids, transcripts, speakers and word timings."""
        return fingerprint([table.digest for table in (self._text, self._speakers, self._ctm)])


def read_directory(folder: Path) -> list[Utterance]:
    """Read all the utterances, sorted by id. For a large set, use `Utterances.read`."""
    directory = Directory(folder)
    return [directory.at(row) for row in range(len(directory))]


def stable_ids(folder: Path, ids: Iterable[str]) -> list[str]:
    """`Utterance.stable_id` for each of `ids`, which are those of the data directory `folder`."""
    table = Table(folder / "utt2uniq", optional=True)
    originals = dict(zip(table, table.column(), strict=True))
    return [originals.get(key, key) for key in ids]


def write_directory(
    folder: Path, utterances: Iterable[Utterance], durations: Mapping[Path, float] | None = None
) -> None:
    """Write `utterances` as a data directory.

    `durations` gives each video's length in seconds for `reco2dur`, since Kaldi and Lhotse cannot
    measure a video file.
    """
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    by_speaker = defaultdict(list)
    for utterance in ordered:
        by_speaker[utterance.speaker].append(utterance.id)
    write_table(folder / "text", {each.id: each.text for each in ordered})
    write_table(folder / "utt2spk", {each.id: each.speaker for each in ordered})
    write_table(folder / "spk2utt", {name: " ".join(ids) for name, ids in by_speaker.items()})
    write_table(folder / "video.scp", {each.recording: each.video for each in ordered})
    write_table(folder / "wav.scp", {each.recording: each.audio or each.video for each in ordered})
    if durations:
        seconds = {each.recording: f"{durations[each.video]:.3f}" for each in ordered}
        write_table(folder / "reco2dur", seconds)
    if any(each.original_id for each in ordered):
        write_table(folder / "utt2uniq", {each.id: each.stable_id for each in ordered})
    if cropped := {each.recording: "" for each in ordered if each.cropped}:
        write_table(folder / "cropped", cropped)
    if any(each.segment for each in ordered):
        write_segments(folder, {each.id: each.segment for each in ordered})
    if words := {each.id: each.words for each in ordered if each.words}:
        write_ctm(folder / "ctm", words)
