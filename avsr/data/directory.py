"""Kaldi's data directory: `text`, `utt2spk`, `spk2utt`, `video.scp`, `wav.scp` and `ctm`.

With a `segments` file, the `.scp` files are keyed by recording, and utterances are parts of those.
`cropped` lists the videos that are already cropped to the mouth. `utt2uniq` maps ids that were
renamed to meet Kaldi's sort order to the corpus's original ids.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.data.ctm import TimedWord, parse_ctm_lines, read_ctm_lines, write_ctm
from avsr.data.segments import Segment, parse_segment, read_segments, write_segments
from avsr.data.table import id_list, read_scp, read_table, write_table
from avsr.errors import UserError

# Segment and TimedWord are exported too, so that corpus readers need only this module.
__all__ = ["Directory", "Segment", "TimedWord", "Utterance", "read_directory", "write_directory"]


@dataclass(frozen=True, slots=True)
class Utterance:
    """One entry of a data directory: a whole video or a segment, with speaker and transcript."""

    id: str
    speaker: str
    text: str
    video: Path
    words: Sequence[TimedWord] = ()  # empty where the corpus has no timings
    audio: Path | None = None  # a separate audio file; None to use the video's audio track
    segment: Segment | None = None  # None if the utterance is the whole of `video`
    cropped: bool = False  # whether `video` is already cropped to the mouth
    original_id: str = ""  # the id in the original corpus, if it was renamed

    @property
    def stable_id(self) -> str:
        """The id before any renaming. It seeds test noise, and is used to find train-test leaks."""
        return self.original_id or self.id

    @property
    def recording(self) -> str:
        """The id of the recording: the utterance's own, unless it is a segment."""
        return self.segment.recording if self.segment else self.id


class Directory:
    """The tables of a data directory, checked against each other. The `ctm` is not among them.

    `recordings` maps each utterance id, in sorted order, to its recording's id.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.text = folder, read_table(folder / "text")
        self.utt2spk = read_table(folder / "utt2spk")
        self._videos = read_scp(folder / "video.scp")
        self._sounds = read_scp(folder / "wav.scp", optional=True)
        self.segments = read_segments(folder)
        self.cropped = read_table(folder / "cropped", optional=True)
        if self.segments:
            self.recordings = dict(
                zip(self.segments, id_list(self.segments.recordings), strict=True)
            )
        else:
            self.recordings = {key: key for key in sorted(self._videos)}
        listing = "segments" if self.segments else "video.scp"
        for name, table in (("utt2spk", self.utt2spk), (listing, self.recordings)):
            if odd := table.keys() ^ self.text.keys():
                raise UserError(f"{folder}: '{min(odd)}' must be in both text and {name}")
        if odd := set(self.recordings.values()) - self._videos.keys():
            raise UserError(f"{folder}: '{min(odd)}' is in segments and not in video.scp; add it")

    def files(self, sound: bool = False) -> dict[str, Path]:
        """The path of each recording's video or, with `sound`, of the file that holds its audio."""
        names = self._videos | self._sounds if sound else self._videos
        return {key: self.folder / names[key] for key in sorted(set(self.recordings.values()))}

    def columns(self, timings: bool = True) -> dict[str, list[str]]:
        """For each argument of `parse_utterance`, a list with one string for each utterance."""
        ids, recordings = list(self.recordings), self.recordings.values()
        ctm = self.folder / "ctm"
        words = read_ctm_lines(ctm) if timings and ctm.exists() else {}
        originals = read_table(self.folder / "utt2uniq", optional=True)
        return {
            "folder": [str(self.folder)] * len(ids),
            "key": ids,
            "speaker": [self.utt2spk[key] for key in ids],
            "text": [self.text[key] for key in ids],
            "video": [self._videos[key] for key in recordings],
            "words": [words.get(key, "") for key in ids],
            "audio": [self._sounds.get(key, "") for key in recordings],
            "segment": self.segments.lines.tolist() or [""] * len(ids),
            "cropped": ["yes" if key in self.cropped else "" for key in recordings],
            "original_id": [originals.get(key, "") for key in ids],
        }


def parse_utterance(
    folder: str,
    key: str,
    speaker: str,
    text: str,
    video: str,
    words: str,
    audio: str,
    segment: str,
    cropped: str,
    original_id: str,
) -> Utterance:
    """Build an utterance from its entries in the files of the data directory `folder`.

    Relative paths start from `folder`. Word timings that differ from the transcript are dropped.
    """
    timed = parse_ctm_lines(words, f"{folder}/ctm", key) if words else []
    return Utterance(
        key,
        speaker,
        text,
        Path(folder, video),
        tuple(timed) if [each.word for each in timed] == text.split() else (),
        Path(folder, audio) if audio and audio != video else None,
        parse_segment(key, segment) if segment else None,
        bool(cropped),
        original_id,
    )


def read_directory(folder: Path) -> list[Utterance]:
    """Read all the utterances, sorted by id. For a large set, use `Utterances.read`."""
    return list(map(parse_utterance, *Directory(folder).columns().values()))


def stable_ids(folder: Path, ids: Iterable[str]) -> list[str]:
    """`Utterance.stable_id` for each of `ids`, which are those of the data directory `folder`."""
    originals = read_table(folder / "utt2uniq", optional=True)
    return [originals.get(key, key) for key in ids]


def write_directory(
    folder: Path, utterances: Iterable[Utterance], durations: Mapping[Path, float] | None = None
) -> None:
    """Write `utterances` as a data directory.

    `durations` gives each video's length in seconds for `reco2dur`, since Kaldi and Lhotse cannot
    measure a video file.
    """
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    by_speaker = defaultdict(list)
    for utterance in ordered:
        by_speaker[utterance.speaker].append(utterance.id)
    write_table(folder / "text", {each.id: each.text for each in ordered})
    write_table(folder / "utt2spk", {each.id: each.speaker for each in ordered})
    write_table(folder / "spk2utt", {name: " ".join(ids) for name, ids in by_speaker.items()})
    write_table(folder / "video.scp", {each.recording: each.video for each in ordered})
    write_table(folder / "wav.scp", {each.recording: each.audio or each.video for each in ordered})
    if durations:
        seconds = {each.recording: f"{durations[each.video]:.3f}" for each in ordered}
        write_table(folder / "reco2dur", seconds)
    if any(each.original_id for each in ordered):
        write_table(folder / "utt2uniq", {each.id: each.stable_id for each in ordered})
    if cropped := {each.recording: "" for each in ordered if each.cropped}:
        write_table(folder / "cropped", cropped)
    if any(each.segment for each in ordered):
        write_segments(folder, {each.id: each.segment for each in ordered})
    if words := {each.id: each.words for each in ordered if each.words}:
        write_ctm(folder / "ctm", words)
