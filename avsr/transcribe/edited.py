"""Reads the JSON of a result, in which text, speakers and times may have been edited by hand."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from avsr.errors import UserError
from avsr.files import read_text
from avsr.recognizers.base import Segment
from avsr.search.word_times import Word, spaced
from avsr.transcribe.labels import is_named, on_one_line
from avsr.transcribe.retiming import TOLERANCE, retimed_words
from avsr.transcribe.transcript import UNINTELLIGIBLE, Transcript, Unread

_LATEST = 100 * 3600  # seconds; SubRip has two digits for the hours
_ITEM_NAMES = {"segments": "segment", "words": "word", "unread": "unread speech"}

Seconds = Annotated[float, Field(ge=0, lt=_LATEST)]
Line = Annotated[str, AfterValidator(on_one_line)]


class _Entry(BaseModel):
    """An object of the JSON. Keys that it does not know are ignored, as is their case."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _plain_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValueError("should be an object in braces, as avsr transcribe writes it")
        return {key.strip().lower(): value for key, value in data.items() if value is not None}


class _Span(_Entry):
    start: Seconds
    end: Seconds

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.end < self.start:
            raise ValueError(f"ends at {self.end:g} s, before its start at {self.start:g} s")
        return self


class _Word(_Span):
    word: Line
    confidence: float = 1


class _Unread(_Span):
    speaker: Line = ""
    reason: str = UNINTELLIGIBLE


class _Segment(_Span):
    text: Line
    speaker: Line = ""
    words: list[_Word] = []
    streams: str = ""
    uncertain: bool = False
    speaker_confidence: float = 1
    speaker_uncertain: bool = False
    edited_times: bool = False


class _Result(_Entry):
    segments: list[_Segment]
    unread: list[_Unread] = []
    language: str | None = None
    warnings: list[str] = []
    duration: Seconds = 0
    several_people: bool = False


def read_result(path: Path) -> Transcript:
    """Read a JSON file that `avsr transcribe` wrote. See `parse_result`."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(values := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise UserError(f"{path}: has '{key}' twice ({values[key]!r:.60}); keep one")
        return values

    try:
        data = json.loads(read_text(path), object_pairs_hook=without_repeats, strict=False)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}:{error.lineno}:{error.colno}: is not valid JSON ({error.msg}); give the "
            "result of avsr transcribe --format json, and check its commas and its quotes"
        ) from None
    except (RecursionError, ValueError):
        raise UserError(f"{path}: is not a result of avsr transcribe --format json") from None
    return parse_result(data, path)


def parse_result(data: object, source: str | Path) -> Transcript:
    """Check the content of a result's JSON, and make each segment's words agree with the edits.

    Segments are put in order of time, and those without text are dropped. `source` is the name of
    the file, for messages and for RTTM.
    """
    try:
        parsed = _Result.model_validate(data)
    except ValidationError as error:
        raise UserError(f"{source}: {_describe(error)}") from None
    segments = sorted((_segment(x) for x in parsed.segments if x.text), key=lambda x: x.start)
    unread = [Unread(x.speaker, x.start, x.end, x.reason) for x in parsed.unread]
    # A segment in the place of speech that had no words is the user's own transcript of it.
    typed = [each for each in segments if each.edited_times]
    unread = [
        x for x in unread if not any(y.start <= (x.start + x.end) / 2 <= y.end for y in typed)
    ]
    duration = parsed.duration and max([parsed.duration, *(each.end for each in typed)])
    speech: list[Segment | Unread] = [*segments, *unread]
    transcript = Transcript(
        sorted(speech, key=lambda each: each.start),
        duration,
        name=Path(source).stem,
        language=parsed.language,
        has_several_people=parsed.several_people,
    )
    transcript.warnings = parsed.warnings
    return transcript


def _segment(entry: _Segment) -> Segment:
    """The segment with words that spell its text. What the user has corrected is not doubtful."""
    old = [Word(each.word, each.start, each.end, each.confidence) for each in entry.words]
    own_start = entry.edited_times or not old or abs(entry.start - old[0].start) > TOLERANCE
    own_end = entry.edited_times or not old or abs(entry.end - old[-1].end) > TOLERANCE
    rewritten = bool(old) and entry.text != spaced(old)
    words = old
    if rewritten or own_start or own_end:
        words = retimed_words(entry.text, old, entry.start, entry.end)
    return Segment(
        speaker=entry.speaker,
        start=entry.start if own_start else words[0].start,
        end=entry.end if own_end else words[-1].end,
        text=entry.text,
        words=words,
        streams=entry.streams,
        uncertain=entry.uncertain and not rewritten,
        speaker_confidence=entry.speaker_confidence,
        speaker_uncertain=entry.speaker_uncertain and not is_named(entry.speaker),
        edited_times=own_start or own_end,
    )


def _describe(failure: ValidationError) -> str:
    """The first fault, as in "segment 3: 'end' is missing; add it". Items count from 1."""
    error = failure.errors()[0]
    places: list[str] = []
    key = ""
    for part in error["loc"]:
        if isinstance(part, int):
            places.append(f"{_ITEM_NAMES.get(key, key)} {part + 1}: ")
        key = "" if isinstance(part, int) else part
    if error["type"] == "missing":
        fault = f"'{key}' is missing; add it"
    elif error["type"] == "value_error":
        fault = f"{error['msg'].removeprefix('Value error, ')}; correct it"
    else:
        unit = ", in seconds such as 62.5" if key in ("start", "end") else ""
        fault = f"'{key}' is {error['input']!r:.40}; {error['msg'].lower()}{unit}"
    return "".join(places) + fault
