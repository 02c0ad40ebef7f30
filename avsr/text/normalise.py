"""Text normalisation: written text to lower-case spoken words without punctuation."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Protocol, TypeVar

from unicode_rbnf import FormatPurpose, RbnfEngine

from avsr.text.scripts import lower_case, remove_unspaced_gaps, unify_spelling

_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc\u00b4`", "'" * 5)
_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and the Indic scripts
_IN_WORD_SIGNS = "'\u05f3\u05f4" + _JOINERS  # with Hebrew's geresh and gershayim
# Ligatures, positional forms of Arabic letters, and East Asian full-width and half-width forms.
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\uff01-\uffee]+")
# Soft hyphens, Arabic tatweel, direction marks and variation selectors must not split a word.
_INVISIBLE = re.compile(
    "[\u00ad\u0640\u061c\u200e\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
    "\U000e0100-\U000e01ef]"
)
_SYMBOLS = {"%": "percent", "&": "and", "+": "plus", "°": "degrees"}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_NUMBER = re.compile(
    r"(?P<minus>(?<!\S)[-\u2212])?(?P<currency>[$£€])?"
    r"(?P<whole>[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)"
    r"(?:\.(?P<fraction>[0-9]+)|:(?P<minutes>[0-5][0-9])(?![0-9])|(?P<ending>st|nd|rd|th|'?s)\b)?"
)
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "tn": "trillion"}
_LARGE_AMOUNT = re.compile(
    r"(?P<currency>[$£€])(?P<whole>[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})(?P<fraction>\.[0-9]+)?"
    rf"(?:(?P<short>{'|'.join(_SCALES)})|(?P<scale>[\s-]+(?:{'|'.join(_SCALES.values())})))\b"
    rf"(?P<named>\s+(?:{'|'.join(_CURRENCIES.values())})s?\b)?",
    re.IGNORECASE,
)
_MAX_DIGITS = 15  # a longer number is read one digit at a time


class HasWordTimes(Protocol):
    """Any dataclass with a word and its times. `normalise_words` keeps its other fields."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def word(self) -> str: ...
    @property
    def start(self) -> float: ...
    @property
    def end(self) -> float: ...


SomeWord = TypeVar("SomeWord", bound=HasWordTimes)


def normalise(text: str, language: str = "en") -> str:
    """Put `text` in lower case and remove its punctuation.

    Numbers and symbols are spelt out in English only; other languages keep their digits. Diacritics
    are kept, except in languages that are written both with and without them.
    """
    text = unify_spelling(lower_case(_plain_characters(text), language), language).translate(
        _APOSTROPHES
    )
    if language == "en":
        text = _NUMBER.sub(lambda number: f" {_read_number(number)} ", _currency_last(text))
        text = "".join(f" {_SYMBOLS[each]} " if each in _SYMBOLS else each for each in text)
    kept = "".join(each if _is_word_character(each) else " " for each in text)
    words = (part.strip("'") for word in kept.split() for part in word.split("''"))
    spoken = (word for word in words if word.strip(_IN_WORD_SIGNS))  # drops joiners left by emoji
    return remove_unspaced_gaps(unicodedata.normalize("NFC", " ".join(spoken)))


def normalise_words(words: Iterable[SomeWord], language: str = "en") -> list[SomeWord]:
    """Normalise timed words.

    A word that becomes several shares its time evenly among them, and a word that is only
    punctuation is dropped.
    """
    words, results = list(words), []
    lines = "\n".join(each.word.replace("\n", " ") for each in words)  # "$2 million" is two words
    texts = (_currency_last(_plain_characters(lines)) if language == "en" else lines).split("\n")
    for each, text in zip(words, texts, strict=False):
        parts = normalise(text, language).split()
        step = (each.end - each.start) / max(1, len(parts))
        times = [each.start + at * step for at in range(len(parts))] + [each.end]
        for at, part in enumerate(parts):
            results.append(replace(each, word=part, start=times[at], end=times[at + 1]))
    return results


def _plain_characters(text: str) -> str:
    text = _PRESENTATION_FORMS.sub(lambda shapes: unicodedata.normalize("NFKC", shapes[0]), text)
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _is_word_character(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" or character in _IN_WORD_SIGNS


def _currency_last(text: str) -> str:
    """Rewrite `$2m` and `$2 million` as `2 million dollars`."""

    def said(match: re.Match[str]) -> str:
        scale = match["scale"] or f" {_SCALES[match['short'].lower()]}"
        unit = match["named"] or f" {_CURRENCIES[match['currency']]}s"
        whole = int(match["whole"].replace(",", ""))  # without commas it could be read as a year
        gap = " " * text[match.start() - 1 : match.start()].isdigit()
        return f"{gap}{whole:,}{match['fraction'] or ''}{scale}{unit}"

    return _LARGE_AMOUNT.sub(said, text)


def _read_number(number: re.Match[str]) -> str:
    """The English reading of a match of `_NUMBER`."""
    whole, fraction, minutes = number["whole"], number["fraction"], number["minutes"]
    digits, ending = whole.replace(",", ""), number["ending"] or ""
    unit = _CURRENCIES.get(number["currency"], "")
    if len(digits) > _MAX_DIGITS or (digits.startswith("0") and not minutes):
        said = _digit_by_digit(digits)
    elif ending in ("st", "nd", "rd", "th"):
        said = _spelt(int(digits), FormatPurpose.ORDINAL)
    elif len(whole) == 4 and 1100 <= int(digits) < 2100 and not (unit or fraction):
        said = _spelt(int(digits), FormatPurpose.YEAR)
    else:
        said = _spelt(int(digits))
    if ending == "'s":
        said += ending
    elif ending == "s":
        said = re.sub("y$", "ie", re.sub("x$", "xe", said)) + "s"
    if minutes and int(minutes):
        said += f" {'oh ' * (int(minutes) < 10)}{_spelt(int(minutes))}"
    cents = fraction if unit and fraction and len(fraction) == 2 else None
    if fraction and not cents:
        said += f" point {_digit_by_digit(fraction)}"
    if unit:
        said += f" {unit}{'s' * (said != 'one')}"
    if cents and int(cents):
        said += f" {_spelt(int(cents))}"
    return f"minus {said}" if number["minus"] else said


def _digit_by_digit(digits: str) -> str:
    return " ".join(_spelt(int(digit)) for digit in digits)


def _spelt(value: int, purpose: FormatPurpose = FormatPurpose.CARDINAL) -> str:
    return _english().format_number(value, purpose).text


@cache
def _english() -> RbnfEngine:
    return RbnfEngine.for_language("en")
