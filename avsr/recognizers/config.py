"""A saved model's `config.yaml`."""

from pathlib import Path

from pydantic import Field

from avsr.config import dump_yaml, read_yaml, validate
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.models.config import SystemConfig
from avsr.search.config import SearchConfig
from avsr.text.grammar import Grammar

FORMAT = 1


class SavedConfig(SystemConfig):
    format: int = FORMAT
    streams: list[View] = Field(min_length=1)  # the views that it was trained on
    synthetic: bool = False  # trained on the demo corpus
    search: SearchConfig = SearchConfig()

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
