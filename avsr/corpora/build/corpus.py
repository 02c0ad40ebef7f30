"""Adding clips to a corpus and its table, `clips.tsv`.

The user may have corrected or sorted the table, or added columns. Its rows are never changed.
The history is a hidden record of every clip ever added, so that deleted rows do not come back.
A recording is a video together with its renamed or re-encoded copies, and the table's `source`
column holds its name.
"""

import csv
import io
import re
import shutil
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import fmean

from avsr.clock import FPS
from avsr.console import log
from avsr.corpora.build.candidates import Candidate
from avsr.corpora.build.history import (
    ListedClip,
    RecordingMatcher,
    path_in,
    read_history,
    write_history,
)
from avsr.corpora.build.labeller import LabelledVideo
from avsr.corpora.build.settings import TABLE
from avsr.corpora.custom.clip import Clip, Faults
from avsr.corpora.custom.collection import UNKNOWN
from avsr.corpora.custom.paths import fold_name
from avsr.corpora.custom.table import read_clips
from avsr.data.directory import TimedWord
from avsr.errors import UserError
from avsr.files import read_text, write_text
from avsr.io.outputs import set_aside
from avsr.io.tables import Row, find_delimiter, read_rows

_HEADINGS = "path", "text", "speaker", "source", "source_start", "labelled_by", "timings"
# The source columns keep one stretch of a video from being in both the training and the test set.
_REQUIRED = "path", "text", "source", "source_start"


def corpus_folder(out: Path, of_words: bool) -> Path:
    """Return the folder for word or sentence clips.

    `out` holds the kind that was built first, and a sub-folder holds the other kind.
    """
    sub_folder = out / ("words" if of_words else "sentences")
    if (sub_folder / TABLE).exists():
        return sub_folder
    if not (out / TABLE).exists():
        return out
    clips = read_history(out, []).values() or read_history(out, _read_rows(out)).values()
    return sub_folder if clips and all(each.is_word for each in clips) != of_words else out


def _read_rows(folder: Path) -> list[Clip]:
    """Read the table, skipping rows with mistakes. They stay in it for `avsr check` to find."""
    _find_headings(folder / TABLE, read_text(folder / TABLE))  # raises if a column is missing
    return read_clips(folder / TABLE, Faults())


class ClipTable:
    """A corpus's table and history. With `overwrite`, the table will list only the new clips."""

    def __init__(self, folder: Path, of_words: bool, overwrite: bool) -> None:
        self.folder, self._of_words = folder, of_words
        self._continued = continued = (folder / TABLE).exists() and not overwrite
        self._table_text = read_text(folder / TABLE) if continued else ""
        self.rows = _read_rows(folder) if continued else []
        self.history = read_history(folder, self.rows) if continued else {}
        self.added: list[Clip] = []
        self.relabelled = 0  # clips that are listed already, and now have other words
        self._matcher = RecordingMatcher(folder)
        self._recordings: dict[str, list[ListedClip]] = defaultdict(list)
        self._recording_by_folder: dict[str, str] = {}
        self._sources: dict[str, str] = {}  # by recording
        for clip in self.history.values():
            self._index(clip)
        for row in self.rows:  # the user may have renamed a source
            if (listed := self.history.get(path_in(folder, row))) and row.source:
                self._sources[listed.recording] = row.source
        self._taken_names = {fold_name(row.source) for row in self.rows}

    def word_counts(self, without: Sequence[LabelledVideo]) -> Counter[str]:
        """Count the listed clips of each word, ignoring clips from the videos in `without`."""
        folders, counts = {each.folder.name for each in without}, Counter[str]()
        for row in self.rows if self._of_words else ():
            counts[row.text] += row.video.parent.name not in folders
        return counts

    def new_clips(self, labelled: LabelledVideo, kept: Sequence[Candidate]) -> list[Candidate]:
        """Return the clips among `kept` whose speech no earlier run has added to the table."""
        earlier = self._recordings.get(self._recording_of(labelled), [])
        earlier = sorted(earlier, key=lambda each: fmean(each.speech))
        middles, new = [fmean(each.speech) for each in earlier], []
        for candidate in kept:
            clip = ListedClip.of(candidate, "", "")
            at = bisect_left(middles, fmean(clip.speech))
            neighbours = earlier[max(0, at - 1) : at + 1]
            same = self.history.get(clip.path) or next(
                (each for each in neighbours if _is_same_speech(each, clip)), None
            )
            if same:
                self.relabelled += same.text not in ("", clip.text)
            else:
                new.append(candidate)
        return new

    def lacks_file(self, candidate: Candidate) -> bool:
        """Whether the table lists this clip although its file is gone."""
        path = candidate.path.as_posix()
        is_gone = path in self.history and not (self.folder / path).exists()
        return is_gone and path in self._table_text

    def add(self, labelled: LabelledVideo, clips: Sequence[Candidate]) -> None:
        """Record clips of one video as added. Their files must already exist."""
        recording = self._recording_of(labelled)
        for candidate in clips:
            source = self._sources.get(recording) or self._unused_name(labelled.video.name)
            self.history[candidate.path.as_posix()] = clip = ListedClip.of(
                candidate, recording, source
            )
            self._index(clip)
            self.added.append(self._row(candidate, source))

    def save(self) -> None:
        """Write the added rows to the table, and update the history."""
        if self.added:
            write = _append_rows if self._continued else _start_table
            write(self.folder / TABLE, self.added)
        if self.history:
            write_history(self.folder, self.history.values())

    def _index(self, clip: ListedClip) -> None:
        self._recordings[clip.recording].append(clip)
        self._recording_by_folder[clip.folder] = clip.recording
        if clip.source:
            self._sources[clip.recording] = clip.source

    def _recording_of(self, labelled: LabelledVideo) -> str:
        folder = labelled.folder.name
        if folder not in self._recording_by_folder:
            original = self._matcher.original_of(labelled.video.open(), self._recordings)
            self._recording_by_folder[folder] = original or folder
        return self._recording_by_folder[folder]

    def _unused_name(self, name: str) -> str:
        """`talk (2).mp4` for a second video that is called `talk.mp4`."""
        stem, dot, extension = name.rpartition(".") if "." in name else (name, "", "")
        numbered = (f"{stem} ({number}){dot}{extension}" for number in count(2))
        while fold_name(name) in self._taken_names:
            name = next(numbered)
        self._taken_names.add(fold_name(name))
        return name

    def _row(self, candidate: Candidate, source: str) -> Clip:
        """Return a clip's table row. Sentences get no word times: `avsr prepare` aligns them."""
        origin, word = candidate.frames.start / FPS, candidate.words[0]
        timed = TimedWord(word.word, word.start - origin, word.end - origin)
        return Clip(
            self.folder / candidate.path,
            candidate.text,
            source=source,
            source_start=origin,
            labelled_by=candidate.labelled.labelled_by,
            words=(timed,) if self._of_words else (),
        )


def _is_same_speech(first: ListedClip, second: ListedClip) -> bool:
    """Whether the middle of either clip's speech lies within the other's."""
    pairs = (first.speech, second.speech), (second.speech, first.speech)
    return any(start < fmean(other) < end for (start, end), other in pairs)


def _start_table(table: Path, clips: Sequence[Clip]) -> None:
    """Write a table of just these clips. An earlier table is kept under a dated name."""
    text = "\t".join(_HEADINGS) + "\n"
    if table.exists():
        _keep_copy(table)
    write_text(table, text + _new_rows(table, text, clips))


def _append_rows(table: Path, clips: Sequence[Clip]) -> None:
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
    log.warning("%s: is replaced; the earlier one is kept in %s", table, kept)


def _new_rows(table: Path, text: str, clips: Sequence[Clip]) -> str:
    """Return the lines for `clips`, in the delimiter and column order of the table `text`."""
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
