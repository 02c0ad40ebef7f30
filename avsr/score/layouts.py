"""Reading a file of references or hypotheses: Kaldi text, sclite's trn, CSV or TSV.

The format ("layout") is detected from the content, since the suffix is often missing or wrong.
A file that could be read in two ways is refused.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Literal, NamedTuple

from avsr.errors import UserError
from avsr.io.tables import DELIMITERS, Row, find_delimiter, read_rows
from avsr.score.columns import (
    Role,
    choose_columns,
    has_digit,
    is_heading,
    look_like_ids,
    names_id_and_text,
)

FileLayout = Literal["auto", "kaldi", "lines"]

_SAMPLE_LINES = 1000  # the format is detected from this many lines
_OPENING_CHARACTERS = 100_000  # this much text is checked for the unsupported formats
_COMMENT = re.compile(r"\s*(#\s|;;|```|sep=.$)")  # also Markdown fences and Excel's "sep=" line
_TRN_ID = re.compile(r"\(\s*([^\s()]+)\s*\)\s*$")
_SCLITE_MARKUP = re.compile(r"(?<!\S)\([^\s()]+\)(?!\S)|\{[^{}/]*/[^{}]*\}")
_DECIMAL = r"-?\d*\.\d+"
_FILE_NAME = re.compile(r".*\.\w{3,4}")
# Each pattern is matched at the start of the file, without its blank lines and comments.
_OTHER_FORMATS = {
    "JSON": r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*(\[\s*)?"',
    "a subtitle file": r"WEBVTT\b|\[Script Info\]|(.*\n)?\[?[\d:.,]+ *--> *[\d:.,]+",
    "a CTM file": rf"(\S+\s+\S+\s+(\d+|{_DECIMAL})\s+{_DECIMAL}\s+\S+([ \t]+[\d.]+)?\n)+\Z",
    "an STM file": rf"(\S+[ \t]+\S+[ \t]+\S+[ \t]+{_DECIMAL}[ \t]+{_DECIMAL}\s.*\n)+\Z",
}


class Entry(NamedTuple):
    """One utterance of a file, with the number of its line."""

    line: int
    id: str
    text: str


class Entries(NamedTuple):
    """All the utterances of a file."""

    entries: list[Entry]
    has_ids: bool  # False if what was taken for ids may be the first words of sentences


def read_entries(text: str, path: Path, role: Role) -> Entries:
    """The utterances of `text`, which was read from `path`, in whichever layout it has."""
    lines = _numbered_lines(text)
    sample = [line for _, line in lines[:_SAMPLE_LINES]]
    if not sample:
        return Entries([], has_ids=True)
    refuse_other_formats(text, path)
    if heading := find_delimiter(text, is_heading):
        return Entries(_read_headed_table(text, path, role, *heading), has_ids=True)
    if _is_trn(sample, path):
        return Entries(_read_trn(lines, path), has_ids=True)
    if delimiter := _delimiter_without_heading(sample, path):
        return _read_plain_table(text, path, delimiter)
    if len(words := sample[0].split()) == 2 and _is_kaldi_heading(Row(1, words)):
        lines = [each for each in lines if each[1] != sample[0]]
    entries = _split_at_first_word(lines)
    return Entries(entries, _have_ids(entries))


def read_kaldi(text: str) -> list[Entry]:
    """Read Kaldi text, taking each line's first word as its id whatever it looks like."""
    return _split_at_first_word(enumerate(text.split("\n"), 1))


def refuse_other_formats(text: str, path: Path) -> None:
    """Refuse JSON, subtitles, CTM and STM, which would give wrong scores if read as text."""
    lines = _numbered_lines(text[:_OPENING_CHARACTERS])[:20]
    opening = "".join(" ".join(line.split()[:20]) + "\n" for _, line in lines)
    for name, pattern in _OTHER_FORMATS.items():
        if re.match(pattern, opening):
            raise UserError(
                f"{path}: is {name}, which cannot be scored; give one utterance a line, as "
                "'id word word ...', or a trn, CSV or TSV file"
            )


def _is_kaldi_heading(row: Row) -> bool:
    """Such as `ID TEXT`. One known name is not enough, since `spk_a gold` is an utterance."""
    return is_heading(row) and names_id_and_text(row)


def _numbered_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(text.split("\n"), 1)
    return [(number, line) for number, line in lines if line.strip() and not _COMMENT.match(line)]


def _split_at_first_word(lines: Iterable[tuple[int, str]]) -> list[Entry]:
    split = ((number, line.split(maxsplit=1)) for number, line in lines)
    return [Entry(number, parts[0], "".join(parts[1:]).strip()) for number, parts in split if parts]


def _have_ids(entries: list[Entry]) -> bool:
    sample = entries[:_SAMPLE_LINES]
    return look_like_ids([each.id for each in sample], [each.text for each in sample])


def _start_with_ids(lines: list[str]) -> bool:
    return _have_ids(_split_at_first_word(enumerate(lines)))


def _is_most(flags: Sequence[object]) -> bool:
    return 2 * sum(map(bool, flags)) >= len(flags)


def _is_trn(sample: list[str], path: Path) -> bool:
    endings = [_TRN_ID.search(line) for line in sample]
    if not _is_most(endings):
        return False
    if path.suffix.lower() == ".trn":
        return True
    names = [ending[1] for ending in endings if ending]
    if not _start_with_ids(sample):
        return look_like_ids(names) or 1 < len(set(names)) == len(sample)
    # The lines of a Kaldi file may end in a remark, such as (laughs), or in a number.
    if look_like_ids(names) and not any(map(str.isdecimal, names)):
        raise UserError(
            f"{path}: its lines both start and end with what may be an id; name the file *.trn "
            "if the ids are those in brackets, or else add --layout kaldi"
        )
    return False


def _read_trn(lines: list[tuple[int, str]], path: Path) -> list[Entry]:
    entries = []
    for number, line in lines:
        if not (ending := _TRN_ID.search(line)):
            raise UserError(f"{path}:{number}: has no id; end it with one, as in 'word word (id)'")
        words = line[: ending.start()].strip()
        if markup := _SCLITE_MARKUP.search(words):
            raise UserError(
                f"{path}:{number}: '{markup[0]}' is an optional word or an alternation, which only "
                "sclite can score; write the words that were said, or use sclite"
            )
        entries.append(Entry(number, ending[1], words))
    return entries


def _read_headed_table(
    text: str, path: Path, role: Role, delimiter: str, heading: Row
) -> list[Entry]:
    id_column, text_column = choose_columns(heading, role, path)
    names, lines = _filled(heading), text.split("\n")
    # Where the heading has no space after its commas, a comma before a space is punctuation.
    commas_are_bare = delimiter == "," and ", " not in lines[heading.line - 1]
    entries = []
    for row in read_rows(text, delimiter, path, heading.line + 1):
        cells, line = _filled(row), lines[row.line - 1]
        if cells == names or _COMMENT.match(line):  # joined files repeat the heading
            continue
        if 1 < len(row.cells) <= text_column:
            raise UserError(f"{path}:{row.line}: has too few cells; give one for each column")
        cells += [""] * (len(names) - len(cells))
        words = cells[text_column]
        is_cut = commas_are_bare and any(cells[text_column + 1 :]) and f",{words}, " in f",{line}"
        if len(cells) > len(names) or is_cut:
            raise _too_many_cells(path, row, delimiter)
        entries.append(_table_entry(path, row, cells[id_column], words, delimiter))
    return entries


def _delimiter_without_heading(sample: list[str], path: Path) -> str | None:
    """The delimiter of a table, or None for Kaldi text, whose commas and tabs are text."""
    is_named_table = path.suffix.lower() in (".csv", ".tsv")
    name = rf'("[^"]+"|[^\s"{DELIMITERS}]+)'
    for delimiter in DELIMITERS:
        mark = re.escape(delimiter)
        id_first = re.compile(rf"[ {mark}]*{name}({mark}| +{mark}[^{mark}]*$)")
        if _is_most([id_first.match(line) for line in sample]):
            if delimiter != "\t" or is_named_table or _has_tab_columns(sample):
                return delimiter
            return None
    if is_named_table or not _start_with_ids(sample):
        for delimiter in DELIMITERS:
            rows = [line.split(delimiter) for line in sample]
            if all(len(row) > 1 for row in rows) and (
                is_named_table
                or look_like_ids([row[-1].strip('" ') for row in rows])
                or all(_FILE_NAME.fullmatch(row[0]) for row in rows)
            ):
                return delimiter
    return None


def _has_tab_columns(sample: list[str]) -> bool:
    """Whether tabs separate columns here, rather than the words of Kaldi text."""
    rows = [line.strip().split("\t") for line in sample]
    if any(" " in row[0].strip() for row in rows):
        return False
    widths = {len(row) for row in rows}
    if max(widths) <= 2:
        return True
    if len(widths - {1, max(widths) - 1}) > 1:  # an empty hypothesis shortens its row
        return False
    # Extra columns (speakers, times, scores) hold decimals, or single words beside a text column.
    columns = list(zip(*(row for row in rows if len(row) == max(widths)), strict=True))[1:]
    spaced = [any(" " in cell.strip() for cell in column) for column in columns]
    numeric = any(all(re.fullmatch(_DECIMAL, cell) for cell in column) for column in columns)
    return numeric or (any(spaced) and not all(spaced) and 2 * len(columns[0]) > len(rows))


def _read_plain_table(text: str, path: Path, delimiter: str) -> Entries:
    lines = text.split("\n")
    rows = [x for x in read_rows(text, delimiter, path) if not _COMMENT.match(lines[x.line - 1])]
    rows = list(dropwhile(_is_title, rows))
    if not rows:
        return Entries([], has_ids=True)
    margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in rows)
    wide = [row for row in rows if len(_filled(row)) > margin + 2]
    pairs = [[*row.cells[margin:], ""][:2] for row in rows]
    first, second = map(list, zip(*pairs[:_SAMPLE_LINES], strict=True))
    # In "Well, I think", the comma does not follow an id.
    is_prose = delimiter != "\t" and any(f"{delimiter} " in lines[x.line - 1] for x in rows)
    if wide and is_prose and not look_like_ids(first):
        return Entries([Entry(row.line, row.cells[0], "") for row in rows], has_ids=False)
    if len(wide) == len(rows) or (wide and delimiter == "\t"):
        raise UserError(
            f"{path}:{wide[0].line}: has more than two columns and no heading; add a first line "
            "that names the columns 'id' and 'text', or --layout kaldi if all after the id is text"
        )
    if wide:
        raise _too_many_cells(path, wide[0], delimiter)
    if not look_like_ids(first, second) and (look_like_ids(second) or look_like_ids(second[1:])):
        pairs, first, second = [pair[::-1] for pair in pairs], second, first
    if len(rows) > 1 and 0 < len(second[0].split()) <= 2 and _only_first_lacks_digits(first):
        raise UserError(
            f"{path}:{rows[0].line}: looks like a heading with unknown names; "
            "name the columns 'id' and 'text'"
        )
    entries = [
        _table_entry(path, row, name, words, delimiter)
        for row, (name, words) in zip(rows, pairs, strict=True)
    ]
    if any(" " in name and not _FILE_NAME.fullmatch(name) for name in first):
        return Entries(entries, has_ids=False)
    return Entries(entries, look_like_ids(first, second) or not is_prose)


def _is_title(row: Row) -> bool:
    first, *others = row.cells
    return " " in first and not any(others) and not _FILE_NAME.fullmatch(first)


def _only_first_lacks_digits(names: list[str]) -> bool:
    return not has_digit(names[0]) and all(map(has_digit, names[1:]))


def _filled(row: Row) -> list[str]:
    """The row's cells, without the empty ones at the end."""
    return row.cells[: max(at for at, cell in enumerate(row.cells, 1) if cell)]


def _too_many_cells(path: Path, row: Row, delimiter: str) -> UserError:
    return UserError(
        f"{path}:{row.line}: has too many cells; put quotes around a text that holds {delimiter!r}"
    )


def _table_entry(path: Path, row: Row, name: str, words: str, delimiter: str) -> Entry:
    if not name:
        raise UserError(f"{path}:{row.line}: has no id; fill it in, or remove the row")
    # Two lone quotation marks make one cell of all the rows between them.
    if re.search(rf"\n[^\s\d]*\d\S*?{re.escape(delimiter)}\S", words):
        raise UserError(f'{path}:{row.line}: a quote (") is never closed; close or remove it')
    return Entry(row.line, name, words)
