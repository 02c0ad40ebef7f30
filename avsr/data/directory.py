"""Kaldi's data directory: `text`, `utt2spk`, `spk2utt`, `video.scp`, and `wav.scp` and `ctm`.

With a `segments` file, the `.scp` files are keyed by recording, and utterances are parts of those.
`cropped` lists the recordings that already are mouth crops.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.data.table import Keyed, Lines, Table, id_array, id_list
from avsr.errors import UserError
from avsr.files import read_text, replacing, write_text
from avsr.stages import fingerprint

_LONGEST_SEGMENT = 3600  # seconds; a segment is padded to its length, whatever its recording's
_CTM_LINE = "expected 'id channel start duration word'"


class TimedWord(NamedTuple):
    word: str
    start: float  # seconds from the start of playback, or of the segment
    end: float


class Segment(NamedTuple):
    recording: str
    start: float  # seconds; either end may lie outside the recording
    end: float


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str
    text: str
    video: Path
    words: Sequence[TimedWord] = ()  # empty where the corpus has no timings
    audio: Path | None = None  # where the sound is not the video's own track
    segment: Segment | None = None  # where it is only a part of `video`
    # Whether `video` already is the standard mouth crop. Stamps hold the repr, so it stays out.
    cropped: bool = field(default=False, repr=False)

    @property
    def recording(self) -> str:
        return self.segment.recording if self.segment else self.id


def read_table(path: Path) -> dict[str, str]:
    """A Kaldi table: an id, then white space and a value (which may be empty), on each line."""
    table: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.split(maxsplit=1):
            if fields[0] in table:
                raise UserError(f"{path}:{number}: id '{fields[0]}' is repeated; keep one line")
            table[fields[0]] = fields[1].strip() if len(fields) > 1 else ""
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def read_scp(path: Path, optional: bool = False) -> Table:
    """A table of locations. Kaldi would run an entry such as `cmd |`; here it is refused."""
    table = Table(path, optional)
    for row, entry in enumerate(table.column()):
        if not entry or entry[0] == "|" or entry[-1] == "|":
            key = table.ids[row].decode()
            raise UserError(f"{path}: '{key}' must name a file; commands are never run")
    return table


def read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    words: dict[str, list[TimedWord]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if fields := line.split():
                words[fields[0]].append(_timed_word(line))
        except ValueError:
            raise UserError(f"{path}:{number}: {_CTM_LINE}") from None
    return {key: sorted(timed, key=lambda each: each.start) for key, timed in words.items()}


def _timed_word(line: str) -> TimedWord:
    _, _, start, duration, word = line.split()[:5]
    return TimedWord(word, float(start), round(float(start) + float(duration), 3))


def write_ctm(path: Path, words: Mapping[str, Iterable[TimedWord]]) -> None:
    seconds = cache("{:.3f}".format)  # millions of times, and few values
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        for key in sorted(words):
            lines = (f"{key} 1 {seconds(a)} {seconds(b - a)} {word}\n" for word, a, b in words[key])
            file.write("".join(lines))


def fewest_frames(last_words: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For clips with so many words, of which the last has these (N, 2) start and end times."""
    start, end = np.rint(last_words * FPS).T
    return np.max([start + 1, end, counts], axis=0)


class Segments(Keyed[Segment | None]):
    """Each utterance's segment, or None for a whole recording."""

    def __init__(self, ids: np.ndarray, recordings: np.ndarray, times: np.ndarray) -> None:
        self.ids, self.recordings = ids, recordings
        self.starts, self.ends = times
        self.whole = (recordings == ids) & (self.starts == 0) & (self.ends == -1)

    @classmethod
    def of(cls, segments: Mapping[str, Segment | None]) -> "Segments":
        if isinstance(segments, Segments):
            return segments
        parts = [segments[key] or _whole(key) for key in sorted(segments)]
        times = np.reshape([each[1:] for each in parts], (-1, 2)).T
        return cls(id_array(sorted(segments)), id_array(each.recording for each in parts), times)

    def at(self, row: int) -> Segment | None:
        if self.whole[row]:
            return None
        return Segment(self.recordings[row].decode(), self.starts.item(row), self.ends.item(row))

    def recordings_of(self, ids: np.ndarray) -> np.ndarray:
        """An utterance that is not listed is its own."""
        rows = self.rows(ids)
        return np.where(rows < 0, ids, self.recordings[rows]) if len(self) else ids


def read_segments(folder: Path) -> Segments:
    """Empty without a `segments` file."""
    table = Table(path := folder / "segments", optional=True)
    try:
        recordings, *columns = table.fields(3)
        times = np.array([np.fromiter(map(float, column), float) for column in columns])
    except ValueError:
        key = next(key for key, entry in table.items() if not _is_segment(entry))
        raise UserError(f"{path}: '{key}' must be followed by 'recording start end'") from None
    segments = Segments(table.ids, np.array(recordings, bytes), times)
    seconds = segments.ends - segments.starts
    if odd := id_list(table.ids[~(segments.whole | (seconds > 0) & (seconds <= _LONGEST_SEGMENT))]):
        raise UserError(
            f"{path}: '{odd[0]}' must end after it starts, and within an hour; give seconds"
        )
    return segments


def _is_segment(entry: str) -> bool:
    try:
        return len([float(time) for time in entry.encode().split()[1:]]) == 2
    except ValueError:
        return False


def _whole(key: str) -> Segment:
    return Segment(key, 0, -1)  # as Kaldi writes it


class Directory(Keyed[Utterance]):
    """The utterances by id, each made on request. Relative `.scp` paths start from `folder`."""

    def __init__(self, folder: Path, timings: bool = True) -> None:
        self.folder, self._text = folder, Table(folder / "text")
        self.ids, self._speakers = self._text.ids, Table(folder / "utt2spk")
        self._videos = read_scp(folder / "video.scp")
        self._sounds = read_scp(folder / "wav.scp", optional=True)
        self._ctm = Lines(folder / "ctm" if timings else None, optional=True)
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
        video, sound = self.folder / self._videos[recording], self._sounds.get(recording)
        where = self.folder / sound if sound else None, segment, recording in self.cropped
        return Utterance(key, self._speakers.at(row), text, video, self._timings(key, text), *where)

    def _timings(self, key: str, text: str) -> tuple[TimedWord, ...]:
        """The text is what counts: timings of other words, as after a correction, are dropped."""
        try:
            words = [_timed_word(line) for line in self._ctm.get(key, "").split("\n")[:-1]]
        except ValueError:
            raise UserError(f"{self.folder / 'ctm'}: at '{key}', {_CTM_LINE}") from None
        words.sort(key=lambda each: each.start)
        return tuple(words) if [each.word for each in words] == text.split() else ()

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

    def timed_words(self) -> np.ndarray:
        return np.append(self._ctm.counts, 0)[self._ctm.rows(self.ids)]

    def timed_frames(self) -> np.ndarray:
        try:
            fields = (field for line in self._ctm.last_lines() for field in line.split()[2:4])
            last = np.fromiter(map(float, fields), float).reshape(len(self._ctm), 2)
        except ValueError:
            raise UserError(f"{self.folder / 'ctm'}: {_CTM_LINE} on each line") from None
        frames = fewest_frames(last.cumsum(1).round(3), self._ctm.counts)
        return np.append(frames, 0)[self._ctm.rows(self.ids)]

    @property
    def digest(self) -> str:
        return fingerprint([table.digest for table in (self._text, self._speakers, self._ctm)])


def read_directory(folder: Path) -> list[Utterance]:
    """The utterances, sorted by id. `Utterances` serves a set that may be large."""
    directory = Directory(folder)
    return [directory.at(row) for row in range(len(directory))]


def write_directory(folder: Path, utterances: Iterable[Utterance]) -> None:
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    by_speaker = defaultdict(list)
    for utterance in ordered:
        by_speaker[utterance.speaker].append(utterance.id)
    write_table(folder / "text", {each.id: each.text for each in ordered})
    write_table(folder / "utt2spk", {each.id: each.speaker for each in ordered})
    write_table(folder / "spk2utt", {name: " ".join(ids) for name, ids in by_speaker.items()})
    write_table(folder / "video.scp", {each.recording: each.video for each in ordered})
    if sounds := {each.recording: each.audio for each in ordered if each.audio}:
        write_table(folder / "wav.scp", sounds)
    if cropped := {each.recording: "" for each in ordered if each.cropped}:
        write_table(folder / "cropped", cropped)
    if any(each.segment for each in ordered):
        parts = ((each.id, *(each.segment or _whole(each.id))) for each in ordered)
        lines = {key: f"{recording} {start:.3f} {end:.3f}" for key, recording, start, end in parts}
        write_table(folder / "segments", lines)
    if words := {each.id: each.words for each in ordered if each.words}:
        write_ctm(folder / "ctm", words)
