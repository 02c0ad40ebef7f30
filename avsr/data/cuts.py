"""An archive of recordings, read as the utterances that are cut from them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from avsr.data.archive import Archive
from avsr.data.segments import Segment, Segments, frame_range
from avsr.data.table import Counts, id_list, read_table


class Cuts(Mapping[str, np.ndarray]):
    """Arrays by utterance id, with zeros where a segment reaches outside its recording.

    With no `segments`, each recording is an utterance.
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
        self.frames = Counts(cuts.ids[inside], counts[inside].astype(int))
        failed, self.failures = self.failures, {}
        lost = (id_list(column[~inside]) for column in (cuts.ids, cuts.recordings))
        for key, recording, is_known in zip(*lost, known[~inside], strict=True):
            if is_known:
                self.failures[key] = f"its segment lies wholly outside {recording}"
            elif recording in failed:
                self.failures[key] = failed[recording]

    def __getitem__(self, key: str) -> np.ndarray:
        if key not in self.frames:
            raise KeyError(key)
        if (segment := self._segments.get(key)) is None:
            return self._archive[key]
        frames, rows = frame_range(segment), self._rows_a_frame
        return self._archive.rows(segment.recording, frames.start * rows, frames.stop * rows)

    def __contains__(self, key: object) -> bool:
        return key in self.frames

    def __iter__(self) -> Iterator[str]:
        return iter(self.frames)

    def __len__(self) -> int:
        return len(self.frames)
