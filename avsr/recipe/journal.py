"""The hypotheses of each batch as it is decoded, from which an interrupted stage 4 resumes."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter

from avsr.io.json_lines import append_line, read_lines
from avsr.recognizers.recognizer import Sentence

Hypotheses = dict[str, list[Sentence]]  # by utterance
Entry = dict[str, Hypotheses]  # by the stamp of a job

_ENTRY = TypeAdapter(Entry, config={"ser_json_inf_nan": "constants"})


def append_entry(journal: Path, entry: Entry) -> None:
    append_line(journal, _ENTRY, entry)


def read_entries(journals: Iterable[Path]) -> Entry:
    """Without the lines that a kill or a full disk has damaged, whose clips are decoded again."""
    results: Entry = defaultdict(dict)
    for journal in journals:
        for entry in read_lines(journal, _ENTRY):
            for stamp, found in entry.items():
                results[stamp] |= found
    return results
