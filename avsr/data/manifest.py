"""What stage 0 leaves in `data/`, for the later stages to read.

data/corpus.json             the manifest
data/all/                    every utterance
data/<split>/train, dev      what one training run sees
data/<split>/unlabelled      more clips to train on, without text; only some splits have it
data/<split>/test_<protocol> what it is scored on
"""

import hashlib
from collections.abc import Collection, Container
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from avsr.config import optional
from avsr.data.segments import read_segments
from avsr.data.table import Table, id_array, id_list
from avsr.errors import UserError
from avsr.files import read_text, write_text

Task = Literal["sentences", "words"]

_PART_OF = "@"


class Published(BaseModel):
    """A figure from the literature, in percent, to stand beside ours."""

    system: str
    protocol: str
    streams: str
    wer: float | None = None
    top1: float | None = None
    cer: float | None = None
    bleu: float | None = None


class Split(BaseModel):
    """One training run and the protocols that it is tested on."""

    name: str
    protocols: list[str]
    comparable: bool  # with published figures: the complete corpus and a published test set
    note: str  # a sentence for the table: what was held out and, if not comparable, why
    shares_recordings: bool = optional(False)  # with too few of them, sets are stretches of one


class Manifest(BaseModel):
    corpus: str
    synthetic: bool
    splits: list[Split]
    task: Task = "sentences"  # with words, `text` has one label a line
    published: list[Published] = []
    published_note: str = ""
    slots: list[str] = []  # a name for each word position, where every sentence has one shape
    unspaced: bool = optional(False)  # a script without spaces, whose headline is CER
    language: str = optional("")  # whose spelling rules the text has been put through

    @classmethod
    def read(cls, data: Path) -> "Manifest":
        if not (data / "corpus.json").is_file():
            raise UserError(f"{data}: no prepared corpus here; run stage 0 (avsr prepare) first")
        try:
            return cls.model_validate_json(read_text(data / "corpus.json"))
        except ValidationError:
            raise UserError(
                f"{data / 'corpus.json'}: damaged; delete data/ and run stage 0"
            ) from None

    def write(self, data: Path) -> None:
        write_text(data / "corpus.json", self.model_dump_json(indent=2) + "\n")


def protocol_directory(data: Path, split: str, protocol: str) -> Path:
    return data / split / f"test_{protocol}"


def opaque_id(speaker: str, key: str) -> str:
    """The id that a clip goes by once its transcript is withheld, since an id may spell it."""
    return f"{speaker}_{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:16]}"


def segment_id(recording: str, number: int) -> str:
    """An id that tells its recording, even to a model that was trained on other data."""
    return f"{recording}{_PART_OF}{number}"


def whole_id(key: str) -> str:
    """The recording that a `segment_id` tells; any other id as it is."""
    return key.partition(_PART_OF)[0]


def check_disjoint(data: Path, split: Split) -> None:
    """Refuse a split whose sets share a recording, or whose unseen speakers were seen."""
    folder = data / split.name
    parts = ["train", "unlabelled"] if (folder / "unlabelled").exists() else ["train"]
    dev = _members(folder / "dev", split)
    names, speakers = _names(dev), set(dev.values())
    for part in parts:  # these are large, so no table of their members is made
        table = Table(folder / part / "utt2spk")
        segments = read_segments(folder / part) or read_segments(data / "all")
        own = {*table, *id_list(segments.recordings_of(table.ids))}
        if shared := _shared(dev, own):
            raise UserError(f"{folder}: '{min(shared)}' is in {part} and dev; remove one")
        names |= _names(own)
        speakers.update(table.column() if "unseen" in split.protocols else ())
    if leak := _leak(data, split, names, speakers):
        raise UserError(
            f"{folder}: '{leak}' is in a test set and also in {' or '.join(parts)} or dev"
        )


def leaked(data: Path, split: Split, seen: dict[str, str]) -> str | None:
    """A test utterance, its recording or an unseen speaker that the `utt2spk` table `seen` has."""
    recordings = id_list(read_segments(data / "all").recordings_of(id_array(seen)))
    return _leak(data, split, _names(seen).union(recordings), set(seen.values()))


def _names(keys: Collection[str]) -> set[str]:
    return {*keys, *map(whole_id, keys)}


def _leak(data: Path, split: Split, names: set[str], speakers: set[str]) -> str | None:
    for protocol in split.protocols:
        test = _members(protocol_directory(data, split.name, protocol), split)
        shared = _shared(test, names)
        if protocol == "unseen":
            shared |= set(test.values()) & speakers
        if shared:
            return min(shared)
    return None


def _members(folder: Path, split: Split) -> dict[str, str]:
    """A set's utterances and their recordings, each with its speaker."""
    table = Table(folder / "utt2spk")
    speakers = table.column()
    members = dict(zip(table, speakers, strict=True))
    if not split.shares_recordings and (segments := read_segments(folder)):
        members.update(zip(id_list(segments.recordings_of(table.ids)), speakers, strict=True))
    return members


def _shared(held_out: dict[str, str], seen: Container[str]) -> set[str]:
    """The ids of `held_out` that are in `seen`, under their own name or an opaque one."""
    return {key for key, who in held_out.items() if key in seen or opaque_id(who, key) in seen}
