"""The hypotheses of each batch as it is decoded, from which an interrupted stage 4 resumes."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from avsr.files import writing
from avsr.recognizers.recognizer import Sentence

Hypotheses = dict[str, list[Sentence]]  # by utterance
Entry = dict[str, Hypotheses]  # by the stamp of a job

_ENTRY = TypeAdapter(Entry, config={"ser_json_inf_nan": "constants"})


def append_entry(journal: Path, entry: Entry) -> None:
    with writing(journal), journal.open("ab") as file:
        file.write(b"\n" + _ENTRY.dump_json(entry))  # the line before may have been cut short


def read_entries(journals: Iterable[Path]) -> Entry:
    """Without the lines that a kill or a full disk has damaged, whose clips are decoded again."""
    results: Entry = defaultdict(dict)
    for journal in journals:
        for line in journal.read_bytes().split(b"\n") if journal.exists() else ():
            with suppress(ValidationError):
                for stamp, found in _ENTRY.validate_json(line).items():
                    results[stamp] |= found
    return results
