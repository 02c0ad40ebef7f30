"""Finding characters in transcripts that a model could not learn to output."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping

from avsr.text.normalise import normalise

_RARE = 0.05  # a writing system is rare below this fraction of all letters and digits
_ONE_SCRIPT = {"HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "KATAKANA-HIRAGANA"}  # counted as CJK


def foreign_characters(texts: Mapping[str, str]) -> Iterator[str]:
    """Report letters or digits of a script that the texts hardly use, such as a Cyrillic a."""
    counts = Counter("".join(texts.values()))
    scripts = Counter[str]()
    for character in filter(_script, counts):
        scripts[_script(character)] += counts[character]
    rare = {x for x in counts if 0 < scripts[_script(x)] < _RARE * scripts.total()}
    yield from _first_uses(texts, rare, "is unlike the rest of the text; write it as it is said")


def symbols(written: Mapping[str, str], language: str) -> Iterator[str]:
    """Report symbols that text normalisation drops, although they may have been spoken."""
    signs = {
        x
        for x in set("".join(written.values()))
        if (unicodedata.category(x) in ("Sc", "Sm", "So", "Co", "Cn") or x in "%&@")
        and x not in "<>"  # captions use these to mark a change of speaker
        and not normalise(x, language)
    }
    if language == "en":
        signs -= set("$£€")  # spelt out with their number
    yield from _first_uses(written, signs, "is dropped; if it is said, write it in words")


def missing_from_training(texts: Mapping[str, str], training: Mapping[str, str]) -> Iterator[str]:
    """Report characters of `texts` that occur in no `training` text."""
    new = set("".join(texts.values())) - {" ", *"".join(training.values())}
    yield from _first_uses(texts, new, "is in no training text; correct it, or add clips with it")


def _script(character: str) -> str:
    if not character.isalnum() or unicodedata.category(character) == "Lm":
        return ""
    name = unicodedata.name(character, "").partition(" ")[0]
    return "CJK" if name in _ONE_SCRIPT else name


def _first_uses(texts: Mapping[str, str], characters: set[str], cause: str) -> Iterator[str]:
    """Yield a message for the first use of each character. `texts` are keyed by file and line."""
    for where, text in texts.items():
        for each in sorted(characters.intersection(text)):
            characters.remove(each)
            name = f"U+{ord(each):04X} {unicodedata.name(each, '')}".strip()
            yield f"{where}: {each!r} ({name}) {cause}"
