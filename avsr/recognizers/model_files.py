"""Copying a saved model without the notes and other files that a user keeps in its folder."""

import shutil
from collections.abc import Collection
from pathlib import Path

from avsr.io.outputs import FINGERPRINT
from avsr.recognizers.config import LM_FOLDER
from avsr.recognizers.training_record import OLD_RECORD_FILE, RECORD_FILE, TrainingRecord

_FILES = (
    *("config.yaml", "model.safetensors", "tokens.txt", "sentencepiece.model", "grammar.txt"),
    *("words.txt", "history.json", "dev_wer.json", RECORD_FILE, OLD_RECORD_FILE, FINGERPRINT),
)


def model_files(model: Path) -> list[Path]:
    """The files of a saved model, with those of its language model and any late-fused models."""
    files = [model / name for name in _FILES if (model / name).is_file()]
    for name in (LM_FOLDER, "video", "audio"):
        if (model / name / "config.yaml").is_file():
            files += model_files(model / name)
    return files


def copy_model(model: Path, target: Path, without: Collection[str] = ()) -> None:
    """Copy the model's files to `target`, except the top-level files and folders in `without`.

    An older model's plain list of training utterances and speakers is replaced by their hashes.
    """
    for file in model_files(model):
        name = file.relative_to(model)
        if name.parts[0] not in without:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            if file.name == OLD_RECORD_FILE:
                TrainingRecord.read(file.parent).write((target / name).parent)
            else:
                shutil.copyfile(file, target / name)
