"""Detecting the format of a user's corpus (see `Form`), and reading its clips.

A set, or a clip's `split`, is train, dev or test. A cue is one timed subtitle. A clip's `doubt`
says why its text may not be what was said; such clips are left out later.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from avsr.console import log
from avsr.corpora.custom.clip import Clip, Fault, Faults
from avsr.corpora.custom.cues import TIMING_LINE, read_cues
from avsr.corpora.custom.folder_names import (
    find_sets,
    labels_of_phrases,
    labels_of_transcribed,
    set_mentioned,
    set_named,
    with_sets_of_folders,
)
from avsr.corpora.custom.kaldi import is_kaldi, read_kaldi
from avsr.corpora.custom.paths import SUBTITLES, candidates, files_beside, fold_name, is_video
from avsr.corpora.custom.plain_text import read_plain_text
from avsr.corpora.custom.table import WORKBOOKS, is_table, read_clips
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.folders import walk, warn_of
from avsr.text.normalise import normalise

__all__ = ["SUBTITLES", "Form", "doubt_lone_labels", "files_beside", "read_folder", "transcribed"]

_TEXT_TABLES = (".csv", ".tsv")
_UNREAD_TABLES = (".xls", ".ods", ".numbers")
_NAMES_SHOWN = 5


class Form(StrEnum):
    """The formats that a corpus may have."""

    TABLE = "a table of clips"
    KALDI = "a Kaldi data directory"
    TRANSCRIPTS = "videos with a transcript beside each"
    FOLDERS = "one folder a word or phrase"


def read_folder(root: Path, faults: Faults, language: str = "") -> tuple[Form, list[Clip]]:
    """Return the format and the clips of the folder or table `root`.

    Problems are added to `faults`. `language` chooses among a video's transcripts.
    """
    form, clips = _read(root, faults, language)
    if form in (Form.TABLE, Form.KALDI):
        clips = with_sets_of_folders(clips)
    if sizes := Counter(each.split for each in clips if each.split):
        listed = ", ".join(f"{count} in {split}" for split, count in sorted(sizes.items()))
        log.info("%s: names its own sets, which are kept (clips: %s)", root, listed)
    if speakers := sorted({each.speaker for each in clips if each.speaker_from_folder}):
        log.info(
            "%s: its folders are taken for speakers (%s); if they are not different people, "
            "list the clips in a table with a speaker column",
            *(root, ", ".join(speakers[:_NAMES_SHOWN]) + ", ..." * (len(speakers) > _NAMES_SHOWN)),
        )
    return form, clips


def transcribed(whole: Clip, path: Path) -> list[Clip]:
    """Read the transcript at `path` for the video `whole`, giving one clip or a clip per cue."""
    text = read_text(path)
    if path.suffix.lower() == ".txt" and not _has_cues(text):
        clips = read_plain_text(whole, path, text)
    else:
        clips = [
            replace(
                whole,
                text=cue.text,
                speaker=cue.speaker or whole.speaker,
                start=cue.start,
                end=cue.end,
                doubt=cue.doubt or ("several people speak in it" if cue.several_speakers else ""),
                origin=f"{path}:{cue.line}",
            )
            for cue in read_cues(path)
        ]
    clips = [
        x if x.speaker == whole.speaker else replace(x, speaker_from_folder=False) for x in clips
    ]
    if len(clips) == 1 and clips[0].speaker != whole.speaker:
        label = f"{clips[0].speaker}:"
        opens_line = any(line.lstrip().startswith(label) for line in text.split("\n"))
        return [replace(clips[0], lone_label=opens_line and text.count(label) == 1)]
    return clips or [whole]


def doubt_lone_labels(clips: list[Clip]) -> list[Clip]:
    """Mark the clips whose opening `Name:` may be spoken, as in "Paris: the capital of France".

    The whole corpus is used to decide. The prefix is a speaker's name if most transcripts name
    their speaker, if it starts several different texts, or if it is in the video's path.
    """
    videos = {each.video for each in clips}
    named = {each.video for each in clips if each.speaker and not each.speaker_from_folder}
    if len(named) > max(1, len(videos) / 2):
        return clips
    texts = defaultdict(set)
    for each in (x for x in clips if x.video in named):
        texts[each.speaker].add(normalise(each.text))

    def is_in_doubt(clip: Clip) -> bool:
        if not clip.lone_label or len(texts[clip.speaker]) > 1:
            return False
        place = fold_name(f"{clip.video.parent.name} {clip.video.stem}").replace("_", " ")
        return not re.search(rf"\b{re.escape(fold_name(clip.speaker))}(?![^\W\d])", place)

    reason = "may be a speaker's name or spoken words"
    return [replace(x, doubt=f"'{x.speaker}:' {reason}") if is_in_doubt(x) else x for x in clips]


def _has_cues(text: str) -> bool:
    """Whether a `.txt` file is laid out as subtitles, with each cue's times on their own line."""
    timings = (TIMING_LINE.fullmatch(line.strip()) for line in text.split("\n") if "-->" in line)
    return any(x and (x[0].endswith(x["end"]) or "WEBVTT" in text[:20]) for x in timings)


def _read(root: Path, faults: Faults, language: str) -> tuple[Form, list[Clip]]:
    if root.is_file():
        if is_video(root) or root.suffix.lower() in _UNREAD_TABLES:
            raise UserError(f"{root}: not a table; give a folder, or a CSV, TSV or .xlsx file")
        return Form.TABLE, read_clips(root, faults)
    if is_kaldi(root):
        return Form.KALDI, read_kaldi(root, faults)
    # Names that start with ~$ are Microsoft Office's lock files.
    files = [Path(path) for _, path, stem, _ in walk(root) if not stem.startswith("~$")]
    sheets = [x for x in files if x.suffix.lower() in (*_TEXT_TABLES, *WORKBOOKS)]
    own = {x.with_suffix("") for x in files if is_video(x)}  # such a sheet describes one video
    sheets = [x for x in sheets if x.parent == root or x.with_suffix("") not in own]
    if tables := _tables_to_read(root, list(filter(is_table, sheets))):
        return Form.TABLE, _read_sets(root, tables, lambda x: read_clips(x, faults, root))
    if folders := {x.parent for x in files if x.name in ("video.scp", "wav.scp")}:
        chosen = _nearest_or_held_out(root, folders)
        return Form.KALDI, _read_sets(root, chosen, lambda x: read_kaldi(x, faults))
    transcripts = files_beside(files, language)
    if not transcripts:
        raise UserError(f"{root}: holds no videos and no table of them; see docs/custom.md")
    if any(transcripts.values()):
        paired = {path for found in candidates(files).values() for path in found}
        for each in files:
            if each.suffix.lower() in SUBTITLES and each not in paired:
                faults[Fault.NO_VIDEO].append(f"{each}: no video takes its words; check its name")
        return Form.TRANSCRIPTS, _read_transcripts(root, transcripts, faults)
    if unread := [x for x in sheets if x.parent == root]:
        return Form.TABLE, read_clips(unread[0], faults)  # reports what the table lacks
    if books := [x for x in files if x.suffix.lower() in _UNREAD_TABLES]:
        raise UserError(f"{books[0]}: cannot be read; save it as .xlsx or CSV, or move it away")
    return Form.FOLDERS, _read_phrases(root, list(transcripts), faults)


def _relative_parts(root: Path, path: Path) -> tuple[str, ...]:
    """The components of `path` relative to `root`, without a file's extension."""
    return (path if path.is_dir() else path.with_suffix("")).relative_to(root).parts


def _nearest_or_held_out(root: Path, paths: Iterable[Path]) -> list[Path]:
    """Return the paths that are nearest to `root`, and deeper ones that name a dev or test set."""
    sets = find_sets({path: _relative_parts(root, path) for path in sorted(paths)})
    least = min((len(path.parts) for path in sets), default=0)
    return [
        x for x, (split, _) in sets.items() if len(x.parts) == least or split in ("dev", "test")
    ]


def _tables_to_read(root: Path, tables: list[Path]) -> list[Path]:
    """Choose the tables named after a set, and one more in a folder with no training table."""
    tables = _nearest_or_held_out(root, tables)
    chosen = []
    for folder in sorted({each.parent for each in tables}):
        own = [each for each in tables if each.parent == folder]
        # A workbook beside a CSV is taken for the file that the CSV was saved from.
        exported = {set_mentioned(x.stem) for x in own if x.suffix.lower() in _TEXT_TABLES}
        own = [
            x
            for x in own
            if x.suffix.lower() in _TEXT_TABLES or set_mentioned(x.stem) not in exported
        ]
        named = [each for each in own if set_mentioned(each.stem)]
        if any(set_mentioned(each.stem) == "train" for each in named):
            own = named
        elif len(others := [each.name for each in own if each not in named]) > 1:
            names = ", ".join(others[:_NAMES_SHOWN])
            raise UserError(f"{folder}: holds several tables ({names}); give one's path")
        chosen += own
    warn_of("tables are not read", sorted(set(tables) - set(chosen)))
    return chosen


def _read_sets(root: Path, paths: list[Path], read: Callable[[Path], list[Clip]]) -> list[Clip]:
    """The clips of tables or Kaldi directories, each in the set that its path names."""
    sets = find_sets({path: _relative_parts(root, path) for path in paths})
    return [replace(x, split=x.split or sets[path][0]) for path in paths for x in read(path)]


def _read_transcripts(
    root: Path, transcripts: dict[Path, Path | None], faults: Faults
) -> list[Clip]:
    clips = []
    labels = labels_of_transcribed(root, [video for video, path in transcripts.items() if path])
    for video, path in transcripts.items():
        if not path:
            faults[Fault.NO_TEXT].append(f"{video}: has no .txt, .srt or .vtt beside it; add one")
            continue
        split, speaker, _ = labels[video]
        whole = Clip(
            video, "", speaker, split=split, speaker_from_folder=bool(speaker), origin=str(path)
        )
        with faults.catching():
            clips += transcribed(whole, path)
    return doubt_lone_labels(clips)


def _read_phrases(root: Path, videos: list[Path], faults: Faults) -> list[Clip]:
    clips = []
    for video, (split, speaker, phrase) in labels_of_phrases(root, videos).items():
        if phrase:
            clip = Clip(video, phrase, speaker, split=split, task="words", origin=str(video))
            clips.append(replace(clip, speaker_from_folder=bool(speaker)))
        else:
            faults[Fault.NO_TEXT].append(f"{video}: is in no phrase's folder; move it into one")
    phrases = {each.text for each in clips}
    sets = set(filter(set_named, phrases))
    if len(phrases) < 2 or len(sets) > len(phrases - sets):  # train/ and test/ are not words
        raise UserError(
            f"{root}: its videos have no transcripts; put a .txt or .srt beside each, list them "
            "in a table, sort them into one folder a phrase, or use avsr corpus build"
        )
    return clips
