"""Adding rows to `clips.tsv`, which the user may have corrected, sorted or given more columns."""

import csv
import io
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from avsr.console import log
from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.collection import UNKNOWN
from avsr.errors import UserError
from avsr.files import read_text, write_text
from avsr.io.outputs import set_aside
from avsr.io.tables import Row, find_delimiter, read_rows

TABLE = "clips.tsv"

_HEADINGS = "path", "text", "speaker", "source", "source_start", "labelled_by", "timings"
# The source columns keep one stretch of a video from being in both the training and the test set.
_REQUIRED = "path", "text", "source", "source_start"


def check_headings(table: Path) -> None:
    """Refuse a table that rows cannot be added to."""
    _find_headings(table, read_text(table))


def start_table(table: Path, clips: Sequence[Clip]) -> None:
    """Write a table of just these clips. An earlier table is kept under a dated name."""
    text = "\t".join(_HEADINGS) + "\n"
    if table.exists():
        _keep_copy(table)
    write_text(table, text + _new_rows(table, text, clips))


def append_rows(table: Path, clips: Sequence[Clip]) -> None:
    """Add a row for each clip, in the table's own column order. Existing rows are not changed."""
    text = read_text(table)
    rows = _new_rows(table, text, clips)
    try:
        text = table.read_bytes().decode()  # with its own byte-order mark and line ends
    except UnicodeDecodeError:
        _keep_copy(table)
        text = "\ufeff" + text  # which tells a spreadsheet that the file is now UTF-8
    write_text(table, text + ("" if text.endswith(("\n", "\r")) else "\n") + rows)


def _keep_copy(table: Path) -> None:
    """Back up the table. The name ends in `.bak`, so that it is not read as a second table."""
    copy = Path(shutil.copy(table, table.with_name(f".{table.name}.copy")))
    kept = set_aside(copy, table.with_name(f"{table.name}.bak"))
    log.warning("%s: is written anew; the earlier one is kept in %s", table, kept)


def _new_rows(table: Path, text: str, clips: Sequence[Clip]) -> str:
    """The lines that list `clips` below `text`."""
    delimiter, heading_row = _find_headings(table, text)
    headings = [cell.lower() for cell in heading_row.cells]
    speaker = ""
    if "speaker" in headings:  # a blank cell below a name would be read as that speaker's
        at = headings.index("speaker")
        rows = read_rows(text, delimiter, table, heading_row.line + 1)
        speaker = UNKNOWN if any("".join(row.cells[at : at + 1]) for row in rows) else ""
    lines = io.StringIO()
    writer = csv.writer(lines, delimiter=delimiter, lineterminator="\n")
    for clip in clips:
        cells = _cells(clip, table.parent) | {"speaker": speaker}
        writer.writerow(_as_text(cells.get(heading, "")) for heading in headings)
    return lines.getvalue()


def _find_headings(table: Path, text: str) -> tuple[str, Row]:
    found = find_delimiter(text, lambda row: set(_REQUIRED) <= set(map(str.lower, row.cells)))
    if not found:
        raise UserError(
            f"{table}: rows can be added only under the headings {', '.join(_REQUIRED)}; restore "
            "those columns, or choose another --out"
        )
    return found


def _cells(clip: Clip, folder: Path) -> dict[str, str]:
    return {
        "path": clip.video.relative_to(folder).as_posix(),
        "text": clip.text,
        "source": clip.source,
        "source_start": f"{clip.source_start:.2f}",
        "labelled_by": clip.labelled_by,
        "timings": " ".join(f"{max(0, start):.2f}-{end:.2f}" for _, start, end in clip.words),
    }


def _as_text(cell: str) -> str:
    """Put a space before `=`, `+`, `-` or `@`, so that a spreadsheet does not see a formula."""
    cell = re.sub("[\t\r]", " ", cell)  # in a file's name, these would pass for the end of a row
    return f" {cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
