"""Kaldi's `segments` file, and reading the segments of recordings from ark/scp archives."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.data.archive import Archive
from avsr.data.table import (
    Counts,
    PackedStrings,
    SortedIdMapping,
    id_array,
    id_list,
    read_table,
    write_table,
)
from avsr.errors import UserError

_LONGEST_SEGMENT = 3600  # seconds; limits the zero padding of a segment that outlasts its recording


class Segment(NamedTuple):
    """The part of a recording that an utterance takes up."""

    recording: str
    start: float  # seconds; either end may lie outside the recording
    end: float


def frame_range(segment: Segment) -> range:
    """The segment's video frames. Audio is cut at the same frames, so the two stay in sync."""
    first = round(segment.start * FPS)
    return range(first, first + max(1, round((segment.end - segment.start) * FPS)))


def parse_segment(key: str, line: str) -> Segment | None:
    """Parse the `recording start end` of the utterance `key`. None is a whole recording."""
    recording, start, end = line.split()
    segment = Segment(recording, float(start), float(end))
    return None if segment == _whole(key) else segment


def format_segment(segment: Segment) -> str:
    """The inverse of `parse_segment`, with no rounding."""
    return "{} {} {}".format(*segment)


class Segments(SortedIdMapping[Segment | None]):
    """Each utterance's segment, or None for a whole recording, packed into arrays.

    `table` is a parsed `segments` file. A malformed line raises ValueError.
    """

    def __init__(self, table: Mapping[str, str]) -> None:
        keys = sorted(table)
        lines = [table[key] for key in keys]
        self.ids, self.lines = id_array(keys), PackedStrings(lines)
        if set(map(len, map(str.split, lines))) - {3}:
            raise ValueError
        fields = " ".join(lines).split()
        self.recordings = id_array(fields[::3])
        self.starts, self.ends = (np.fromiter(map(float, fields[n::3]), float) for n in (1, 2))
        self.whole = (self.recordings == self.ids) & (self.starts == 0) & (self.ends == -1)

    @classmethod
    def of(cls, segments: Mapping[str, Segment | None]) -> "Segments":
        """Convert a mapping to `Segments`, unless it already is one."""
        if isinstance(segments, Segments):
            return segments
        return cls({key: format_segment(each or _whole(key)) for key, each in segments.items()})

    def at(self, row: int) -> Segment | None:
        return parse_segment(self.ids[row].decode(), self.lines[row])

    def in_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and the length of every `frame_range`."""
        return np.rint(self.starts * FPS), np.rint((self.ends - self.starts) * FPS).clip(1)

    def recordings_of(self, ids: np.ndarray) -> np.ndarray:
        """The recording id of each utterance. One that is not listed is its own recording."""
        rows = self.rows(ids)
        return np.where(rows < 0, ids, self.recordings[rows]) if len(self) else ids


def read_segments(folder: Path) -> Segments:
    """Read the `segments` file of a data directory. The result is empty if there is none."""
    table = read_table(path := folder / "segments", optional=True)
    try:
        segments = Segments(table)
    except ValueError:
        key = next(key for key, line in table.items() if not _is_segment(line))
        raise UserError(f"{path}: '{key}' must be followed by 'recording start end'") from None
    seconds = segments.ends - segments.starts
    valid = segments.whole | (seconds > 0) & (seconds <= _LONGEST_SEGMENT)
    if odd := id_list(segments.ids[~valid]):
        raise UserError(
            f"{path}: '{odd[0]}' must end after it starts, and within an hour; give seconds"
        )
    return segments


def write_segments(folder: Path, segments: Mapping[str, Segment | None]) -> None:
    """Write the `segments` file of a data directory. None stands for a whole recording."""
    parts = ((key, *(segment or _whole(key))) for key, segment in segments.items())
    lines = {key: f"{recording} {start:.3f} {end:.3f}" for key, recording, start, end in parts}
    write_table(folder / "segments", lines)


def _is_segment(line: str) -> bool:
    try:
        return len([float(time) for time in line.split()[1:]]) == 2
    except ValueError:
        return False


def _whole(key: str) -> Segment:
    return Segment(key, 0, -1)  # as Kaldi writes it


def overlap_entry_key(utterance: str) -> str:
    """The archive's key for a segment that cannot be cut from its recording's entry.

    A recording's entry holds one mouth crop for each frame. If two speakers talk at once, one of
    the segments has a separate entry, which starts at its first frame within the recording.
    """
    return f"{utterance}@overlap"


class UtteranceArchive(Mapping[str, np.ndarray]):
    """Reads an archive of whole recordings by utterance id.

    `index` is the `.scp` file. `rows_per_frame` is 1 for video, and the samples in a video frame
    for audio. With no `segments`, each recording is one utterance. Outside its recording, a segment
    is zero. `frames` has the length of each readable utterance. `failures` has the reason for each
    other one, from the file `failed`, which lists the recordings or segments whose extraction
    failed.
    """

    def __init__(
        self, index: Path, segments: Mapping[str, Segment | None], rows_per_frame: int = 1
    ) -> None:
        self._archive, self._rows_per_frame = Archive(index), rows_per_frame
        self._segments = segments = Segments.of(segments)
        self.frames = recorded = Counts.read(index.with_name("utt2num_frames"))
        self.failures = failed = read_table(index.with_name("failed"))
        if not segments:
            return
        rows = recorded.rows(segments.recordings)
        lengths, known = np.append(recorded.counts, 0)[rows], rows >= 0
        first, counts = segments.in_frames()
        counts = np.where(segments.whole, lengths, counts)
        inside = known & (first + counts > 0) & (first < lengths)
        readable = inside & ~np.isin(segments.ids, id_array(failed))
        self.frames = Counts(segments.ids[readable], counts[readable].astype(int))
        self.failures = {key: failed[key] for key in id_list(segments.ids[inside & ~readable])}
        lost = (id_list(column[~inside]) for column in (segments.ids, segments.recordings))
        for key, recording, is_known in zip(*lost, known[~inside], strict=True):
            if is_known:
                self.failures[key] = f"its segment lies wholly outside {recording}"
            elif recording in failed:
                self.failures[key] = failed[recording]

    def rows(self, key: str, start: int, stop: int | None) -> np.ndarray:
        """Read only the rows `start:stop` of an utterance. Rows outside the archive entry are 0."""
        segment = self._segments.get(key)
        entry, first = (segment.recording, frame_range(segment).start) if segment else (key, 0)
        if self._segments and overlap_entry_key(key) in self._archive:
            entry, first = overlap_entry_key(key), min(first, 0)
        offset = first * self._rows_per_frame
        return self._archive.rows(entry, offset + start, None if stop is None else offset + stop)

    def __getitem__(self, key: str) -> np.ndarray:
        rows = self.frames[key] * self._rows_per_frame
        return self.rows(key, 0, rows if self._segments.get(key) else None)

    def __contains__(self, key: object) -> bool:
        return key in self.frames

    def __iter__(self) -> Iterator[str]:
        return iter(self.frames)

    def __len__(self) -> int:
        return len(self.frames)
