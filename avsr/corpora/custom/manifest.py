"""Writing the manifest `clips.csv`: each clip of a user's corpus, with its text, speaker and set.

It shows what data preparation inferred from the user's files. The user can edit it and pass it as
--corpus (see `table.py`). Unedited, it reproduces the same Kaldi data directories.
"""

import csv
import io
from collections.abc import Sequence

from avsr.corpora.custom.collection import Entry
from avsr.corpora.protocols import Partition
from avsr.data.manifest import Task

MANIFEST = "clips.csv"

_ALWAYS_WRITTEN = "start", "end"  # the other columns are left out if they are empty


def format_manifest(entries: Sequence[Entry], partition: Partition, task: Task) -> str:
    """Return the CSV text that lists the train, dev and test clips, by file and start time."""
    sets = partition.directories().items()
    set_by_id = {each.id: directory.name for directory, members in sets for each in members}
    rows = [
        _cells(each, set_by_id[each.utterance.id], task)
        for each in sorted(entries, key=lambda each: (each.clip.video, each.start))
        if each.utterance.id in set_by_id
    ]
    headings = [x for x in rows[0] if x in _ALWAYS_WRITTEN or any(row[x] for row in rows)]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([headings, *([_as_text(row[x]) for x in headings] for row in rows)])
    return "\ufeff" + text.getvalue()  # the byte order mark tells a spreadsheet that this is UTF-8


def _cells(entry: Entry, split: str, task: Task) -> dict[str, str]:
    utterance, clip, segment = entry.utterance, entry.clip, entry.utterance.segment
    return {
        "path": str(utterance.video),
        "start": f"{segment.start:.3f}" if segment else "",
        "end": f"{segment.end:.3f}" if segment else "",
        "speaker": utterance.speaker,
        "split": split,
        "text": utterance.text,
        "task": task,
        "timings": " ".join(f"{max(x.start, 0):.3f}-{max(x.end, 0):.3f}" for x in utterance.words),
        "source": clip.source,
        "source_start": f"{clip.source_start:.3f}" if clip.source_start else "",
        "labelled_by": clip.labelled_by,
        "audio": str(utterance.audio or ""),
        "cropped": "yes" if utterance.cropped else "",
        "recording": segment.recording if segment else "",
        "original_id": utterance.original_id,
        # Last and never empty, so that an unquoted comma is detected as an extra column.
        "avsr_id": utterance.id,
    }


def _as_text(cell: str) -> str:
    """Put a space before `=`, `+`, `-` or `@`, so that a spreadsheet does not see a formula."""
    return f" {cell}" if cell.startswith(("=", "+", "-", "@")) else cell
