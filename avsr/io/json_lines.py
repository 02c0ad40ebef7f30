"""JSON Lines files that record finished work, so that an interrupted run can resume."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from avsr.files import writing

Line = TypeVar("Line")


def append_line(path: Path, kind: TypeAdapter[Line], line: Line) -> None:
    """Append the record `line` as one line of JSON. `kind` is the pydantic adapter of its type."""
    with writing(path), path.open("ab") as file:
        file.write(b"\n" + kind.dump_json(line))  # newline first: the last line may be truncated


def read_lines(path: Path, kind: TypeAdapter[Line]) -> Iterator[Line]:
    """Yield the lines in order, skipping any that a killed process or a full disk has damaged."""
    if path.exists():
        with path.open("rb") as lines:
            for line in lines:
                with suppress(ValidationError):
                    yield kind.validate_json(line)
