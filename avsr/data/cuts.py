"""Reading utterances from an archive of whole recordings, by their `segments`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from avsr.data.archive import Archive
from avsr.data.segments import Segment, Segments, frame_range
from avsr.data.table import Counts, id_array, id_list, read_table


def overlap_entry_key(utterance: str) -> str:
    """The archive's key for a segment that cannot be cut from its recording's entry.

    Where two speakers overlap, the recording's entry can show only one mouth. The other segment
    has an entry of its own, which starts at its first frame within the recording.
    """
    return f"{utterance}@overlap"


class Cuts(Mapping[str, np.ndarray]):
    """Arrays by utterance id, with zeros where a segment reaches outside its recording.

    With no `segments`, each recording is one utterance. `frames` has the length of each readable
    utterance. `failures` has the cause for each of the others, from the table `failed` beside the
    archive, which may list recordings or segments.
    """

    def __init__(
        self, index: Path, segments: Mapping[str, Segment | None], rows_a_frame: int = 1
    ) -> None:
        self._archive, self._rows_a_frame = Archive(index), rows_a_frame
        self._segments = cuts = Segments.of(segments)
        self.frames = Counts.read(index.with_name("utt2num_frames"))
        self.failures = read_table(index.with_name("failed"))  # the cause, for each unreadable one
        if not cuts:
            return
        lengths, known = self.frames.of(cuts.recordings), self.frames.rows(cuts.recordings) >= 0
        first, counts = cuts.in_frames()
        counts = np.where(cuts.whole, lengths, counts)
        inside = known & (first + counts > 0) & (first < lengths)
        failed = self.failures
        usable = inside & ~np.isin(cuts.ids, id_array(failed))
        self.frames = Counts(cuts.ids[usable], counts[usable].astype(int))
        self.failures = {key: failed[key] for key in id_list(cuts.ids[inside & ~usable])}
        lost = (id_list(column[~inside]) for column in (cuts.ids, cuts.recordings))
        for key, recording, is_known in zip(*lost, known[~inside], strict=True):
            if is_known:
                self.failures[key] = f"its segment lies wholly outside {recording}"
            elif recording in failed:
                self.failures[key] = failed[recording]

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self.frames:
            raise KeyError(key)
        own = (
            overlap_entry_key(key)
            if self._segments and overlap_entry_key(key) in self._archive
            else None
        )
        if (segment := self._segments.get(key)) is None:
            return self._archive[own or key]
        frames, rows = frame_range(segment), self._rows_a_frame
        first = min(frames.start, 0) if own else frames.start
        return self._archive.rows(
            own or segment.recording, first * rows, (first + len(frames)) * rows
        )

    def __contains__(self, key: object) -> bool:
        return key in self.frames

    def __iter__(self) -> Iterator[str]:
        return iter(self.frames)

    def __len__(self) -> int:
        return len(self.frames)
