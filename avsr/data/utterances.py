"""Sets of utterances held as arrays, so that millions of them take little time and memory."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain
from pathlib import Path
from typing import overload

import numpy as np

from avsr.data.ctm import fewest_frames
from avsr.data.directory import Directory, Utterance
from avsr.data.table import id_array, id_list
from avsr.io.stages import fingerprint


class _UtteranceList:
    """A list of `Utterance` objects, with the same column methods as `Directory`."""

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self._utterances = list(utterances)
        self.ids = id_array(each.id for each in self._utterances)

    def at(self, row: int) -> Utterance:
        return self._utterances[row]

    def texts(self) -> list[str]:
        return [each.text for each in self._utterances]

    def speakers(self) -> list[str]:
        return [each.speaker for each in self._utterances]

    def stable_ids(self) -> list[str]:
        return [each.stable_id for each in self._utterances]

    def timed_words(self) -> np.ndarray:
        return np.array([len(each.words) for each in self._utterances], int)

    def timed_frames(self) -> np.ndarray:
        last = [each.words[-1][1:] if each.words else (0, 0) for each in self._utterances]
        return fewest_frames(np.reshape(last, (-1, 2)), self.timed_words())

    @property
    def digest(self) -> str:
        return fingerprint([(x.id, x.speaker, x.text, list(x.words)) for x in self._utterances])


class Utterances(Sequence[Utterance]):
    """A sequence of selected rows of one or more data directories.

    Indexing builds an `Utterance`, which takes tens of microseconds. To read one field of all of
    them, use `ids`, `texts`, `speakers` and the like, which read whole columns. A slice or an index
    array selects a subset, and `+` concatenates.
    """

    def __init__(
        self, parts: Sequence[Directory | _UtteranceList], rows: np.ndarray | None = None
    ) -> None:
        self._parts = parts
        self._firsts = [0, *accumulate(len(part.ids) for part in parts)]
        self._rows = np.arange(self._firsts[-1]) if rows is None else rows

    @classmethod
    def read(cls, folder: Path) -> "Utterances":
        """All the utterances of a data directory."""
        return cls([Directory(folder)])

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "Utterances":
        """Convert a sequence to `Utterances`, unless it already is one."""
        return (
            utterances if isinstance(utterances, Utterances) else cls([_UtteranceList(utterances)])
        )

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Utterance: ...
    @overload
    def __getitem__(self, index: slice | np.ndarray) -> "Utterances": ...
    def __getitem__(self, index: int | slice | np.ndarray) -> "Utterance | Utterances":
        if isinstance(index, slice | np.ndarray):
            return Utterances(self._parts, self._rows[index])
        row = int(self._rows[index])
        part = bisect_right(self._firsts, row) - 1
        return self._parts[part].at(row - self._firsts[part])

    def __iter__(self) -> Iterator[Utterance]:
        return (self[index] for index in range(len(self)))

    def __add__(self, others: Sequence[Utterance]) -> "Utterances":
        if not others:
            return self
        others = Utterances.of(others)
        rows = np.append(self._rows, others._rows + self._firsts[-1])
        return Utterances([*self._parts, *others._parts], rows)

    @property
    def ids(self) -> np.ndarray:
        return np.concatenate([part.ids for part in self._parts])[self._rows]

    def texts(self) -> list[str]:
        return self._chosen([part.texts() for part in self._parts])

    def speakers(self) -> list[str]:
        return self._chosen([part.speakers() for part in self._parts])

    def stable_ids(self) -> list[str]:
        return self._chosen([part.stable_ids() for part in self._parts])

    def utt2spk(self) -> dict[str, str]:
        return dict(zip(id_list(self.ids), self.speakers(), strict=True))

    def timed_words(self) -> np.ndarray:
        """The number of timed words of each. The timings are not compared with the transcript."""
        return np.concatenate([part.timed_words() for part in self._parts])[self._rows]

    def timed_frames(self) -> np.ndarray:
        """The least number of frames that each needs to hold its word timings."""
        return np.concatenate([part.timed_frames() for part in self._parts])[self._rows]

    @property
    def digest(self) -> str:
        """A hash of the ids, speakers, transcripts and word timings."""
        return fingerprint([part.digest for part in self._parts], self._rows.tolist())

    def _chosen(self, columns: list[list[str]]) -> list[str]:
        joined = list(chain(*columns))
        return [joined[row] for row in self._rows.tolist()]
