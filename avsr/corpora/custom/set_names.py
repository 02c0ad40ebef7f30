"""Recognising train, dev and test sets by the names of folders and tables."""

import re
from collections import defaultdict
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
_QUALIFIER = re.compile(
    rf"\b(?:{_FILLER}|[a-z]|my|our|the|for|only|final|new|old|extra|more|other|all|full|small|big"
    r"|clean|noisy|easy|hard|seen|overlapped|official|speakers?|subjects?|people|person|recordings?"
    r"|samples?|examples?|sessions?|part|batch|list|folder|corpus|copy|de)\b"
)
_FIRST_NAME = re.compile(r"(?:Val|Dev)(?![a-z])")


def set_named(name: str) -> str:
    """Return the set that `name` stands for, as `Test`, `test_set` and `val2` do; otherwise ""."""
    return next((part for part, each in _EXACT.items() if each.fullmatch(_words(name))), "")


def set_mentioned(name: str) -> str:
    """Like `set_named`, but the name may have other words too, as `final test clean` has."""
    return next((part for part, each in _WITHIN.items() if each.search(_words(name))), "")


def find_sets(paths: Mapping[Key, Sequence[str]]) -> dict[Key, tuple[str, list[str]]]:
    """Return the set that each path's folders name, if any, and the folders that name no set.

    Leading folders that all paths share are ignored. So are names that would make every path
    test data, such as `test subject 1` and `test subject 2`.
    """
    levels = zip(*paths.values(), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    clear, possible = _set_folders({name for steps in paths.values() for name in steps[shared:]})
    found = {}
    for key, steps in paths.items():
        # In `train/Dev Patel` and `blood_test/train`, only the clear name is a set.
        sets = clear if any(name in clear for name in steps[shared:]) else possible
        own = {sets.get(name) for name in steps[shared:]}
        rest = [*steps[:shared], *(name for name in steps[shared:] if name not in sets)]
        found[key] = next((part for part in _SETS if part in own), ""), rest
    if all(part == "test" for part, _ in found.values()):
        return {key: ("", list(steps)) for key, steps in paths.items()}
    return found


def _set_folders(names: set[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the sets of the names that clearly are sets, and of those that count as sets too.

    A name with unknown words, such as `blood test` or `Dev Patel`, counts only if the corpus has
    a clear set, a name that differs in the set alone (`GRID train` and `GRID test`, or `Ann` and
    `Ann test`), or if it is a held-out set that is written like an identifier (`grid_test`).
    """
    mentioned = {name: part for name in names if (part := set_mentioned(name))}
    topics = {name: _topic(name) for name in names}
    people = set(filter(_FIRST_NAME.match, mentioned))
    clear = {x: part for x, part in mentioned.items() if not topics[x] and x not in people}
    if clear:
        return clear, mentioned
    parts_by_topic = defaultdict(set)
    for name in names:
        parts_by_topic[topics[name]].add(mentioned.get(name, ""))

    def counts(name: str) -> bool:
        if topics[name] and len(parts_by_topic[topics[name]]) > 1:
            return True
        return " " not in name and mentioned[name] != "train" and name not in people

    return {}, mentioned if any(map(counts, mentioned)) else {}


def _topic(name: str) -> str:
    """The words of `name` that neither name a set nor commonly stand beside a set's name."""
    words = _words(name)
    for pattern in (*_WITHIN.values(), _QUALIFIER):
        words = pattern.sub("", words)
    return " ".join(words.split())


def _words(name: str) -> str:
    """Lower-case words without digits, split at punctuation and at the capitals of `TestSet`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.sub(r"train(?:ing)? val\w*", "trainval", " ".join(re.findall(r"[^\W\d_]+", spaced)))
