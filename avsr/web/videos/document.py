"""The subtitles that the editor shows, and the edits that have been made to them.

A result is written once. Each edit is appended to a log, so that saving takes the same short time
however long the transcript is, and a killed server can damage no earlier edit.
"""

import threading
from bisect import bisect_left
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter, model_validator

from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.json_lines import append_line, read_lines
from avsr.recognizers.base import Segment
from avsr.search.word_times import Word, spaced
from avsr.transcribe.edited import Seconds, parse_result
from avsr.transcribe.line_breaks import split_words
from avsr.transcribe.style import Style
from avsr.transcribe.transcript import Transcript, Unread
from avsr.web.videos.library import EDITS, RESULT

Text = Annotated[str, Field(max_length=10_000)]


class Cue(BaseModel):
    """One row of the editor. One with a `reason` and no text is speech that got no words."""

    speaker: Text
    start: Seconds
    end: Seconds
    text: Text = ""
    words: list[Word] = []
    streams: Text = ""
    uncertain: bool = False
    speaker_confidence: float = 1
    speaker_uncertain: bool = False
    edited_times: bool = False
    reason: Text = ""

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.end < self.start:
            raise ValueError("a cue must not end before it starts")
        return self


class Change(BaseModel):
    """Replaces `remove` cues from row `at` by `insert`, and gives `names` to speakers."""

    at: NonNegativeInt = 0
    remove: NonNegativeInt = 0
    insert: list[Cue] = []
    names: dict[Text, Text] = {}


class Edit(BaseModel):
    """One action of the user's. `number` counts from 0, and `mark` is random."""

    number: NonNegativeInt
    mark: Text
    changes: list[Change]


_EDIT = TypeAdapter(Edit)


class Document(BaseModel):
    cues: list[Cue]
    names: dict[str, str] = {}  # by the speaker's label
    edits: int = 0  # how many have been applied
    details: dict[str, Any]  # the rest of the result, such as its language and warnings

    @classmethod
    def of(cls, transcript: Transcript) -> Self:
        details: dict[str, Any] = transcript.as_dict() | {"segments": [], "unread": []}
        return cls(cues=[cue for each in transcript.speech for cue in _cues(each)], details=details)

    def apply(self, edit: Edit) -> None:
        for change in edit.changes:
            self.cues[change.at : change.at + change.remove] = change.insert
            self.names |= change.names
        self.edits += 1

    def transcript(self, name: str) -> Transcript:
        """The result with every edit, from which any format can be written."""
        rows = [
            cue.model_dump() | {"speaker": self.names.get(cue.speaker, "").strip() or cue.speaker}
            for cue in self.cues
        ]
        unread = [row for row in rows if row["reason"] and not row["text"].strip()]
        return parse_result(self.details | {"segments": rows, "unread": unread}, name)


def _cues(speech: Segment | Unread) -> list[Cue]:
    """A segment, divided as its subtitles would be."""
    if isinstance(speech, Unread):
        return [Cue(**vars(speech))]
    times = [round(1000 * word.start) for word in speech.words]
    starts = {bisect_left(times, cue.start) for cue in split_words(speech.words, "", "", Style())}
    parts = (speech.words[a:b] for a, b in pairwise(sorted({0, *starts, len(times)})))
    return [
        Cue(**vars(speech) | {"start": x[0].start, "end": x[-1].end, "text": spaced(x), "words": x})
        for x in parts
    ]


class StaleEditError(UserError):
    """The edit was made to an older state of the subtitles, as in a second window."""


class Documents:
    """Reads and edits the documents in the videos' folders."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._marks: dict[Path, list[str]] = {}  # of the edits that each log holds

    def read(self, folder: Path) -> Document:
        with self._lock:
            document = Document.model_validate_json(read_text(folder / RESULT))
            for edit in read_lines(folder / EDITS, _EDIT):
                document.apply(edit)
        return document

    def save(self, folder: Path, edit: Edit) -> None:
        """Append the edit. One that is sent again, because the answer was lost, is kept once."""
        with self._lock:
            if folder not in self._marks:
                self._marks[folder] = [each.mark for each in read_lines(folder / EDITS, _EDIT)]
            marks = self._marks[folder]
            if edit.number == len(marks):
                append_line(folder / EDITS, _EDIT, edit)
                marks.append(edit.mark)
            elif marks[edit.number : edit.number + 1] != [edit.mark]:
                raise StaleEditError("These subtitles were changed in another window.")
