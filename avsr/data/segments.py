"""Utterances that are parts of recordings, and the `segments` file that lists them."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.data.table import SortedIdMapping, Table, id_array, id_list, write_table
from avsr.errors import UserError

_LONGEST_SEGMENT = 3600  # seconds; a segment is padded to its length, whatever its recording's


class Segment(NamedTuple):
    """The part of a recording that an utterance takes up."""

    recording: str
    start: float  # seconds; either end may lie outside the recording
    end: float


def frame_range(segment: Segment) -> range:
    """The segment's video frames. All streams are cut at these, so that they stay in sync."""
    first = round(segment.start * FPS)
    return range(first, first + max(1, round((segment.end - segment.start) * FPS)))


class Segments(SortedIdMapping[Segment | None]):
    """Each utterance's segment, or None for a whole recording."""

    def __init__(self, ids: np.ndarray, recordings: np.ndarray, times: np.ndarray) -> None:
        self.ids, self.recordings = ids, recordings
        self.starts, self.ends = times
        self.whole = (recordings == ids) & (self.starts == 0) & (self.ends == -1)

    @classmethod
    def of(cls, segments: Mapping[str, Segment | None]) -> "Segments":
        """Convert a mapping to `Segments`, unless it already is one."""
        if isinstance(segments, Segments):
            return segments
        parts = [segments[key] or _whole(key) for key in sorted(segments)]
        times = np.reshape([each[1:] for each in parts], (-1, 2)).T
        return cls(id_array(sorted(segments)), id_array(each.recording for each in parts), times)

    def at(self, row: int) -> Segment | None:
        if self.whole[row]:
            return None
        return Segment(self.recordings[row].decode(), self.starts.item(row), self.ends.item(row))

    def in_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """The start and the length of every `frame_range`."""
        return np.rint(self.starts * FPS), np.rint((self.ends - self.starts) * FPS).clip(1)

    def recordings_of(self, ids: np.ndarray) -> np.ndarray:
        """The recording id of each utterance. One that is not listed is its own recording."""
        rows = self.rows(ids)
        return np.where(rows < 0, ids, self.recordings[rows]) if len(self) else ids


def read_segments(folder: Path) -> Segments:
    """Read the `segments` file of a data directory. The result is empty if there is none."""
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


def write_segments(folder: Path, segments: Mapping[str, Segment | None]) -> None:
    """Write the `segments` file of a data directory. None stands for a whole recording."""
    parts = ((key, *(segment or _whole(key))) for key, segment in segments.items())
    lines = {key: f"{recording} {start:.3f} {end:.3f}" for key, recording, start, end in parts}
    write_table(folder / "segments", lines)


def _is_segment(entry: str) -> bool:
    try:
        return len([float(time) for time in entry.encode().split()[1:]]) == 2
    except ValueError:
        return False


def _whole(key: str) -> Segment:
    return Segment(key, 0, -1)  # as Kaldi writes it
