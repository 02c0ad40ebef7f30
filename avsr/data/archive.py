"""Reading and writing arrays in Kaldi archives (`.ark`), each with an `.scp` index."""

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO

import kaldiio
import numpy as np

from avsr.data.compressed import MAGIC, CompressedCrops, compressed
from avsr.data.table import Table, write_table
from avsr.errors import UserError


def append_array(archive: BinaryIO, key: str, array: np.ndarray, as_matrix: bool = False) -> int:
    """Write one entry, in NumPy's format or as a Kaldi matrix. Returns its offset for an `.scp`."""
    offset = archive.tell() + len(key.encode()) + 1
    kaldiio.save_ark(archive, {key: array}, write_function=None if as_matrix else "numpy")
    return offset


@contextmanager
def writing(index: Path, compress: bool = False) -> Iterator[Callable[[str, np.ndarray], None]]:
    """Yield a function `add(key, array)` that appends to `index` and the `.ark` beside it.

    `compress` stores uint8 video frames as JPEG. The index holds the archive's name without its
    folder, so that the two files can be moved together.
    """
    archive, entries = index.with_suffix(".ark"), dict[str, str]()

    def add(key: str, array: np.ndarray) -> None:
        if compress:
            file.write(f"{key} ".encode())
            offset = file.tell()
            file.write(compressed(array))
        else:
            offset = append_array(file, key, np.asarray(array, order="C"))
        entries[key] = f"{archive.name}:{offset}"

    with archive.open("wb") as file:
        yield add
    write_table(index, entries)


def write_archive(index: Path, arrays: Mapping[str, np.ndarray], compress: bool = False) -> None:
    """Write `arrays` to the `.scp` file `index` and the `.ark` beside it."""
    with writing(index, compress) as add:
        for key, array in arrays.items():
            add(key, array)


class Archive(Mapping[str, np.ndarray]):
    """The arrays that an `.scp` file lists, read from disk on request.

    This does not use kaldiio's reader, which would run a `cmd |` entry and unpickle a `PKL` one.
    """

    def __init__(self, index: Path) -> None:
        self.index = index
        self._entries = Table(index)

    def __getitem__(self, key: str) -> np.ndarray:
        return self.rows(key, 0, None)

    def rows(self, key: str, start: int, stop: int | None) -> np.ndarray:
        """Read only the rows `start:stop` of an entry. Rows outside the entry are zeros."""
        name, _, offset = self._entries[key].rpartition(":")
        path = _archive_path(self.index, name)
        try:
            with path.open("rb") as file:
                file.seek(int(offset))
                is_compressed = file.peek(len(MAGIC)).startswith(MAGIC)
                entry = CompressedCrops(file) if is_compressed else _PlainArray(file)
                stop = entry.shape[0] if stop is None else stop
                first, last = max(start, 0), min(stop, entry.shape[0])
                rows = np.zeros((stop - start, *entry.shape[1:]), entry.dtype)
                if first < last:
                    entry.fill(rows[first - start : last - start], first)
                return rows
        except (OSError, ValueError, EOFError) as error:
            raise UserError(
                f"{path}: cannot read '{key}' ({error}); delete its folder and rerun from stage 1"
            ) from None

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


class _PlainArray:
    """An uncompressed entry: "NPY", the width of a length field, that field, and a .npy file."""

    def __init__(self, file: BufferedReader) -> None:
        if file.read(3) != b"NPY":
            raise ValueError("not a plain array")
        file.read(int.from_bytes(file.read(1)))
        np.lib.format.read_magic(file)
        size = file.read(2)
        self.shape, self.dtype = _parse_header(size + file.read(int.from_bytes(size, "little")))
        self._file = file

    def fill(self, rows: np.ndarray, first: int) -> None:
        """Read the rows from `first` on directly into `rows`, without kaldiio's copies."""
        self._file.seek(first * math.prod(self.shape[1:]) * rows.itemsize, os.SEEK_CUR)
        if rows.size and self._file.readinto(rows.data) < rows.nbytes:
            raise EOFError("cut short")


# Uncached, these two functions would dominate the time to read a batch's hundred or so entries.
@lru_cache(4096)
def _parse_header(header: bytes) -> tuple[tuple[int, ...], np.dtype]:
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(BytesIO(header))
    if by_column or dtype.hasobject:
        raise ValueError("not a plain array")
    return shape, dtype


@lru_cache(4096)
def _archive_path(index: Path, name: str) -> Path:
    return index.parent / name
