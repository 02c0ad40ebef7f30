"""Checking a user's table of clips for damage from merged cells, stray commas or stray quotes.

The `split` column holds train, dev or test; `source` is the recording that a clip was cut from.
"""

import re
from collections import Counter
from itertools import pairwise

from avsr.console import log
from avsr.corpora.custom.folder_names import set_mentioned
from avsr.corpora.custom.paths import is_video
from avsr.io.tables import Row

Record = dict[str, str]  # a row's cells by column name

_DITTO = {'"', "''", "\u3003", "\u201d", "ditto"}


def misplaced_cells(
    headings: Row, rows: list[Row], columns: dict[str, int], lines: list[str], delimiter: str
) -> dict[int, str]:
    """Return an error message, by line number, for each row with cells in the wrong columns."""
    width = max(at for at, heading in enumerate(headings.cells, 1) if heading)
    mistakes = _spilled_text(headings, rows, columns, lines, delimiter) if delimiter in ",;" else {}
    file_columns = {columns["path"], columns.get("source")}
    for line, cells in rows:
        if any(_holds_rows(x, delimiter, at in file_columns) for at, x in enumerate(cells)):
            mistakes[line] = 'a quote (") is never closed; close or remove it'
        elif any(cells[width:]):
            mistakes[line] = (
                f"has {len(cells)} cells for {width} columns; "
                f"put quotes around a cell that holds {delimiter!r}"
            )
    return mistakes


def fill_merged_cells(table: str, records: dict[int, Record]) -> dict[int, str]:
    """Fill blank cells from above, where a column was merged before it was saved as CSV.

    Changes `records` in place. Returns an error message for each line whose blank is ambiguous.
    """
    mistakes = {}
    for column in ("speaker", "source", "split"):
        cells = {line: record[column] for line, record in records.items() if column in record}
        values = list(cells.values())
        if column == "split" and "train" not in map(set_mentioned, values):
            continue  # only dev and test rows are marked, so a blank is intended
        # A merged column has no value directly below the same value.
        is_merged = any(values[:1]) and not any(a and a == b for a, b in pairwise(values))
        above, filled = "", 0
        for line, value in cells.items():
            if value and value not in _DITTO:
                above = value
            elif above and (is_merged or value):
                records[line][column], filled = above, filled + 1
            elif above and column != "source" and (column == "speaker" or _is_held_out(above)):
                instead = ", or write unknown" if column == "speaker" else ""
                mistakes[line] = f"its {column} is blank, below '{above}'; fill it in{instead}"
        if filled:
            log.info("%s: %d blank %s cells take the value above them", table, filled, column)
    return mistakes


def _is_held_out(split: str) -> bool:
    return set_mentioned(split) in ("dev", "test")


def _holds_rows(cell: str, delimiter: str, names_a_file: bool) -> bool:
    """Whether two stray quotes have made one cell of several rows."""
    if "\n" not in cell:
        return False
    pieces = re.split(f"[\n{re.escape(delimiter)}]", cell)
    if names_a_file:  # a file name may itself contain a line break
        return delimiter in cell and any(is_video(x.strip('" ')) for x in pieces[:-1])
    return any(is_video(x.strip('" ')) for x in pieces)


def _spilled_text(
    headings: Row, rows: list[Row], columns: dict[str, int], lines: list[str], delimiter: str
) -> dict[int, str]:
    """Rows in which an unquoted comma has moved the end of the text into the next column."""
    at = columns["text"]
    if at + 1 in map(columns.get, ("path", "start", "end")):  # text there fails a later check
        return {}
    filled = [row for row in rows if any(row.cells[at + 1 : at + 2])]
    unquoted = [x for x in filled if f"{x.cells[at]}{delimiter}" in lines[x.line - 1]]
    # A comma in a sentence has a space after it, and the other commas of its row do not.
    spaced = {
        row.line
        for row in unquoted
        if f"{row.cells[at]}{delimiter} {row.cells[at + 1]}" in lines[row.line - 1]
        and f"{delimiter} {row.cells[at]}" not in lines[row.line - 1]
        and f"{delimiter} " not in lines[max(headings.line - 1, 0)]
    }
    usual = Counter(_letters(row.cells[at + 1]) for row in filled if row.line not in spaced)
    widths = Counter(len(row.cells) for row in rows)
    ids = Counter(_looks_like_id(row.cells[at + 1]) for row in filled)
    has_ids = columns.get("speaker") == at + 1 and ids[True] > 3 * ids[False]
    mistakes = {}
    for line, cells in unquoted:
        value = cells[at + 1]
        uses = usual[_letters(value)]
        is_wide = len(cells) > len(headings.cells) and 2 * widths[len(cells)] < len(rows)
        if line in spaced:
            is_spilled = uses == 0 or is_wide
        else:
            is_spilled = uses == 1 and (is_wide or (has_ids and not _looks_like_id(value)))
        if is_spilled:
            mistakes[line] = (
                f"'{value}' seems to be the end of the text, after an unquoted {delimiter!r}; "
                "put quotes around the text"
            )
    return mistakes


def _letters(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell).casefold()


def _looks_like_id(speaker: str) -> bool:
    """True for `Ann`, `s1`, `7` and `unknown`; false for `now` and `Now!`."""
    is_word = speaker[0].islower() and not any(map(str.isdigit, speaker))
    return speaker == "unknown" or not (is_word or speaker.endswith(("!", "?")))
