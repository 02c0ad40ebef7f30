"""A saved model: `config.yaml`, `model.safetensors` and `tokens.txt`.

It may also have `grammar.txt`, `words.txt` and, in `lm/`, a language model.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from avsr.config import read_yaml, validate
from avsr.data.directory import write_table
from avsr.errors import UserError
from avsr.models.config import PartConfig
from avsr.models.model import Model
from avsr.models.parts import Decoder
from avsr.models.registry import build
from avsr.plugins import is_plugin
from avsr.recognizers.config import (
    LM_FOLDER,
    SavedConfig,
    read_grammar,
    read_words,
    write_grammar,
)
from avsr.recognizers.weights import Uninitialised, read_weights, write_weights
from avsr.search.searcher import readers_of
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class SavedModel:
    config: SavedConfig
    model: Model
    tokenizer: Tokenizer
    grammar: Grammar | None = None
    words: Counter[str] | None = None  # of the training text
    lm: Decoder | None = None  # its own step of training writes it, and `save` does not

    @classmethod
    def load(cls, folder: Path, allow_plugins: bool = False) -> "SavedModel":
        config, lm_folder = SavedConfig.read(folder), folder / LM_FOLDER
        _check_plugins(config.model.parts(), folder, allow_plugins)
        tokenizer = Tokenizer.load(config.tokens, folder)
        with Uninitialised():
            model = Model(config, len(tokenizer), source=folder / "config.yaml")
        read_weights(model, folder)
        lm = _load_lm(lm_folder, len(tokenizer), allow_plugins) if lm_folder.exists() else None
        return cls(config, model.eval(), tokenizer, read_grammar(folder), read_words(folder), lm)

    def save(self, folder: Path) -> None:
        written_out = {"model": self.model.config, "readers": readers_of(self.model)}
        self.config.model_copy(update=written_out).write(folder)
        self.tokenizer.save(folder)
        write_grammar(folder, self.grammar)
        if self.words:
            write_table(folder / "words.txt", self.words)
        write_weights(self.model, folder)


def _load_lm(folder: Path, vocabulary: int, allow_plugins: bool) -> Decoder:
    path = folder / "config.yaml"
    part = validate(PartConfig, read_yaml(path), path)
    _check_plugins([part], folder, allow_plugins)
    with Uninitialised():
        lm, _ = build("language model", part, (vocabulary,), path, "lm")
    read_weights(lm, folder)
    return lm.eval()


def _check_plugins(parts: Iterable[PartConfig], folder: Path, allowed: bool) -> None:
    for part in parts:
        if is_plugin(part.name) and not allowed:
            raise UserError(
                f"{folder}: would run outside code ({part.name}); if you trust it, pass "
                "--allow-plugins (allow_plugins=True in Python)"
            )
