"""Sets of utterances packed into a few buffers, so that millions take little time and memory."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import overload

import numpy as np

from avsr.clock import FPS
from avsr.data.directory import Directory, Utterance, parse_utterance
from avsr.data.segments import format_segment
from avsr.data.table import PackedStrings, id_array, id_list


class Utterances(Sequence[Utterance]):
    """The selected `rows` of the packed columns of a data directory (see `Directory.columns`).

    Indexing builds an `Utterance`, which takes tens of microseconds. To read one field of all of
    them, use `ids`, `texts`, `speakers` and the like, which read whole columns. A slice or an index
    array selects a subset, and `+` concatenates.
    """

    def __init__(
        self,
        columns: Mapping[str, PackedStrings],
        ids: np.ndarray,
        rows: np.ndarray,
        built: Sequence[Utterance] = (),  # the rows as objects, where those exist already
    ) -> None:
        self._columns, self.ids, self._rows, self._built = columns, ids, rows, built

    @classmethod
    def _pack(
        cls, columns: Mapping[str, list[str]], built: Sequence[Utterance] = ()
    ) -> "Utterances":
        packed = {name: PackedStrings(values) for name, values in columns.items()}
        return cls(packed, id_array(columns["key"]), np.arange(len(columns["key"])), built)

    @classmethod
    def read(cls, folder: Path, timings: bool = True) -> "Utterances":
        """All the utterances of a data directory. Reading is quicker without the word timings."""
        return cls._pack(Directory(folder).columns(timings))

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "Utterances":
        """Convert a sequence to `Utterances`, unless it already is one."""
        if isinstance(utterances, Utterances):
            return utterances
        columns = {
            "folder": [""] * len(utterances),
            "key": [x.id for x in utterances],
            "speaker": [x.speaker for x in utterances],
            "text": [x.text for x in utterances],
            "video": [str(x.video) for x in utterances],
            "words": ["\n".join(f"1 {a} {b - a} {w}" for w, a, b in x.words) for x in utterances],
            "audio": [str(x.audio or "") for x in utterances],
            "segment": [format_segment(x.segment) if x.segment else "" for x in utterances],
            "cropped": ["yes" if x.cropped else "" for x in utterances],
            "original_id": [x.original_id for x in utterances],
        }
        return cls._pack(columns, list(utterances))

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Utterance: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> "Utterances": ...
    def __getitem__(self, index: int | slice | np.ndarray) -> "Utterance | Utterances":
        if isinstance(index, slice | np.ndarray):
            return Utterances(self._columns, self.ids[index], self._rows[index], self._built)
        row = int(self._rows[index])
        if self._built:
            return self._built[row]
        return parse_utterance(**{name: column[row] for name, column in self._columns.items()})

    def __iter__(self) -> Iterator[Utterance]:
        return (self[index] for index in range(len(self)))

    def __add__(self, others: Sequence[Utterance]) -> "Utterances":
        if not others:
            return self
        others = Utterances.of(others)
        return self._pack({key: self._column(key) + others._column(key) for key in self._columns})

    def texts(self) -> list[str]:
        return self._column("text")

    def speakers(self) -> list[str]:
        return self._column("speaker")

    def stable_ids(self) -> list[str]:
        """Each utterance's id in its original corpus, which stays the same if it is renamed."""
        pairs = zip(self._column("original_id"), self._column("key"), strict=True)
        return [original or key for original, key in pairs]

    def utt2spk(self) -> dict[str, str]:
        return dict(zip(id_list(self.ids), self.speakers(), strict=True))

    def have_timings(self) -> np.ndarray:
        """Whether each utterance has word timings, even if they do not match its transcript."""
        return self._columns["words"].sizes()[self._rows] > 0

    def timed_frames(self) -> np.ndarray:
        """The least number of frames that each needs to hold its word timings.

        That is the end of its last word, and at least one frame for each word.
        """
        words = self._column("words")
        counts = np.array([lines.count("\n") + bool(lines) for lines in words])
        last = np.array(list(map(_last_word_times, words))).reshape(-1, 2)
        starts, ends = np.rint(last.cumsum(1).round(3) * FPS).T
        return np.max([starts + (counts > 0), ends, counts], axis=0)

    @property
    def digest(self) -> str:
        """A hash of the ids, speakers, transcripts and word timings."""
        digest = hashlib.sha256(self._rows.tobytes())
        for name in ("key", "speaker", "text", "words"):
            digest.update(self._columns[name].buffer)
        return digest.hexdigest()

    def _column(self, name: str) -> list[str]:
        return list(map(self._columns[name].tolist().__getitem__, self._rows.tolist()))


def _last_word_times(ctm_lines: str) -> tuple[float, float]:
    """The last word's start and duration, or zeros if the last line is missing or malformed.

    A malformed line is reported later, when it is parsed into an `Utterance`.
    """
    try:
        _, start, duration, _ = ctm_lines.rpartition("\n")[2].split(None, 3)
        return float(start), float(duration)
    except ValueError:
        return 0, 0
