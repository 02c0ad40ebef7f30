"""Inferring each video's set (train, dev or test), speaker and text from its folders' names.

Both "set" and `split` mean train, dev or test. Names of tables and worksheets are read likewise.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeVar

from avsr.corpora.custom.clip import Clip
from avsr.text.normalise import normalise

Key = TypeVar("Key")

# In order of priority: a path that names both test and train counts as test data.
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

# A name such as `s12` or `speaker_3`, which clearly denotes a speaker.
NUMBERED_SPEAKER = re.compile(r"(s|p|spk|speaker|subject|person|user|[mf])[ _-]?\d+", re.I)

Folders = dict[Path, list[str]]  # the names of the folders between the corpus and each video


def set_named(name: str) -> str:
    """Return the set that `name` stands for, as `Test`, `test_set` and `val2` do; otherwise ""."""
    return next((split for split, each in _EXACT.items() if each.fullmatch(_words(name))), "")


def set_mentioned(name: str) -> str:
    """Like `set_named`, but the name may have other words too, as `final test clean` has."""
    return next((split for split, each in _WITHIN.items() if each.search(_words(name))), "")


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
        found[key] = next((split for split in _SETS if split in own), ""), rest
    if all(split == "test" for split, _ in found.values()):
        return {key: ("", list(steps)) for key, steps in paths.items()}
    return found


def _set_folders(names: set[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return two maps from folder name to set: of the clear names, and of all accepted names.

    A clear name (`final test`) has no unknown word. Others (`blood test`, `Dev Patel`) are accepted
    only if the corpus has a clear name, two names that differ only in the set (`GRID train` and
    `GRID test`, or `Ann` and `Ann test`), or a dev or test name without spaces (`grid_test`).
    """
    mentioned = {name: split for name in names if (split := set_mentioned(name))}
    topics = {name: _topic(name) for name in names}
    people = set(filter(_FIRST_NAME.match, mentioned))
    clear = {x: split for x, split in mentioned.items() if not topics[x] and x not in people}
    if clear:
        return clear, mentioned
    splits_by_topic = defaultdict(set)
    for name in names:
        splits_by_topic[topics[name]].add(mentioned.get(name, ""))

    def counts(name: str) -> bool:
        if topics[name] and len(splits_by_topic[topics[name]]) > 1:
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


class FolderLabels(NamedTuple):
    """What a video's folders say about it. Unknown values are empty."""

    split: str  # train, dev, test or empty
    speaker: str
    phrase: str = ""


def labels_of_transcribed(root: Path, videos: Iterable[Path]) -> dict[Path, FolderLabels]:
    """Infer the set and speaker of videos that have transcripts.

    The speaker is the first folder that names no set and that not all videos share.
    """
    folders = _folders(root, videos)
    sets = find_sets(folders)
    # A folder beside train/, such as extra/, is more data and not a person.
    beside_train = {
        tuple(names[:at])
        for names in folders.values()
        for at, name in enumerate(names)
        if set_named(name) == "train"
    }
    rests = {}
    for video, names in folders.items():
        extras = {name for at, name in enumerate(names) if tuple(names[:at]) in beside_train}
        rests[video] = [name for name in sets[video][1] if name not in extras]
    rests = _without_shared(rests)
    return {video: FolderLabels(sets[video][0], "".join(rests[video][:1])) for video in folders}


def labels_of_phrases(root: Path, videos: Iterable[Path]) -> dict[Path, FolderLabels]:
    """Infer the set, speaker and text of videos in `PHRASE/`, `SPEAKER/PHRASE/` or `PHRASE/s1/`.

    Set folders may be at any level. A phrase may itself be "train" or "test", so the phrase's
    folder is found before the sets.
    """
    folders = _without_shared(_folders(root, videos))
    splits = _take_last_sets(folders)
    speakers = {}
    if all(NUMBERED_SPEAKER.fullmatch(names[-1]) for names in folders.values() if names):
        speakers = {video: names.pop() for video, names in folders.items() if names}
        splits = splits or _take_last_sets(folders)
    parents = {tuple(names[:at]) for names in folders.values() for at in range(len(names))}
    # A video directly inside test/, beside the phrases' folders, does not get the text "test".
    phrases = {
        video: names.pop()
        for video, names in folders.items()
        if names and not (tuple(names) in parents and set_mentioned(names[-1]))
    }
    sets = find_sets(folders)
    rests = _without_shared({video: [*rest, ""] for video, (_, rest) in sets.items()})
    return {
        video: FolderLabels(
            splits.get(video) or sets[video][0],
            speakers.get(video) or rests[video][0],
            phrases.get(video, ""),
        )
        for video in folders
    }


def with_sets_of_folders(clips: list[Clip]) -> list[Clip]:
    """Fill in each empty `Clip.split` from the folders of the video and its source recording."""

    def steps(clip: Clip) -> list[str]:
        folder, source = clip.video.parent, Path(clip.source)
        # A folder that is named after the clip's text or source recording does not name a set.
        is_namesake = set_mentioned(folder.name) and (
            normalise(folder.name) == normalise(clip.text)
            or (set_mentioned(source.name) and not set_named(folder.name))
        )
        return [*(folder.parent if is_namesake else folder).parts, *source.parent.parts]

    sets = find_sets(dict(enumerate(map(steps, clips))))
    return [x if x.split else replace(x, split=sets[at][0]) for at, x in enumerate(clips)]


def _folders(root: Path, videos: Iterable[Path]) -> Folders:
    return {video: list(video.relative_to(root).parts[:-1]) for video in videos}


def _without_shared(folders: Folders) -> Folders:
    """Drop leading folders such as `videos/`, but keep each video's innermost folder."""
    while len({names[0] for names in folders.values() if names}) == 1 and all(
        len(names) != 1 for names in folders.values()
    ):
        folders = {video: names[1:] for video, names in folders.items()}
    return folders


def _take_last_sets(folders: Folders) -> dict[Path, str]:
    """Remove the last folders where they are sets, as in `yes/test/`, and return those sets."""
    nested = [names for names in folders.values() if len(names) > 1]
    if all(set_named(names[0]) for names in nested):
        return {}
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for names in nested:
        children[tuple(names[:-1])].add(names[-1])
    siblings = {name for own in children.values() if any(map(set_named, own)) for name in own}
    sets = set(filter(set_named, siblings))
    if len(sets) <= len(siblings - sets):  # a vocabulary in which "test" is one word of several
        return {}
    splits = {}
    for video, names in folders.items():
        if len(names) > 1 and names[-1] in siblings:
            splits[video] = set_named(names.pop())
    return splits
