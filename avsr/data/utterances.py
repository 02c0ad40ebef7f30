"""Sets of utterances that hold no Python object for each, so that their size hardly matters."""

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


class _Listed:
    """Utterances that were made one by one, with a `Directory`'s columns."""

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
    """Chosen rows of some data directories. Each utterance is made when it is asked for.

    That takes tens of microseconds, so a question about all of them is put to a column.
    """

    def __init__(
        self, parts: Sequence[Directory | _Listed], rows: np.ndarray | None = None
    ) -> None:
        self._parts = parts
        self._firsts = [0, *accumulate(len(part.ids) for part in parts)]
        self._rows = np.arange(self._firsts[-1]) if rows is None else rows

    @classmethod
    def read(cls, folder: Path) -> "Utterances":
        return cls([Directory(folder)])

    @classmethod
    def of(cls, utterances: Sequence[Utterance]) -> "Utterances":
        return utterances if isinstance(utterances, Utterances) else cls([_Listed(utterances)])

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
        """How many words of each have timings, which may yet prove to be of another text."""
        return np.concatenate([part.timed_words() for part in self._parts])[self._rows]

    def timed_frames(self) -> np.ndarray:
        """How many frames those timings need, judged by their number and the last of them."""
        return np.concatenate([part.timed_frames() for part in self._parts])[self._rows]

    @property
    def digest(self) -> str:
        """Changes with the ids, speakers, texts or timings."""
        return fingerprint([part.digest for part in self._parts], self._rows.tolist())

    def _chosen(self, columns: list[list[str]]) -> list[str]:
        joined = list(chain(*columns))
        return [joined[row] for row in self._rows.tolist()]
