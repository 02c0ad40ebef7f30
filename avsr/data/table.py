"""Kaldi tables (`id value` on each line), read as a dict or as NumPy arrays.

`read_table` gives a dict. `Table` is for large files: it opens quickly, and forked data loader
workers share its memory. They would each copy a dict, because reading an entry changes its
reference count. A `Table` keeps its ids in one array of UTF-8 bytes, and decodes values on request.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import TypeVar

import numpy as np

from avsr.errors import UserError
from avsr.files import read_text, write_text

Value = TypeVar("Value")

_CHUNK = 2**18  # bytes that are scanned at a time
_LONGEST_ID = 1000  # bytes; every id takes the room of the longest


def read_table(path: Path, optional: bool = False) -> dict[str, str]:
    """A Kaldi table: an id, then white space and a value (which may be empty), on each line."""
    table: dict[str, str] = {}
    if optional and not path.exists():
        return table
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.split(maxsplit=1):
            if fields[0] in table:
                raise UserError(f"{path}:{number}: id '{fields[0]}' is repeated; keep one line")
            table[fields[0]] = fields[1].strip() if len(fields) > 1 else ""
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a Kaldi table, sorted by id."""
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def id_array(keys: Iterable[str]) -> np.ndarray:
    """Encode ids as one NumPy array of UTF-8 bytes."""
    return np.array([key.encode() for key in keys], bytes)


def id_list(ids: np.ndarray) -> list[str]:
    """Decode an `id_array` to strings."""
    return list(map(bytes.decode, ids.tolist()))


class SortedIdMapping(Mapping[str, Value]):
    """A read-only mapping whose keys are the sorted `id_array` in `ids`."""

    ids: np.ndarray

    def at(self, row: int) -> Value:
        """The value of the id in this row of `ids`."""
        raise NotImplementedError

    def rows(self, ids: np.ndarray) -> np.ndarray:
        """The row of each of `ids`, or -1 for one that is missing."""
        if np.array_equal(ids, self.ids):
            return np.arange(len(ids))
        if not len(self):
            return np.full(len(ids), -1)
        rows = self.ids.searchsorted(ids).clip(max=len(self) - 1)
        return np.where(self.ids[rows] == ids, rows, -1)

    def _row(self, key: object) -> int | None:
        # For a longer key, NumPy would widen the whole array.
        if not isinstance(key, str) or len(name := key.encode()) > self.ids.itemsize:
            return None
        row = int(self.ids.searchsorted(name))
        return row if row < len(self.ids) and self.ids[row] == name else None

    def __getitem__(self, key: str) -> Value:
        if (row := self._row(key)) is None:
            raise KeyError(key)
        return self.at(row)

    def __contains__(self, key: object) -> bool:
        return self._row(key) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(id_list(self.ids))

    def __len__(self) -> int:
        return len(self.ids)


class Counts(SortedIdMapping[int]):
    """An integer for each id, as in `utt2num_frames`."""

    def __init__(self, ids: np.ndarray, counts: np.ndarray) -> None:
        self.ids, self.counts = ids, counts

    @classmethod
    def read(cls, path: Path) -> "Counts":
        table = Table(path)
        try:
            return cls(table.ids, np.fromiter(map(int, *table.fields(1)), int))
        except ValueError:
            raise UserError(f"{path}: damaged; delete its folder and rerun from stage 1") from None

    def at(self, row: int) -> int:
        return int(self.counts[row])

    def of(self, ids: np.ndarray) -> np.ndarray:
        """The count of each of `ids`, or 0 for one that is missing."""
        return np.append(self.counts, 0)[self.rows(ids)]


class Lines(SortedIdMapping[str]):
    """Maps each id to all the lines of a file that start with it, as one string.

    `counts` has each id's number of lines. A file that is `optional` may be missing.
    """

    def __init__(self, path: Path | None, optional: bool = False) -> None:
        self._data = _read(path) if path and (path.exists() or not optional) else b""
        runs = _runs(self._data)
        if runs is None or not _is_tidy(runs[0]):
            self._data = _tidied(self._data)
            runs = _runs(self._data)
        if runs is None:
            raise UserError(f"{path}: an id is {_LONGEST_ID} bytes long or more; shorten it")
        self.ids, starts, self.counts = runs
        self._bounds = np.append(starts, len(self._data))

    def at(self, row: int) -> str:
        return self._data[self._bounds[row] : self._bounds[row + 1]].decode()

    def last_lines(self) -> Iterator[bytes]:
        """The last line of each id."""
        data = self._data
        return (data[data.rfind(b"\n", 0, end - 1) + 1 : end] for end in self._bounds[1:].tolist())

    @property
    def digest(self) -> str:
        """A hash of the contents."""
        return hashlib.sha256(self._data).hexdigest()


class Table(Lines):
    """A Kaldi table with one line an id. It maps ids to values, as `read_table` does."""

    def __init__(self, path: Path, optional: bool = False) -> None:
        super().__init__(path, optional)
        if repeated := id_list(self.ids[self.counts > 1]):
            raise UserError(f"{path}: id '{repeated[0]}' is repeated; keep one line")

    def at(self, row: int) -> str:
        return super().at(row).partition(" ")[2].strip()

    def column(self) -> list[str]:
        """All the values, in the order of the ids."""
        return [line.partition(" ")[2].strip() for line in self._data.decode().split("\n")[:-1]]

    def fields(self, count: int) -> list[list[bytes]]:
        """Split the values into `count` columns, or raise ValueError if one does not fit."""
        words = self._data.split()
        if words[:: count + 1] != self.ids.tolist() or len(words) != len(self) * (count + 1):
            raise ValueError
        return [words[field + 1 :: count + 1] for field in range(count)]


def read_scp(path: Path, optional: bool = False) -> Table:
    """Read a table of file paths. An entry such as `cmd |`, which Kaldi would run, is refused."""
    table = Table(path, optional)
    for row, entry in enumerate(table.column()):
        if not entry or entry[0] == "|" or entry[-1] == "|":
            key = table.ids[row].decode()
            raise UserError(f"{path}: '{key}' must name a file; commands are never run")
    return table


def _read(path: Path) -> bytes:
    with suppress(OSError):  # which read_text explains
        if (data := path.read_bytes()).isascii() and b"\r" not in data and data.endswith(b"\n"):
            return data
    return (read_text(path).removesuffix("\n") + "\n").encode()


def _is_tidy(ids: np.ndarray) -> bool:
    """Whether the ids are sorted, not empty, and printable ASCII. If not, `_tidied` is needed."""
    letters = ids.view(np.int8)
    plain = ((letters > ord(" ")) | (letters == 0)).all()
    return bool(plain and (ids[:1] != b"").all() and (ids[1:] > ids[:-1]).all())


def _tidied(data: bytes) -> bytes:
    """Drop empty lines, sort the others by id, and put one space after each id."""
    lines = filter(None, (line.split(maxsplit=1) for line in data.decode().split("\n")))
    return "".join(" ".join(line) + "\n" for line in sorted(lines, key=lambda x: x[0])).encode()


def _runs(data: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Find the runs of lines that share an id, and return their ids, offsets and line counts.

    Returns None if an id is too long. The scan is vectorised: it gathers the first `width` bytes of
    every line, zeroes whatever follows the id, and compares neighbours eight bytes at a time.
    """
    ids, offsets, numbers = [id_array([])], [np.zeros(0, int)], [np.zeros(0, int)]
    offset, lines, width, last = 0, 0, 8, None
    while offset < len(data):
        end = data.index(b"\n", min(offset + _CHUNK, len(data) - 1)) + 1
        chunk = np.frombuffer(data[offset:end] + bytes(_LONGEST_ID), np.uint8)
        starts = np.append(0, np.flatnonzero(chunk == ord("\n"))[:-1] + 1)
        while True:
            heads = _windows(chunk, width)[starts].view(np.uint8).reshape(-1, width)
            gaps = (heads == ord(" ")) | (heads == ord("\n"))
            lengths = gaps.argmax(1)
            if gaps[np.arange(len(starts)), lengths].all():
                break
            if (width := width + 8) > _LONGEST_ID:
                return None
        heads *= np.tri(width, k=-1, dtype=np.uint8).take(lengths, 0)
        names = heads.view(f"S{width}").ravel()
        changed = reduce(np.bitwise_or, (x[1:] ^ x[:-1] for x in heads.view(np.uint64).T))
        new = np.flatnonzero(np.append(names[0] != last, changed > 0))
        ids.append(names[new])
        offsets.append(offset + starts[new])
        numbers.append(lines + new)
        offset, lines, last = end, lines + len(starts), names[-1]
    counts = np.diff(np.concatenate(numbers), append=lines)
    return np.concatenate(ids), np.concatenate(offsets), counts


def _windows(chunk: np.ndarray, width: int) -> np.ndarray:
    """View the `width` bytes from each position as one item, which is quicker to gather."""
    return np.ndarray(len(chunk) - width + 1, f"V{width}", chunk, strides=(1,))
