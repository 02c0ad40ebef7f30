"""The folders of a prepared corpus in `data/`, and the manifest that describes them.

A *split* is one division of the corpus into training, dev and test sets. A *protocol* is the name
of one of its test sets, such as `unseen` for speakers who were not trained on.

data/corpus.json             the manifest
data/all/                    every utterance
data/<split>/train, dev      the Kaldi data directories for training and validation
data/<split>/unlabelled      more clips to train on, without text; only some splits have it
data/<split>/test_<protocol> a test set
"""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from avsr.errors import UserError
from avsr.files import read_text, write_text

Task = Literal["sentences", "words"]

_PART_OF = "@"


class Published(BaseModel):
    """A published result, in percent, which the report shows for comparison."""

    system: str
    protocol: str
    streams: str  # the modalities used: "v" (video), "a" (audio) or "av"
    wer: float | None = None
    top1: float | None = None
    cer: float | None = None
    bleu: float | None = None


class Split(BaseModel):
    """One division of the corpus, and the names of its test sets."""

    name: str
    protocols: list[str]
    comparable: bool  # to published results: true for the whole corpus and a standard test set
    note: str  # for the results table: what was held out and, if not comparable, why
    shares_recordings: bool = False  # train and test are parts of the same recordings


class Manifest(BaseModel):
    """The contents of `data/corpus.json`: a prepared corpus's name, task and splits."""

    corpus: str
    synthetic: bool
    splits: list[Split]
    task: Task = "sentences"  # "words" is isolated word classification: one label a clip
    published: list[Published] = []
    published_note: str = ""
    slots: list[str] = []  # the name of each word position, in a fixed grammar such as GRID's
    unspaced: bool = False  # the language is written without spaces, so CER is the main score
    language: str = ""  # the language whose text normalisation was applied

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
    """The data directory of a protocol's test set."""
    return data / split / f"test_{protocol}"


def hash_id(key: str) -> str:
    """A digest by which an id or a name can be recognised without being stored."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]


def hashed_clip_id(speaker: str, key: str) -> str:
    """The id of a clip whose transcript is withheld: a hash, since an id may spell the text."""
    return f"{speaker}_{hash_id(key)}"


def segment_id(recording: str, number: int) -> str:
    """An utterance id that contains its recording's id, so that train-test leaks can be found."""
    return f"{recording}{_PART_OF}{number}"


def recording_id_of(key: str) -> str:
    """The recording's id within a `segment_id`. Any other id is returned unchanged."""
    return key.partition(_PART_OF)[0]
