"""Finding GRID's clips and word timings, in any of the folder layouts in common use."""

from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path

from avsr.corpora.grid.naming import (
    CLIP_ID,
    TICKS_PER_SECOND,
    sentence,
    speaker_named,
    utterance_id,
)
from avsr.data.directory import TimedWord, Utterance
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.folders import VIDEO_EXTENSION, size_of, walk, warn_of

_INSIDE_SPEAKER = ("video", "mpg_6000", "mpg_vcd")
_PAUSES = ("sil", "sp")


def read_grid(folder: Path) -> list[Utterance]:
    """Read the corpus. The text comes from each clip's id, and the speaker from its folder."""
    videos, alignments = _find_files(folder)
    speakers_of = Counter(clip for _, clip in videos)
    utterances = []
    for (speaker, clip), copies in sorted(videos.items()):
        # In the Zenodo download, most alignments are in the wrong speaker's folder. They are
        # therefore matched to videos by clip id alone, unless several speakers have that id.
        usable = (
            _read_alignment(Path(path), clip)
            for owner, path in sorted(alignments[clip], key=lambda found: found[0] != speaker)
            if owner == speaker or speakers_of[clip] == 1
        )
        video = copies[0] if len(copies) == 1 else min(copies, key=_preference)
        text, words = " ".join(sentence(clip)), next(filter(None, usable), ())
        utterances.append(Utterance(utterance_id(speaker, clip), speaker, text, Path(video), words))
    warn_of(
        "clips whose .align file is missing, broken or of another sentence; they get their text "
        "from their names and have no word timings",
        [each.video for each in utterances if not each.words],
    )
    warn_of(
        "clips that are there more than once; one copy of each is used",
        [copies[0] for copies in videos.values() if len(copies) > 1],
    )
    warn_of(
        "clip ids under several speakers, although GRID's are unique; look for misplaced copies",
        [clip for clip, count in speakers_of.items() if count > 1],
    )
    return utterances


def speakers_in(folder: Path) -> set[str]:
    """The speakers who have a video under `folder`."""
    return {
        speaker
        for speaker, _, _, extension in walk(folder, _enclosing_speaker(folder)[0], speaker_named)
        if speaker and VIDEO_EXTENSION.fullmatch(extension)
    }


def _find_files(
    folder: Path,
) -> tuple[dict[tuple[str, str], list[str]], dict[str, list[tuple[str | None, str]]]]:
    """Return {(speaker, clip id): video paths} and {clip id: [(speaker, .align path), ...]}."""
    videos, alignments = defaultdict(list), defaultdict(list)
    misnamed, unassigned = [], []
    enclosing, home = _enclosing_speaker(folder)
    for speaker, path, clip, extension in walk(folder, enclosing, speaker_named):
        if extension == "align":
            alignments[clip].append((speaker, path))
        elif not VIDEO_EXTENSION.fullmatch(extension):
            continue
        elif not CLIP_ID.fullmatch(clip):
            misnamed.append(path)
        elif speaker is None:
            unassigned.append(path)
        else:
            videos[speaker, clip].append(path)
    if unassigned and not videos:
        raise UserError(
            f"{unassigned[0]}: no folder names its speaker; put the clips in folders s1, s2, ..."
        )
    if not videos:
        raise UserError(
            f"{folder}: holds no GRID videos, such as s1/bbaf2n.mpg; unpack the archives there, "
            "or use --download"
        )
    warn_of("videos left out, since their names are not GRID ids such as bbaf2n", misnamed)
    warn_of("videos left out, since they are in no speaker's folder such as s1", unassigned)
    if enclosing:  # the alignments of a single speaker's folder often lie beside it
        for near in (home / "align", home.parent / "align", home.parent / "alignments"):
            for speaker, path, clip, extension in walk(near, None, speaker_named):
                if extension == "align":
                    alignments[clip].append((speaker, path))
    return videos, alignments


def _enclosing_speaker(folder: Path) -> tuple[str | None, Path]:
    """If `folder` is a speaker's (`s1`, `s1/video`), return the speaker and their top folder."""
    while folder.name.lower() in _INSIDE_SPEAKER:
        folder = folder.parent
    return speaker_named(folder.name) or speaker_named(folder.resolve().name), folder


def _preference(path: str) -> tuple[bool, bool, bool, str]:
    """Sort key for copies of a clip: prefer non-empty, then the usual 360x288, then .mpg files."""
    return not size_of(Path(path)), "mpg_6000" in path, not path.lower().endswith(".mpg"), path


def _read_alignment(path: Path, clip: str) -> tuple[TimedWord, ...]:
    """Return the timed words of an .align file, or none if they do not fit the clip's sentence."""
    try:
        rows = filter(None, map(str.split, read_text(path).lower().split("\n")))
        words = tuple(
            TimedWord(word, int(start) / TICKS_PER_SECOND, int(end) / TICKS_PER_SECOND)
            for start, end, word in rows
            if word not in _PAUSES
        )
    except (UserError, ValueError):
        return ()
    is_valid = (
        [each.word for each in words] == sentence(clip)
        and all(0 <= each.start < each.end for each in words)
        and all(first.end <= second.start for first, second in pairwise(words))
        and words[-1].end - words[0].start > 0.3  # seconds; less implies another time unit
    )
    return words if is_valid else ()
