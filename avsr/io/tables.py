"""CSV and TSV text as rows of cells, with the line numbers that error messages need."""

import csv
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from avsr.errors import UserError

DELIMITERS = "\t;,|"  # tried in this order, since cells seldom hold a tab and often a comma
_MOST_TITLE_LINES = 50  # the lines that are searched for the table's first row
_LONGEST_HEADING = 10_000  # characters


class Row(NamedTuple):
    line: int  # on which the row starts, counted from 1
    cells: list[str]  # without surrounding quotes and white space


def find_delimiter(text: str, is_first_row: Callable[[Row], bool]) -> tuple[str, Row] | None:
    """The delimiter and first row of a table, which title lines may precede.

    Each of the opening lines is split at each delimiter in turn, until `is_first_row` recognises
    the result, for example by its column headings.
    """
    for number, line in enumerate(text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES], 1):
        for delimiter in DELIMITERS:
            cells = _parse([line[:_LONGEST_HEADING]], delimiter, strict=False)
            row = Row(number, [cell.strip() for cell in cells])
            if any(row.cells) and is_first_row(row):
                return delimiter, row
    return None


def read_rows(text: str, delimiter: str, source: object, first_line: int = 1) -> Iterator[Row]:
    """The rows from `first_line` on, without the empty ones. `source` is named in errors.

    A quoted cell may hold the delimiter and line breaks. Many programs write TSV without any
    quoting, so in TSV a quotation mark that does not enclose a cell is an ordinary character.
    """
    lines = text.split("\n")
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    start = first_line - 1
    while start < len(lines):
        cells = _read_row(lines, start, delimiter)
        if cells is None:
            raise UserError(
                f'{source}:{start + 1}: a quote (") is never closed; close or remove it'
            )
        if any(stripped := [cell.strip() for cell in cells]):
            yield Row(start + 1, stripped)
        start += 1 + sum(cell.count("\n") for cell in cells)


def _read_row(lines: list[str], start: int, delimiter: str) -> list[str] | None:
    """The cells of the row that begins at `lines[start]`, or None if a quote stays open."""
    try:
        cells = _parse((lines[at] + "\n" for at in range(start, len(lines))), delimiter)
        # Two lone quotation marks in different rows look like one cell that holds those rows.
        if delimiter != "\t" or not any("\n" in cell and "\t" in cell for cell in cells):
            return cells
    except csv.Error:
        pass
    if delimiter == "\t":
        return [_unquote(cell) for cell in lines[start].split("\t")]
    cells = _parse([lines[start] + "\n"], delimiter, strict=False)  # text after a closing quote
    return None if "\n" in cells[-1] else cells


def _unquote(cell: str) -> str:
    try:
        return "".join(_parse([cell.strip()], "\t"))
    except csv.Error:
        return cell


def _parse(lines: Iterable[str], delimiter: str, strict: bool = True) -> list[str]:
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict))
