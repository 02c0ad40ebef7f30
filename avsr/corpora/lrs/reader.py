"""Reading LRS2 and LRS3 as distributed: `<part>/<talk>/<number>.{mp4,txt}`, and LRS2's file lists.

A part is a top folder (pretrain, main, trainval or test). A talk is the source recording, and is
used as the speaker id. A set, or subset, is pretrain, train, val or test.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.lrs.timings import LONGEST_FRAMES, PackedWords, Piece, cut_at_pauses
from avsr.corpora.lrs.transcripts import Transcript, parse_transcript
from avsr.data.directory import Segment, Utterance
from avsr.data.manifest import recording_id_of, segment_id
from avsr.errors import UserError
from avsr.files import read_text
from avsr.io.folders import entries, is_folder, warn_of

PRETRAIN = "pretrain"

_MAX_UNTIMED_WORDS = 40  # about 16 seconds of speech
_LRS2_LISTS = {"test": "main", "val": "main", "train": "main", PRETRAIN: PRETRAIN}

ClipLocation = tuple[str, Path, str]  # its set, its talk's folder, and its number


def clip_id(talk: str, subset: str, number: str) -> str:
    """Return an utterance id. `subset` is pretrain, train, val or test."""
    return f"{talk}_{subset}_{number}"


def subset_of(utterance: Utterance) -> str:
    """Return the official set that the utterance's id names."""
    return utterance.id[len(utterance.speaker) :].split("_")[1]


def clips_in(utterances: list[Utterance]) -> int:
    """Return the number of original clips that these utterances are cut from."""
    return len({recording_id_of(each.id) for each in utterances})


def lrs3_clips(folder: Path) -> Iterator[ClipLocation]:
    """Yield LRS3's clips. Their folders give their sets."""
    parts = _find_parts(folder, ("test", "trainval", PRETRAIN))
    for part, place in parts.items():
        yield from (("train" if part == "trainval" else part, *each) for each in _videos(place))


def lrs2_clips(folder: Path) -> Iterator[ClipLocation]:
    """Yield LRS2's clips. Files such as `test.txt` give their sets."""
    parts = _find_parts(folder, ("main", PRETRAIN))
    root = next(iter(parts.values())).parent
    lists = {
        entry.name.lower().removeprefix("filelist_").removesuffix(".txt"): Path(entry)
        for place in (root.parent, root)
        for entry in entries(place)
        if not is_folder(entry)
    }
    if "test" not in lists:
        raise UserError(
            f"{root}: has no test.txt in it or beside it; put LRS2's lists there "
            "(test.txt, val.txt, train.txt and pretrain.txt)"
        )
    present = {
        part: {f"{talk.name}/{number}": (talk, number) for talk, number in _videos(place)}
        for part, place in parts.items()
    }
    for subset, part in _LRS2_LISTS.items():
        videos = present.get(part, {})
        if subset in lists:
            # A clip that two lists name stays in the first.
            names = dict.fromkeys(_listed(lists[subset]))
            absent = [name for name in names if name not in videos]
            warn_of(f"clips of {lists[subset]} are missing, or in another list too", absent)
            yield from ((subset, *videos.pop(name)) for name in names if name in videos)
        elif subset == PRETRAIN:
            yield from ((subset, *video) for video in videos.values())
    if "train" not in lists:
        unlisted = list(present.get("main", {}))
        warn_of("clips left out, since there is no train.txt to name them", unlisted)


def read_clips(clips: Iterable[ClipLocation]) -> list[Utterance]:
    """Read each clip's transcript, and cut long pretraining clips at their pauses."""
    utterances, left_out = list[Utterance](), defaultdict(list)
    for subset, folder, number in clips:
        video, file, talk = folder / f"{number}.mp4", folder / f"{number}.txt", folder.name
        try:
            transcript = parse_transcript(read_text(file))
        except UserError:
            left_out["their transcript is missing or unreadable"].append(file)
            continue
        key = clip_id(talk, subset, number)
        if subset == PRETRAIN and transcript.table:
            utterances += _segments(key, talk, video, transcript)
        elif not transcript.words:
            left_out["their transcript has no words after 'Text:'"].append(file)
        elif subset == PRETRAIN and len(transcript.words) > _MAX_UNTIMED_WORDS:
            left_out["they are long and have no usable table of word times to cut by"].append(file)
        else:
            utterances.append(Utterance(key, talk, " ".join(transcript.words), video))
    for cause, files in left_out.items():
        warn_of(f"clips left out, since {cause}", files)
    return utterances


def _segments(key: str, talk: str, video: Path, transcript: Transcript) -> Iterator[Utterance]:
    table = transcript.table
    assert table
    # Use the uncut video only if it is short and the table of word times covers all of its text.
    if table.words == transcript.words and table.ends[-1] * FPS <= LONGEST_FRAMES * 1000:
        words = PackedWords.of(table, Piece(range(len(table.words)), range(LONGEST_FRAMES)))
        yield Utterance(key, talk, words.text, video, words)
        return
    for number, piece in enumerate(cut_at_pauses(table), 1):
        words = PackedWords.of(table, piece)
        segment = Segment(key, piece.frames.start / FPS, piece.frames.stop / FPS)
        yield Utterance(segment_id(key, number), talk, words.text, video, words, segment=segment)


def _find_parts(folder: Path, names: tuple[str, ...]) -> dict[str, Path]:
    """Find the folders `names`, which may be in `folder`, one level below, or `folder` itself."""

    def parts_in(place: Path) -> dict[str, Path]:
        return {name: place / name for name in names if (place / name).is_dir()}

    if parts := parts_in(folder):
        return parts
    below = [parts for x in entries(folder) if is_folder(x) and (parts := parts_in(Path(x)))]
    if not below and folder.name in names:
        return {folder.name: folder}
    # Each archive may have been unpacked into a folder of its own.
    parts = {name: place for each in below for name, place in each.items()}
    if len(parts) < sum(map(len, below)):
        raise UserError(f"{folder}: holds more than one copy or corpus; give --corpus one of them")
    if not parts:
        raise UserError(
            f"{folder}: has none of the folders {', '.join(names)}, nor Auto-AVSR's labels; "
            "give --corpus the folder that holds them"
        )
    return dict(sorted(parts.items(), key=lambda part: names.index(part[0])))


def _videos(part: Path) -> Iterator[tuple[Path, str]]:
    for talk in filter(is_folder, entries(part)):
        folder = part / talk.name
        yield from ((folder, x.name[:-4]) for x in entries(folder) if x.name.endswith(".mp4"))


def _listed(path: Path) -> list[str]:
    """`programme/number` from each line. The test list has a second column, such as NF."""
    names = (fields[0] for line in read_text(path).split("\n") if (fields := line.split()))
    return ["/".join(re.split(r"[/\\]", name)[-2:]).removesuffix(".mp4") for name in names]
