"""A CSV or TSV of clips, as spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from avsr.console import log
from avsr.corpora.custom.clip import Clip, Faults, part_named
from avsr.corpora.custom.paths import Finder, is_video
from avsr.corpora.custom.written import parse_time, read_written
from avsr.data.directory import TimedWord
from avsr.errors import UserError
from avsr.files import write_text

# Each column's headings; of several in one table, the earliest here counts.
_HEADINGS = {
    "path": "path filepath videopath file filename videofile video clip",
    "text": "text transcript transcription sentence phrase word label",
    "speaker": "speaker speakerid speakername spk",
    "start": "start starttime starts startsec startseconds begin from",
    "end": "end endtime ends endsec endseconds stop to",
    "split": "split set subset",
    "source": "source",
    "source_start": "sourcestart",
    "labelled_by": "labelledby labeledby",
    "timings": "timings",
}
_UNIT = re.compile(r"[(\[](s|secs?|seconds|[hms]+:[hms:.,0]+|optional)[)\]]")
_DELIMITERS = "\t;,|"
_TITLE_LINES = 50  # the most before the headings
_FORMULA_ERROR = re.compile(r"#(NAME\?|REF!|VALUE!|N/A|DIV/0!|ERROR!)|Err:5\d\d")


class _Header(NamedTuple):
    lines: int  # before the first row
    delimiter: str
    cells: list[str]
    columns: dict[str, int]


def is_table(path: Path) -> bool:
    """Whether it lists clips, and not something else that lies in their folder."""
    with suppress(UserError):
        return _header(read_written(path).split("\n")) is not None
    return True  # its encoding must be put right before anyone can tell


def read_clips(path: Path, faults: Faults) -> list[Clip]:
    lines = read_written(path).split("\n")
    if not (header := _header(lines)):
        number = next((at for at, line in enumerate(lines, 1) if re.search("[\t;,]", line)), 1)
        raise UserError(f"{path}:{number}: no columns are headed path and text; head them so")
    _check_headings(path, header)
    finder, clips = Finder(path.parent), []
    for where, cells in _rows(path, lines, header):
        with faults.catching():
            if any(cells[len(header.cells) :]):
                raise UserError(
                    f"{where}: has {len(cells)} cells for {len(header.cells)} columns; "
                    f"put quotes around a cell that holds {header.delimiter!r}"
                )
            row = {name: "".join(cells[at : at + 1]) for name, at in header.columns.items()}
            clips.append(_clip(row, where, finder))
    return clips


def write_clips(path: Path, clips: Iterable[Clip]) -> None:
    """A table of whole files under the folder of `path`."""
    file = io.StringIO()
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    writer.writerow(["path", "text", "speaker", "source", "source_start", "labelled_by", "timings"])
    for each in clips:
        timings = " ".join(f"{max(0, start):.2f}-{end:.2f}" for _, start, end in each.words)
        cells = [each.video.relative_to(path.parent).as_posix(), each.text, each.speaker]
        cells += [each.source, f"{each.source_start:.2f}", each.labelled_by, timings]
        # After a space, a spreadsheet takes these for text and not for a formula.
        writer.writerow(" " * cell.startswith(tuple("=+-@")) + cell for cell in cells)
    write_text(path, file.getvalue())


def _key(heading: str) -> str:
    return re.sub(r"[\W_]", "", _UNIT.sub("", heading.lower()))


def _header(lines: list[str]) -> _Header | None:
    for number, line in enumerate(lines[:_TITLE_LINES]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            keys = list(map(_key, cells))
            columns = {
                name: keys.index(found)
                for name, headings in _HEADINGS.items()
                if (found := next((x for x in headings.split() if x in keys), None))
            }
            if {"path", "text"} <= columns.keys():
                last = max(at for at, cell in enumerate(cells) if cell.strip())
                return _Header(number + 1, delimiter, cells[: last + 1], columns)
            # With more columns and no headings, a comma in the text could pass for a speaker.
            if len(cells) == 2 and is_video(cells[0].strip()) and not any(lines[:number]):
                return _Header(number, delimiter, ["path", "text"], {"path": 0, "text": 1})
    return None


def _check_headings(path: Path, header: _Header) -> None:
    where, keys = f"{path}:{header.lines}", list(map(_key, header.cells))
    others = [x for at, x in enumerate(header.cells) if at not in header.columns.values() and x]
    for heading in others:
        if keys.index(_key(heading)) in header.columns.values():
            raise UserError(f"{where}: two columns are headed '{heading}'; rename one")
        # Passed over, these would leave whole videos under the words of a part.
        if re.match("start|end|begin|stop|offset", _key(heading)) and not (
            {"start", "end"} <= header.columns.keys()
        ):
            raise UserError(f"{where}: '{heading}' is unknown; give start and end, in seconds")
    if "start" in header.columns and "end" not in header.columns:
        raise UserError(f"{where}: has a column for the start but none for the end; add one")
    if others:
        log.warning("%s: these columns are not used: %s", where, ", ".join(others))


def _rows(path: Path, lines: list[str], header: _Header) -> Iterator[tuple[str, list[str]]]:
    body = (line + "\n" for line in lines[header.lines :])
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=True)
    while True:
        where = f"{path}:{header.lines + reader.line_num + 1}"
        unclosed = UserError(f'{where}: a quote (") is never closed; close or remove it')
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            raise unclosed from None
        swallowed = (
            x
            for cell in cells
            for line in cell.split("\n")[1:]
            for x in line.split(header.delimiter)
        )
        if any(is_video(each.strip('" ')) for each in swallowed):
            raise unclosed
        cells = [cell.strip() for cell in cells]
        if any(cells) and list(map(_key, cells[:2])) != list(map(_key, header.cells[:2])):
            yield where, cells


def _clip(row: dict[str, str], where: str, finder: Finder) -> Clip:
    if len({bool(row[name]) for name in ("start", "end") if name in row}) > 1:
        raise UserError(f"{where}: has only one of start and end; give both, or neither")
    row = dict.fromkeys(_HEADINGS, "") | row
    if error := next(filter(_FORMULA_ERROR.fullmatch, row.values()), None):
        raise UserError(f"{where}: the spreadsheet left {error} in a cell; type it again as text")
    if not row["path"]:
        raise UserError(f"{where}: has no path; fill it in, or remove the row")
    if not (video := finder.find(row["path"].strip('"'))):
        name = " ".join(row["path"].split())
        raise UserError(f"{where}: no such file as '{name}'; give its path from the table's folder")
    start, end, source_start = (
        parse_time(row[name], where) if row[name] else None
        for name in ("start", "end", "source_start")
    )
    if end is not None and end <= (start or 0):
        raise UserError(f"{where}: the end, {row['end']}, is not after the start; correct one")
    if row["split"] and not part_named(row["split"]):
        raise UserError(f"{where}: '{row['split']}' is not a split; write train, dev or test")
    spans = [
        [parse_time(time, where) for time in span.partition("-")[::2]]
        for span in row["timings"].split()
    ]
    # The text is what counts: after a correction that adds or drops words, they are timed anew.
    words = row["text"].split()
    timed = map(TimedWord, words, *zip(*spans, strict=True)) if 0 < len(words) == len(spans) else ()
    return Clip(
        video,
        row["text"],
        row["speaker"],
        row["source"],
        source_start or 0,
        row["labelled_by"],
        tuple(timed),
        start,
        end,
        part_named(row["split"]),
        origin=where,
    )
