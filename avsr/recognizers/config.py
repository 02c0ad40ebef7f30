"""A saved model's `config.yaml`, and its other files that can be read without torch."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import Field

from avsr.config import dump_yaml, read_yaml, validate
from avsr.data.directory import read_table
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.models.config import SystemConfig
from avsr.search.config import Reader, SearchConfig
from avsr.text.grammar import Grammar

FORMAT = 1
LM_FOLDER = "lm"


class SavedConfig(SystemConfig):
    format: int = FORMAT
    streams: list[View] = Field(min_length=1)  # the views that it was trained on
    synthetic: bool = False  # trained on the demo corpus
    readers: tuple[Reader, ...] = ("ctc",)  # so that searches can be named without the network
    search: SearchConfig = SearchConfig()

    @classmethod
    def of(cls, system: SystemConfig, **more: Any) -> "SavedConfig":
        """The system's part of a larger config, such as an experiment's, with `more` keys."""
        return cls(**{name: getattr(system, name) for name in SystemConfig.model_fields}, **more)

    @classmethod
    def read(cls, folder: Path) -> "SavedConfig":
        path = folder / "config.yaml"
        if not (path.is_file() and (folder / "model.safetensors").is_file()):
            raise UserError(
                f"{folder}: not a saved model; give a folder that holds config.yaml and "
                "model.safetensors, such as exp/compact/partial/model"
            )
        values = read_yaml(path)
        if values.get("format") != FORMAT:
            raise UserError(f"{path}: format {values.get('format')} is unknown; upgrade avsr")
        return validate(cls, values, path)

    def write(self, folder: Path) -> None:
        write_text(folder / "config.yaml", dump_yaml(self))


def read_grammar(folder: Path) -> Grammar | None:
    return Grammar.read(folder / "grammar.txt") if (folder / "grammar.txt").exists() else None


def write_grammar(folder: Path, grammar: Grammar | None) -> None:
    if grammar:
        write_text(folder / "grammar.txt", str(grammar))
    else:
        remove(folder / "grammar.txt")


def read_words(folder: Path) -> Counter[str] | None:
    """The words of the training text, with their counts."""
    path = folder / "words.txt"
    if not path.exists():
        return None
    table = read_table(path)
    for word, count in table.items():
        if count and not count.isdecimal():
            raise UserError(f"{path}: '{word} {count}' is not a word and its count; correct it")
    return Counter({word: int(count or 1) for word, count in table.items()})
