"""The `config.yaml` of a personal vocabulary, which can be read without torch.

A personal vocabulary lip-reads a few phrases by DTW against templates of one person's recordings.
"""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat

from avsr.config import Section, read_yaml, validate
from avsr.face.spec import CropSpec
from avsr.files import finish_replacement

ENROLLED_FORMAT = 3  # the value of the key `format`; 1 and 2 are neural models
START_FOLDER = "start"


class EnrolledConfig(Section):
    """The phrases of a personal vocabulary, and the settings that `avsr enrol` chose for it."""

    format: Literal[3] = 3
    phrases: list[str] = Field(min_length=2)
    threshold: PositiveFloat  # input further than this from every template is rejected
    movement: PositiveFloat  # the peak of `motion.lip_movement` in this person's typical phrase
    crop: CropSpec
    start: bool  # whether features also come from a trained lip-reading model, kept in start/

    @classmethod
    def read(cls, folder: Path) -> "EnrolledConfig":
        finish_replacement(folder.resolve())
        return validate(cls, read_yaml(folder / "config.yaml"), folder / "config.yaml")


def is_enrolled(folder: Path) -> bool:
    """Whether `folder` is a personal vocabulary."""
    finish_replacement(folder.resolve())
    path = folder / "config.yaml"
    return path.is_file() and read_yaml(path).get("format") == ENROLLED_FORMAT
