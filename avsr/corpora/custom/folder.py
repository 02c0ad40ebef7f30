"""Telling which form a user's folder has, and reading the two that consist of files alone."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from avsr.corpora.custom.clip import Clip, Fault, Faults, part_named
from avsr.corpora.custom.cues import read_cues
from avsr.corpora.custom.kaldi import is_kaldi, read_kaldi
from avsr.corpora.custom.paths import is_video, loosely
from avsr.corpora.custom.table import is_table, read_clips
from avsr.corpora.custom.written import read_written
from avsr.corpora.tree import walk
from avsr.errors import UserError

_TRANSCRIPTS = (".srt", ".vtt", ".txt")  # the first that is there counts
_LANGUAGE = re.compile(r"\.[a-z]{2,3}([-_]\w+)?$")  # as in talk.en.srt
_AS_IN_LRS = re.compile(r"Text:(.*)\n(Conf|Ref):")
_LIKE_A_SPEAKER = re.compile(r"(s|p|spk|speaker|subject|person|user|[mf])[ _-]?\d+", re.IGNORECASE)


class Form(StrEnum):
    TABLE = "a table of clips"
    KALDI = "a Kaldi data directory"
    BESIDE = "videos with a transcript beside each"
    FOLDERS = "one folder a word or phrase"


def read_folder(root: Path, faults: Faults) -> tuple[Form, list[Clip]]:
    """`root` may also be a table itself."""
    if root.is_file():
        if is_video(root) or root.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
            raise UserError(f"{root}: not a table in text; give a folder, or a CSV or TSV file")
        return Form.TABLE, read_clips(root, faults)
    if is_kaldi(root):
        return Form.KALDI, read_kaldi(root, faults)
    # Office keeps a lock file beside what is open.
    files = [Path(path) for _, path, stem, _ in walk(root) if not stem.startswith("~$")]
    sheets = [x for x in files if x.suffix.lower() in (".csv", ".tsv")]
    own = {x.with_suffix("") for x in files if is_video(x)}  # such a sheet describes one video
    sheets = [x for x in sheets if x.parent == root or x.with_suffix("") not in own]
    if tables := _nearest(filter(is_table, sheets)):
        return Form.TABLE, _read_tables(tables, faults)
    if folders := _nearest({x.parent for x in files if x.name in ("video.scp", "wav.scp")}):
        return Form.KALDI, [
            replace(clip, part=part_named(each.name.partition("_")[0]))
            for each in folders
            for clip in read_kaldi(each, faults)
        ]
    transcripts = files_beside(files)
    if not transcripts:
        raise UserError(f"{root}: holds no videos and no table of them; see docs/custom.md")
    if any(transcripts.values()):
        used = set(transcripts.values())
        for each in files:
            if each.suffix.lower() in _TRANSCRIPTS[:2] and not used & _siblings(each):
                faults[Fault.NO_VIDEO].append(f"{each}: no video takes its words; check its name")
        return Form.BESIDE, _read_beside(root, transcripts, faults)
    if unread := [x for x in sheets if x.parent == root]:
        return Form.TABLE, read_clips(unread[0], faults)  # which says what it lacks
    if books := [x for x in files if x.suffix.lower() in (".xlsx", ".xls", ".ods")]:
        raise UserError(f"{books[0]}: cannot be read; save it as CSV UTF-8, or move it away")
    return Form.FOLDERS, _read_phrases(root, list(transcripts), faults)


def files_beside(files: Iterable[Path]) -> dict[Path, Path | None]:
    """Each video among `files`, and its transcript: `a.srt`, `a.mp4.srt` or `a.en.srt`."""
    files = sorted(files)
    named: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    tagged: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for each in files:
        if each.suffix.lower() in _TRANSCRIPTS:
            named[each.parent, loosely(each.stem)].append(each)
            tagged[each.parent, _LANGUAGE.sub("", loosely(each.stem))].append(each)

    def beside(video: Path) -> Path | None:
        stem, name = ((video.parent, loosely(each)) for each in (video.stem, video.name))
        found = named[name] or named[stem] or tagged[stem]
        found = [each for each in found if each.stem == video.stem] or found
        if len({loosely(each.stem) for each in found}) > 1:
            raise UserError(f"{video}: has both {found[0].name} and {found[-1].name}; keep one")
        return min(found, key=lambda x: _TRANSCRIPTS.index(x.suffix.lower()), default=None)

    return {each: beside(each) for each in files if is_video(each)}


def _siblings(transcript: Path) -> set[Path]:
    return {transcript, *map(transcript.with_suffix, _TRANSCRIPTS)}


def _nearest(paths: Iterable[Path]) -> list[Path]:
    """Those that lie least deep."""
    paths = sorted(paths)
    least = min((len(each.parts) for each in paths), default=0)
    return [each for each in paths if len(each.parts) == least]


def _read_tables(tables: list[Path], faults: Faults) -> list[Clip]:
    """Several are read together if they are train.csv and the like, or lie in different folders."""
    plain = [each for each in tables if not part_named(each.stem)]
    if plain and len({each.parent for each in tables}) < len(tables):
        names = ", ".join(each.name for each in tables[:3])
        raise UserError(f"{tables[0].parent}: holds several tables ({names}); give one's path")
    return [
        replace(clip, part=clip.part or part_named(table.stem) or part_named(table.parent.name))
        for table in tables
        for clip in read_clips(table, faults)
    ]


def _places(root: Path, videos: list[Path]) -> dict[Path, tuple[str, list[str]]]:
    """Each video's split, and the other folders above it that not all of the videos share."""
    above = {video: video.relative_to(root).parts[:-1] for video in videos}
    # A word may itself be "train" or "test", but then not every video lies under such a name.
    divided = all(any(map(part_named, each)) for each in above.values())
    places = {}
    for video, folders in above.items():
        splits = [at for at, name in enumerate(folders) if divided and part_named(name)]
        rest = [name for at, name in enumerate(folders) if at not in splits[:1]]
        places[video] = part_named(folders[splits[0]]) if splits else "", rest
    while len({tuple(rest[:1]) for _, rest in places.values()}) == 1 and all(
        len(rest) > 1 for _, rest in places.values()
    ):
        places = {video: (part, rest[1:]) for video, (part, rest) in places.items()}
    return places


def _read_beside(root: Path, transcripts: dict[Path, Path | None], faults: Faults) -> list[Clip]:
    """A video's first sub-folder names its speaker."""
    clips = []
    places = _places(root, [video for video, path in transcripts.items() if path])
    for video, path in transcripts.items():
        if not path:
            faults[Fault.NO_TEXT].append(f"{video}: has no .txt, .srt or .vtt beside it; add one")
            continue
        part, folders = places[video]
        whole = Clip(video, "", "".join(folders[:1]), part=part, origin=str(path))
        with faults.catching():
            clips += transcribed(whole, path)
    return clips


def transcribed(whole: Clip, path: Path) -> list[Clip]:
    """`whole` with the words of the transcript at `path`, or a part of it for each cue."""
    if path.suffix.lower() == ".txt":
        text = read_written(path)
        if text.startswith("{\\rtf"):
            raise UserError(f"{path}:1: is rich text; save it as plain text")
        if headed := _AS_IN_LRS.match(text):
            text = headed[1]
        if "-->" not in text:
            return [replace(whole, text=text)]
    return [
        replace(
            whole,
            text=cue.text,
            speaker=cue.speaker or whole.speaker,
            start=cue.start,
            end=cue.end,
            origin=f"{path}:{cue.line}",
        )
        for cue in read_cues(path)
    ] or [whole]


def _read_phrases(root: Path, videos: list[Path], faults: Faults) -> list[Clip]:
    """`PHRASE/` or `SPEAKER/PHRASE/`; also `PHRASE/SPEAKER/`, with names such as s1."""
    places = _places(root, videos)
    lasts = {rest[-1] for _, rest in places.values() if rest}
    numbered = all(map(_LIKE_A_SPEAKER.fullmatch, lasts))
    clips = []
    for video, (part, folders) in places.items():
        if len(folders) > numbered:
            phrase = folders.pop(-2 if numbered else -1)
            speaker = "".join(folders[-1:] if numbered else folders[:1])
            clips.append(Clip(video, phrase, speaker, part=part, origin=str(video)))
        else:
            faults[Fault.NO_TEXT].append(f"{video}: is in no phrase's folder; move it into one")
    if len({each.text for each in clips}) < 2:
        raise UserError(
            f"{root}: its videos have no transcripts; put a .txt or .srt beside each, list them "
            "in a table, sort them into one folder a phrase, or use avsr corpus build"
        )
    return clips
