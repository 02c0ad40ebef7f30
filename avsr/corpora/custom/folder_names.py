"""Inferring a video's set, speaker and (if it has no transcript) text from its folders' names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.set_names import find_sets, set_mentioned, set_named
from avsr.text.normalise import normalise

_NUMBERED_SPEAKER = re.compile(r"(s|p|spk|speaker|subject|person|user|[mf])[ _-]?\d+", re.I)

Folders = dict[Path, list[str]]  # the names of the folders between the corpus and each video


class Place(NamedTuple):
    """What a video's folders say about it. Unknown values are empty."""

    part: str  # train, dev, test or empty
    speaker: str
    phrase: str = ""


def transcribed_places(root: Path, videos: Iterable[Path]) -> dict[Path, Place]:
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
        strays = {name for at, name in enumerate(names) if tuple(names[:at]) in beside_train}
        rests[video] = [name for name in sets[video][1] if name not in strays]
    rests = _without_shared(rests)
    return {video: Place(sets[video][0], "".join(rests[video][:1])) for video in folders}


def phrase_places(root: Path, videos: Iterable[Path]) -> dict[Path, Place]:
    """Infer the set, speaker and text of videos in `PHRASE/`, `SPEAKER/PHRASE/` or `PHRASE/s1/`.

    Set folders may be at any level. A phrase may itself be "train" or "test", so the phrase's
    folder is found before the sets.
    """
    folders = _without_shared(_folders(root, videos))
    parts = _take_last_sets(folders)
    speakers = {}
    if all(_NUMBERED_SPEAKER.fullmatch(names[-1]) for names in folders.values() if names):
        speakers = {video: names.pop() for video, names in folders.items() if names}
        parts = parts or _take_last_sets(folders)
    parents = {tuple(names[:at]) for names in folders.values() for at in range(len(names))}
    # A video that lies loose in test/, beside the phrases' folders, is not the phrase "test".
    phrases = {
        video: names.pop()
        for video, names in folders.items()
        if names and not (tuple(names) in parents and set_mentioned(names[-1]))
    }
    sets = find_sets(folders)
    rests = _without_shared({video: [*rest, ""] for video, (_, rest) in sets.items()})
    return {
        video: Place(
            parts.get(video) or sets[video][0],
            speakers.get(video) or rests[video][0],
            phrases.get(video, ""),
        )
        for video in folders
    }


def with_sets_of_folders(clips: list[Clip]) -> list[Clip]:
    """Give each listed clip that has no set the one that its video's folders name."""

    def steps(clip: Clip) -> list[str]:
        folder, source = clip.video.parent, Path(clip.source)
        # A folder of clips may be named after their word, or after the video they were cut from.
        is_namesake = set_mentioned(folder.name) and (
            normalise(folder.name) == normalise(clip.text)
            or (set_mentioned(source.name) and not set_named(folder.name))
        )
        return [*(folder.parent if is_namesake else folder).parts, *source.parent.parts]

    sets = find_sets(dict(enumerate(map(steps, clips))))
    return [x if x.part else replace(x, part=sets[at][0]) for at, x in enumerate(clips)]


def _folders(root: Path, videos: Iterable[Path]) -> Folders:
    return {video: list(video.relative_to(root).parts[:-1]) for video in videos}


def _without_shared(folders: Folders) -> Folders:
    """Drop leading folders such as `videos/`, but keep each video's last."""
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
    parts = {}
    for video, names in folders.items():
        if len(names) > 1 and names[-1] in siblings:
            parts[video] = set_named(names.pop())
    return parts
