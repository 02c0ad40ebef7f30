"""Hashes of what a model was trained on, by which test data are checked for overlap.

A model folder can be shared, so it must not hold the names of speakers or of their files.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError, field_serializer

from avsr.data.manifest import hash_id, recording_id_of
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.files import read_text, write_text

RECORD_FILE = "training_hashes.json"
OLD_RECORD_FILE = "utt2spk"  # releases up to 0.4.0 kept the ids and speakers themselves


class TrainingRecord(BaseModel):
    """Sets of truncated SHA-256 hashes. They are empty for a model from another toolkit."""

    utterances: frozenset[str] = frozenset()
    recordings: frozenset[str] = frozenset()  # the recordings that the utterances were cut from
    speakers: frozenset[str] = frozenset()
    noises: frozenset[str] = frozenset()  # hashes of the augmentation noise files' contents

    @classmethod
    def of(cls, utt2spk: Mapping[str, str], noises: Iterable[str] = ()) -> "TrainingRecord":
        """The record of these utterances. `utt2spk` is keyed by their ids before any renaming."""
        return cls(
            utterances=frozenset(map(hash_id, utt2spk)),
            recordings=frozenset(map(hash_id, set(map(recording_id_of, utt2spk)) - utt2spk.keys())),
            speakers=frozenset(map(hash_id, set(utt2spk.values()))),
            noises=frozenset(noises),
        )

    @classmethod
    def read(cls, model: Path) -> "TrainingRecord":
        """The record in a model's folder, including the `utt2spk` of an older release."""
        record, path = cls.of(read_table(model / OLD_RECORD_FILE, True)), model / RECORD_FILE
        try:
            return record | cls.model_validate_json(read_text(path)) if path.exists() else record
        except ValidationError:
            raise UserError(f"{path}: damaged; copy the model again") from None

    def write(self, model: Path) -> None:
        write_text(model / RECORD_FILE, self.model_dump_json() + "\n")

    def __or__(self, other: "TrainingRecord") -> "TrainingRecord":
        return TrainingRecord(**{name: hashes | getattr(other, name) for name, hashes in self})

    def has_clip(self, key: str) -> bool:
        """Whether `key` is the id of a training utterance, or of its source recording."""
        hashed = hash_id(key)
        return hashed in self.utterances or hashed in self.recordings

    def has_speaker(self, name: str) -> bool:
        return hash_id(name) in self.speakers

    @field_serializer("*")
    def _sorted(self, hashes: frozenset[str]) -> list[str]:
        return sorted(hashes)
