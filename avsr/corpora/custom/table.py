"""Reading a user's CSV, TSV or Excel table, in which each row gives a video and its transcript.

The "manifest" is such a table that data preparation wrote itself; it has an `avsr_id` column.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from avsr.console import log
from avsr.corpora.custom.annotations import spoken_text
from avsr.corpora.custom.clip import Clip, Faults
from avsr.corpora.custom.folder_names import find_sets, set_mentioned
from avsr.corpora.custom.paths import FileFinder, is_video
from avsr.corpora.custom.table_checks import Record, fill_merged_cells, misplaced_cells
from avsr.corpora.custom.text_formats import are_unpadded, parse_time
from avsr.corpora.custom.workbook import read_sheets
from avsr.data.directory import TimedWord
from avsr.data.manifest import Task
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.tables import Row, find_delimiter, read_rows

WORKBOOKS = (".xlsx", ".xlsm")

# The accepted headings of each column. If a table has several, the first one listed here is used.
_HEADINGS = {
    "path": "path filepath videopath file filename videofile video clip",
    "text": "text transcript transcription sentence phrase word label",
    "speaker": "speaker speakerid speakername spk",
    "start": "start starttime starts startsec startseconds begin from",
    "end": "end endtime ends endsec endseconds stop to",
    "split": "split set subset partition",
    "source": "source",
    "source_start": "sourcestart",
    "labelled_by": "labelledby labeledby",
    "timings": "timings",
}
# These are read only in a manifest, since users' tables may use the same headings for other things.
_MANIFEST_HEADINGS = {
    name: name.replace("_", "")
    for name in ("avsr_id", "original_id", "recording", "audio", "cropped", "task")
}
_TASKS: dict[str, Task | None] = {"": None, "sentences": "sentences", "words": "words"}
_TIMES = "start", "end", "source_start"
_UNIT = re.compile(r"[(\[](s|secs?|seconds|[hms]+:[hms:.,0]+|optional)[)\]]")
_MAX_TITLE_ROWS = 50
_FORMULA_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|N/A|DIV/0!|ERROR!)|Err:5\d\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")  # as a workbook's date cell is read


class _Sheet(NamedTuple):
    name: str  # for messages: the file, and the sheet of a workbook that has several
    headings: Row
    rows: list[Row]
    mistakes: dict[int, str]  # error messages by line number


def is_table(path: Path) -> bool:
    """Whether the file is a table of clips, and not some other spreadsheet."""
    try:
        if path.suffix.lower() in WORKBOOKS:
            return any(map(_first_row, read_sheets(path).values()))
        return find_delimiter(read_text(path), _is_first_row) is not None
    except UserError:
        # A text file in an unknown encoding may be the table, and reading it names the cause.
        return path.suffix.lower() not in WORKBOOKS


def read_clips(path: Path, faults: Faults, root: Path | None = None) -> list[Clip]:
    """Return the table's clips, and record an error in `faults` for each invalid row.

    Paths are relative to the table's folder, or else to `root`.
    """
    sheets = _workbook_sheets(path) if path.suffix.lower() in WORKBOOKS else {"": _text_sheet(path)}
    finders = [FileFinder(folder) for folder in dict.fromkeys([path.parent, root or path.parent])]
    sets = find_sets({title: [title] for title in sheets})
    return [
        replace(clip, split=clip.split or sets[title][0])
        for title, sheet in sheets.items()
        for clip in _clips(sheet, finders, faults)
    ]


def _text_sheet(path: Path) -> _Sheet:
    text = read_text(path)
    if not (found := find_delimiter(text, _is_first_row)):
        first_cell = re.search("[\t;,]", text)
        number = text.count("\n", 0, first_cell.start() if first_cell else 0) + 1
        raise UserError(f"{path}:{number}: no columns are headed path and text; head them so")
    delimiter, first = found
    rows = read_rows(text, delimiter, path, first.line)
    sheet = _sheet(str(path), list(rows))
    columns = _columns(sheet.headings.cells)
    mistakes = misplaced_cells(sheet.headings, sheet.rows, columns, text.split("\n"), delimiter)
    return sheet._replace(mistakes=mistakes)


def _workbook_sheets(path: Path) -> dict[str, _Sheet]:
    tables = {
        title: [row for row in rows if row.line >= first.line]
        for title, rows in read_sheets(path).items()
        if (first := _first_row(rows))
    }
    if not tables:
        raise UserError(f"{path}: no sheet has columns headed path and text; head them so")
    return {
        title: _sheet(f"{path}[{title}]" if len(tables) > 1 else str(path), rows)
        for title, rows in tables.items()
    }


def _sheet(name: str, rows: list[Row]) -> _Sheet:
    headings = rows[0] if _has_headings(rows[0]) else Row(0, ["path", "text"])
    keys = list(map(_normalised, headings.cells[:2]))
    # Concatenated tables repeat their heading row.
    return _Sheet(
        name, headings, [x for x in rows if list(map(_normalised, x.cells[:2])) != keys], {}
    )


def _first_row(rows: list[Row]) -> Row | None:
    return next(filter(_is_first_row, rows[:_MAX_TITLE_ROWS]), None)


def _is_first_row(row: Row) -> bool:
    # A table without headings must be just path and text, or a comma in the text is ambiguous.
    is_pair = len(row.cells) == 2 and is_video(row.cells[0])
    return _has_headings(row) or (is_pair and row.line == 1)


def _has_headings(row: Row) -> bool:
    return {"path", "text"} <= _columns(row.cells).keys()


def _normalised(heading: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", heading.lower()))


def _columns(headings: list[str]) -> dict[str, int]:
    keys = list(map(_normalised, headings))
    wanted = _HEADINGS | _MANIFEST_HEADINGS if "avsrid" in keys else _HEADINGS
    return {
        name: keys.index(found)
        for name, known in wanted.items()
        if (found := next((x for x in known.split() if x in keys), None))
    }


def _check_headings(where: str, headings: list[str], columns: dict[str, int]) -> None:
    keys = list(map(_normalised, headings))
    others = [x for at, x in enumerate(headings) if at not in columns.values() and x]
    for heading in others:
        if keys.index(_normalised(heading)) in columns.values():
            raise UserError(f"{where}: two columns are headed '{heading}'; rename one")
        # Ignoring a time column would pair a whole video with the transcript of one segment.
        if re.match("start|end|begin|stop|offset", _normalised(heading)) and not (
            {"start", "end"} <= columns.keys()
        ):
            raise UserError(f"{where}: '{heading}' is unknown; give start and end, in seconds")
    if "start" in columns and "end" not in columns:
        raise UserError(f"{where}: has a column for the start but none for the end; add one")
    if others:
        log.warning("%s: these columns are not used: %s", where, ", ".join(others))


def _clips(sheet: _Sheet, finders: list[FileFinder], faults: Faults) -> list[Clip]:
    columns = _columns(sheet.headings.cells)
    _check_headings(f"{sheet.name}:{sheet.headings.line}", sheet.headings.cells, columns)
    records = {
        row.line: {name: "".join(row.cells[at : at + 1]) for name, at in columns.items()}
        for row in sheet.rows
    }
    intact = {line: record for line, record in records.items() if line not in sheet.mistakes}
    mistakes = sheet.mistakes | fill_merged_cells(sheet.name, intact)
    unpadded = are_unpadded(record.get(name, "") for record in intact.values() for name in _TIMES)
    clips = []
    for line, record in records.items():
        with faults.catching():
            if line in mistakes:
                raise UserError(f"{sheet.name}:{line}: {mistakes[line]}")
            clips.append(_clip(record, f"{sheet.name}:{line}", finders, unpadded))
    return clips


def _clip(row: Record, where: str, finders: list[FileFinder], unpadded: bool) -> Clip:
    if len({bool(row[name]) for name in ("start", "end") if name in row}) > 1:
        raise UserError(f"{where}: has only one of start and end; give both, or neither")
    from_manifest = "avsr_id" in row
    row = dict.fromkeys(_HEADINGS | _MANIFEST_HEADINGS, "") | row
    if error := next(filter(_FORMULA_ERROR.fullmatch, row.values()), None):
        raise UserError(f"{where}: the spreadsheet left {error} in a cell; type it again as text")
    if _DATE.fullmatch(row["text"]):
        raise UserError(f"{where}: the spreadsheet made a date of the text; type it again as text")
    if not row["path"]:
        raise UserError(f"{where}: has no path; fill it in, or remove the row")
    video = _file(row["path"], where, finders)
    # As in a Kaldi directory, a segment of the manifest may start before its video does.
    starts_early = from_manifest and row["start"].startswith("-")
    row["start"] = row["start"][starts_early:]
    start, end, source_start = (
        parse_time(row[name], where, unpadded) if row[name] else None for name in _TIMES
    )
    start = -start if start and starts_early else start
    if end is not None and end <= (start or 0):
        raise UserError(f"{where}: the end, {row['end']}, is not after the start; correct one")
    if row["split"] and not set_mentioned(row["split"]):
        raise UserError(f"{where}: '{row['split']}' is not a split; write train, dev or test")
    if row["task"].lower() not in _TASKS:
        raise UserError(f"{where}: '{row['task']}' is not a task; write sentences or words")
    if row["cropped"].lower() not in ("", "yes", "no"):
        raise UserError(f"{where}: its cell under cropped is '{row['cropped']}'; write yes or no")
    text, doubt = spoken_text(row["text"])
    return Clip(
        video,
        text,
        row["speaker"],
        row["source"],
        source_start or 0,
        row["labelled_by"],
        _timed_words(text, row["timings"], where),
        start,
        end,
        split=set_mentioned(row["split"]),
        overlapped="overlapped" in row["split"].lower(),
        task=_TASKS[row["task"].lower()],
        from_manifest=from_manifest,
        id=row["avsr_id"],
        original_id=row["original_id"],
        recording=row["recording"],
        audio=_file(row["audio"], where, finders) if row["audio"] else None,
        cropped=row["cropped"].lower() == "yes",
        doubt=doubt,
        origin=where,
    )


def _file(written: str, where: str, finders: list[FileFinder]) -> Path:
    if found := next(filter(None, (each.find(written.strip('"')) for each in finders)), None):
        return found
    name = " ".join(written.split())
    raise UserError(f"{where}: no such file as '{name}'; give its path from the table's folder")


def _timed_words(text: str, timings: str, where: str) -> tuple[TimedWord, ...]:
    """Pair the words with their `start-end` times. Return () if the two counts differ."""
    spans = [[parse_time(x, where) for x in span.partition("-")[::2]] for span in timings.split()]
    if len(spans) != len(words := text.split()):
        return ()
    return tuple(TimedWord(word, *span) for word, span in zip(words, spans, strict=True))
