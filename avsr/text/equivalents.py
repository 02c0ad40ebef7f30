"""Normalisation for scoring: texts that differ only in how they are written become equal.

`normalise` spells a number out in one way, but a speaker may have said it in another: 105 is also
"a hundred and five". This maps the usual variants to one form, in references and hypotheses alike.
"""

import re
from collections.abc import Callable
from functools import cache

from unicode_rbnf import RbnfEngine

from avsr.text.normalise import normalise

_NON_SPEECH = re.compile(r"\[[^\[\]]*\]|</?\w+>|\{\w+\}")  # [Music], <unk>, {NS}
_WHOLE_NUMBER = re.compile(
    r"(?<!\d)(?:\d{1,3}(?:[.,\u00a0\u202f]\d{3}){1,3}|\d{1,12})(?!\d)", re.ASCII
)

_SPELLINGS = {
    "mr": "mister",
    "mrs": "missus",
    "dr": "doctor",
    "prof": "professor",
    "jr": "junior",
    "vs": "versus",
    "etc": "et cetera",
    "etcetera": "et cetera",
    "ok": "okay",
    "o k": "okay",
    "alright": "all right",
    "per cent": "percent",
    "a m": "am",
    "p m": "pm",
    "u s a": "usa",
    "u s": "us",
    "u k": "uk",
}
_UNITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
_UNIT = f"(?:{'|'.join(_UNITS)})"
_TEEN = "(?:ten|eleven|twelve|(?:thir|four|fif|six|seven|eigh|nine)teen)"
_TENS = "(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
_TWO_DIGITS = f"(?:{_TEEN}|{_TENS}(?: {_UNIT})?)"
_SMALL = f"(?:{_TWO_DIGITS}|{_UNIT})"
_ORDINAL = (
    "(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf)th|[a-z]+(?:teen|tie)th)"
)
_SCALE = "(?:hundred|thousand|million|billion|trillion)"

# Applied in this order. Four-digit numbers end up read like years, as in "nineteen eighty four".
_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (f"({'|'.join(_SPELLINGS)})", lambda found: _SPELLINGS[found[1]]),
    (f"a ({_SCALE}(?:th)?)", r"one \1"),
    (f"({_SCALE}) and(?= (?:{_SMALL}|{_ORDINAL})\\b)", r"\1"),
    (f"({_UNIT}) thousand ({_UNIT}) hundred", lambda found: _hundreds(found[1], found[2])),
    (f"({_TWO_DIGITS}) hundred ({_TWO_DIGITS})", r"\1 \2"),
    (f"({_TWO_DIGITS}) hundred ({_UNIT})", r"\1 oh \2"),
    (f"two thousand ({_TWO_DIGITS})", r"twenty \1"),
    (f"twenty oh ({_UNIT})", r"two thousand \1"),
    (f"({_TENS[:-1]})y's", r"\1ies"),
    (f"(?:zero|nought|oh) point ({_UNIT}|zero|oh)", r"point \1"),
    (f"point oh ({_UNIT})", r"point zero \1"),
    (f"({_SMALL}|{_SCALE}) (dollar|pound|euro)", r"\1 \2s"),  # "a five dollar bill"
    (f"(dollars|pounds|euros) (?:and )?({_SMALL}) (?:cents?|pence)", r"\1 \2"),
    (f"zero (?:dollars|euros) ({_SMALL})", r"\1 cents"),
]
_READINGS = [(re.compile(rf"(?<!\S){rule}(?!\S)"), replacement) for rule, replacement in _RULES]


def normalise_for_scoring(text: str, language: str = "en") -> str:
    """Apply `normalise`, drop non-speech tags, and spell out each number in one canonical way."""
    text = _NON_SPEECH.sub(" ", text)
    if language != "en":
        return normalise(_spell_whole_numbers(text, language), language)
    text = normalise(text, language)
    for pattern, replacement in _READINGS:
        text = pattern.sub(replacement, text)
    return text


def _hundreds(thousands: str, hundreds: str) -> str:
    """For example, "twenty five hundred" from "two" and "five"."""
    return f"{normalise(f'{_UNITS.index(thousands) + 1}{_UNITS.index(hundreds) + 1}')} hundred"


def _spell_whole_numbers(text: str, language: str) -> str:
    if not (speller := _speller(language)):
        return text
    return _WHOLE_NUMBER.sub(
        lambda found: f" {speller.format_number(int(re.sub(r'[^0-9]', '', found[0]))).text} ", text
    )


@cache
def _speller(language: str) -> RbnfEngine | None:
    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(language) if known else None
