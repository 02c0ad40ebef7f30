"""Kaldi's data directory: `text`, `utt2spk`, `spk2utt`, `video.scp`, and `wav.scp` and `ctm`.

With a `segments` file, the `.scp` files are keyed by recording, and utterances are parts of those.
`cropped` lists the recordings that already are mouth crops.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from avsr.console import log
from avsr.errors import UserError
from avsr.files import read_text, write_text

_LONGEST_SEGMENT = 3600  # seconds; a segment is padded to its length, whatever its recording's


class TimedWord(NamedTuple):
    word: str
    start: float  # seconds from the start of playback, or of the segment
    end: float


class Segment(NamedTuple):
    recording: str
    start: float  # seconds; either end may lie outside the recording
    end: float


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str
    text: str
    video: Path
    words: tuple[TimedWord, ...] = ()  # empty where the corpus has no timings
    audio: Path | None = None  # where the sound is not the video's own track
    segment: Segment | None = None  # where it is only a part of `video`
    cropped: bool = False  # whether `video` already is the standard mouth crop

    @property
    def recording(self) -> str:
        return self.segment.recording if self.segment else self.id


def read_table(path: Path) -> dict[str, str]:
    """A Kaldi table: an id, then white space and a value (which may be empty), on each line."""
    table: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.split(maxsplit=1):
            if fields[0] in table:
                raise UserError(f"{path}:{number}: id '{fields[0]}' is repeated; keep one line")
            table[fields[0]] = fields[1].strip() if len(fields) > 1 else ""
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def read_scp(path: Path) -> dict[str, str]:
    """A table of locations. Kaldi would run an entry such as `cmd |`; here it is refused."""
    table = read_table(path)
    for key, entry in table.items():
        if not entry or entry.startswith("|") or entry.endswith("|"):
            raise UserError(f"{path}: '{key}' must name a file; commands are never run")
    return table


def read_ctm(path: Path) -> dict[str, list[TimedWord]]:
    words: dict[str, list[TimedWord]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            key, _, start, duration, word = line.split()[:5]
            end = round(float(start) + float(duration), 3)
        except ValueError:
            raise UserError(f"{path}:{number}: expected 'id channel start duration word'") from None
        words[key].append(TimedWord(word, float(start), end))
    return {key: sorted(timed, key=lambda each: each.start) for key, timed in words.items()}


def write_ctm(path: Path, words: Mapping[str, Iterable[TimedWord]]) -> None:
    lines = (
        f"{key} 1 {start:.3f} {end - start:.3f} {word}\n"
        for key in sorted(words)
        for word, start, end in words[key]
    )
    write_text(path, "".join(lines))


def read_segments(folder: Path) -> dict[str, Segment | None]:
    """Each utterance's segment, or None for a whole recording; empty without a `segments` file."""
    path = folder / "segments"
    segments: dict[str, Segment | None] = {}
    for key, entry in (read_table(path) if path.exists() else {}).items():
        try:
            recording, start, end = entry.split()
            segment = Segment(recording, float(start), float(end))
        except ValueError:
            raise UserError(f"{path}: '{key}' must be followed by 'recording start end'") from None
        if segment == _whole(key):
            segments[key] = None
        elif 0 < segment.end - segment.start <= _LONGEST_SEGMENT:
            segments[key] = segment
        else:
            raise UserError(
                f"{path}: '{key}' must end after it starts, and within an hour; give seconds"
            )
    return segments


def read_cropped(folder: Path) -> Mapping[str, str]:
    """The recordings that already are mouth crops, as keys."""
    return read_table(folder / "cropped") if (folder / "cropped").exists() else {}


def _whole(key: str) -> Segment:
    return Segment(key, 0, -1)  # as Kaldi writes it


def read_directory(folder: Path) -> list[Utterance]:
    """The utterances, sorted by id. Relative paths in an `.scp` start from `folder`."""
    text = read_table(folder / "text")
    speakers = read_table(folder / "utt2spk")
    videos = read_scp(folder / "video.scp")
    sounds = read_scp(folder / "wav.scp") if (folder / "wav.scp").exists() else {}
    words = read_ctm(folder / "ctm") if (folder / "ctm").exists() else {}
    segments = read_segments(folder)
    cropped = read_cropped(folder)
    listing = ("segments", segments) if segments else ("video.scp", videos)
    for name, table in (("utt2spk", speakers), listing):
        if odd := text.keys() ^ table.keys():
            raise UserError(f"{folder}: '{min(odd)}' must be in both text and {name}")
    utterances = []
    for key in sorted(text):
        segment = segments.get(key)
        recording = segment.recording if segment else key
        if recording not in videos:
            raise UserError(f"{folder}: '{recording}' is in segments and not in video.scp; add it")
        video, timings = folder / videos[recording], _timings(words.get(key, []), text[key])
        sound = folder / sounds[recording] if recording in sounds else None
        where = video, timings, sound, segment, recording in cropped
        utterances.append(Utterance(key, speakers[key], text[key], *where))
    return utterances


def _timings(words: list[TimedWord], text: str) -> tuple[TimedWord, ...]:
    """The text is what counts: timings of other words, as after a correction, are dropped."""
    return tuple(words) if [each.word for each in words] == text.split() else ()


def write_directory(folder: Path, utterances: Iterable[Utterance]) -> None:
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    by_speaker = defaultdict(list)
    for utterance in ordered:
        by_speaker[utterance.speaker].append(utterance.id)
    write_table(folder / "text", {each.id: each.text for each in ordered})
    write_table(folder / "utt2spk", {each.id: each.speaker for each in ordered})
    write_table(folder / "spk2utt", {name: " ".join(ids) for name, ids in by_speaker.items()})
    write_table(folder / "video.scp", {each.recording: each.video for each in ordered})
    if sounds := {each.recording: each.audio for each in ordered if each.audio}:
        write_table(folder / "wav.scp", sounds)
    if cropped := {each.recording: "" for each in ordered if each.cropped}:
        write_table(folder / "cropped", cropped)
    if any(each.segment for each in ordered):
        parts = ((each.id, *(each.segment or _whole(each.id))) for each in ordered)
        lines = {key: f"{recording} {start:.3f} {end:.3f}" for key, recording, start, end in parts}
        write_table(folder / "segments", lines)
    if words := {each.id: each.words for each in ordered if each.words}:
        write_ctm(folder / "ctm", words)


def check_timed(utterances: Sequence[Utterance], folder: Path) -> None:
    """For a model that is told where each word lies."""
    untimed = [each.id for each in utterances if not each.words]
    if untimed and len(untimed) == len(utterances):
        raise UserError(f"{folder}: has no word timings; use a model without word_boundary")
    if untimed:
        log.warning(
            "%s: %d clips, such as %s, have no word boundary", folder, len(untimed), untimed[0]
        )
