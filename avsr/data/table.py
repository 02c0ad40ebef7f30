"""Kaldi tables (`id value` on each line), and their packed form for large sets.

`read_table` parses a file to a dict. The other classes pack parsed values into a few buffers, which
forked data loader workers share. A dict would be copied into each worker, because reading an entry
writes to its reference count.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

from avsr.errors import UserError
from avsr.files import read_text, write_text

Value = TypeVar("Value")

_LONGEST_ID = 1000  # bytes; NumPy pads every id in an array to the length of the longest


def read_table(path: Path, optional: bool = False) -> dict[str, str]:
    """A Kaldi table: an id, then white space and a value (which may be empty), on each line."""
    table: dict[str, str] = {}
    if optional and not path.exists():
        return table
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.split(None, 1):
            if (key := fields[0]) in table:
                raise UserError(f"{path}:{number}: id '{key}' is repeated; keep one line")
            table[key] = fields[1].rstrip() if len(fields) > 1 else ""
    return table


def read_scp(path: Path, optional: bool = False) -> dict[str, str]:
    """Read a table of file paths. An entry such as `cmd |`, which Kaldi would run, is refused."""
    table = read_table(path, optional)
    for key, entry in table.items():
        if not entry or entry[0] == "|" or entry[-1] == "|":
            raise UserError(f"{path}: '{key}' must name a file; commands are never run")
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a Kaldi table, sorted by id."""
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def id_array(keys: Iterable[str]) -> np.ndarray:
    """Encode ids as one NumPy array of UTF-8 bytes."""
    encoded = list(map(str.encode, keys))
    if len(longest := max(encoded, key=len, default=b"")) >= _LONGEST_ID:
        start = longest.decode()[:40]
        raise UserError(f"the id '{start}...' is {_LONGEST_ID} bytes long or more; shorten it")
    return np.array(encoded, f"S{len(longest) or 1}")


def id_list(ids: np.ndarray) -> list[str]:
    """Decode an `id_array` to strings."""
    return list(map(bytes.decode, ids.tolist()))


class PackedStrings:
    """A list of strings, held end to end in one buffer of UTF-8 bytes."""

    def __init__(self, values: Iterable[str]) -> None:
        # Each string ends with a null character, which `read_text` refuses in any file.
        self.buffer = "\0".join([*values, ""]).encode()
        self._starts = np.append(0, np.flatnonzero(np.frombuffer(self.buffer, np.uint8) == 0) + 1)

    def __getitem__(self, row: int) -> str:
        return self.buffer[self._starts.item(row) : self._starts.item(row + 1) - 1].decode()

    def sizes(self) -> np.ndarray:
        """The length of each string, in bytes."""
        return np.diff(self._starts) - 1

    def tolist(self) -> list[str]:
        return self.buffer.decode().split("\0")[:-1]


class SortedIdMapping(Mapping[str, Value]):
    """A read-only mapping whose keys are the sorted `id_array` in `ids`."""

    ids: np.ndarray

    def at(self, row: int) -> Value:
        """The value of the id in this row of `ids`."""
        raise NotImplementedError

    def row(self, key: object) -> int | None:
        """The row of one id, or None if it is missing."""
        # For a longer key, NumPy would widen the whole array.
        if not isinstance(key, str) or len(name := key.encode()) > self.ids.itemsize:
            return None
        row = int(self.ids.searchsorted(name))
        return row if row < len(self.ids) and self.ids.item(row) == name else None

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The row of each of `ids`, or -1 for one that is missing."""
        if np.array_equal(ids, self.ids):
            return np.arange(len(ids))
        if not len(self):
            return np.full(len(ids), -1)
        rows = self.ids.searchsorted(ids).clip(max=len(self) - 1)
        return np.where(self.ids[rows] == ids, rows, -1)

    def __getitem__(self, key: str) -> Value:
        if (row := self.row(key)) is None:
            raise KeyError(key)
        return self.at(row)

    def __contains__(self, key: object) -> bool:
        return self.row(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(id_list(self.ids))

    def __len__(self) -> int:
        return len(self.ids)


class Table(SortedIdMapping[str]):
    """A Kaldi table file as a read-only mapping, held in buffers that forked workers share."""

    def __init__(self, path: Path, optional: bool = False) -> None:
        table = read_table(path, optional)
        keys = sorted(table)
        self.ids, self._values = id_array(keys), PackedStrings(map(table.__getitem__, keys))

    def at(self, row: int) -> str:
        return self._values[row]

    def column(self) -> list[str]:
        """All the values, in the order of the ids."""
        return self._values.tolist()

    @property
    def digest(self) -> str:
        """A hash of the contents."""
        return hashlib.sha256(self.ids.tobytes() + self._values.buffer).hexdigest()


class Counts(SortedIdMapping[int]):
    """An integer for each id, as in `utt2num_frames`."""

    def __init__(self, ids: np.ndarray, counts: np.ndarray) -> None:
        self.ids, self.counts = ids, counts

    @classmethod
    def pack(cls, table: Mapping[str, int | str]) -> "Counts":
        keys = sorted(table)
        return cls(id_array(keys), np.fromiter(map(int, map(table.__getitem__, keys)), int))

    @classmethod
    def read(cls, path: Path) -> "Counts":
        try:
            return cls.pack(read_table(path))
        except ValueError:
            raise UserError(f"{path}: damaged; delete its folder and rerun from stage 1") from None

    def at(self, row: int) -> int:
        return int(self.counts[row])

    def of(self, ids: np.ndarray) -> np.ndarray:
        """The count of each of `ids`, or 0 for one that is missing."""
        return np.append(self.counts, 0)[self.rows(ids)]
