"""Recognising train, dev and test sets by the names of folders and tables."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import TypeVar

Key = TypeVar("Key")

# In order of priority: what may be test data is held out.
_SETS = {
    "test": r"tests?|testing|eval|evaluation|held ?out|hold ?out|unseen|devtest|teste|pruebas?"
    r"|测试集?|テスト",
    "dev": r"dev|devel|development|val|valid|validate|validation|验证集?",
    "train": r"(?:pre)?train(?:ing)?|trainval|entrenamiento|训练集?",
}
_FILLER = r"(?:data ?sets?|sets?|data|daten|splits?|clips|videos|vids|files)"
_EXACT = {name: re.compile(rf"(?:{words})(?: ?{_FILLER})?") for name, words in _SETS.items()}
_WITHIN = {name: re.compile(rf"\b{each.pattern}\b") for name, each in _EXACT.items()}
_FIRST_NAME = re.compile(r"(?:Val|Dev)(?![a-z])")


def set_named(name: str) -> str:
    """The set that `name` stands for, as `Test`, `test_set` and `val2` do; otherwise empty."""
    return next((part for part, each in _EXACT.items() if each.fullmatch(_words(name))), "")


def set_mentioned(name: str) -> str:
    """As `set_named`, but other words may stand beside the set's, as in `final test clean`."""
    return next((part for part, each in _WITHIN.items() if each.search(_words(name))), "")


def find_sets(paths: Mapping[Key, Sequence[str]]) -> dict[Key, tuple[str, list[str]]]:
    """The set that the steps of each path name, if any, and the steps that name no set.

    Leading steps that all paths share say nothing. Nor do names that would make all of the
    paths test data, such as `test subject 1` and `test subject 2`.
    """
    levels = zip(*paths.values(), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    names = {name for steps in paths.values() for name in steps[shared:]}
    sets = {name: part for name in names if (part := set_mentioned(name))}
    if all(map(_FIRST_NAME.match, sets)):  # with no other set, these are people
        sets = {}
    found = {}
    for key, steps in paths.items():
        own = {sets.get(name) for name in steps[shared:]}
        rest = [*steps[:shared], *(name for name in steps[shared:] if name not in sets)]
        found[key] = next((part for part in _SETS if part in own), ""), rest
    if all(part == "test" for part, _ in found.values()):
        return {key: ("", list(steps)) for key, steps in paths.items()}
    return found


def _words(name: str) -> str:
    """Lower-case words without digits, split at punctuation and at the capitals of `TestSet`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.sub(r"train(?:ing)? val\w*", "trainval", " ".join(re.findall(r"[^\W\d_]+", spaced)))
