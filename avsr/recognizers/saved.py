"""A saved model: `config.yaml`, `model.safetensors` and `tokens.txt`.

It may also have `grammar.txt` (a fixed sentence pattern, like GRID's), `words.txt` (word counts)
and a language model in `lm/`. A late fusion of two models keeps them in `video/` and `audio/`.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from avsr.config import dump_yaml, read_yaml, validate
from avsr.data.table import write_table
from avsr.errors import UserError
from avsr.files import write_text
from avsr.models.config import PartConfig
from avsr.models.model import Model
from avsr.models.parts import Decoder
from avsr.models.registry import build
from avsr.plugins import is_plugin
from avsr.recognizers.config import (
    LM_FOLDER,
    FusedConfig,
    SavedConfig,
    read_grammar,
    read_words,
    write_grammar,
)
from avsr.recognizers.weights import Uninitialised, read_weights, write_weights
from avsr.search.searcher import searchable_heads
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class SavedModel:
    """A trained network with its config and tokenizer, and any grammar and language model."""

    config: SavedConfig
    model: Model
    tokenizer: Tokenizer
    grammar: Grammar | None = None
    words: Counter[str] | None = None  # how often each word occurs in the training text
    lm: Decoder | None = None  # written by `save_lm`, not by `save`

    @classmethod
    def load(cls, folder: Path, allow_plugins: bool = False) -> "SavedModel":
        """Load a model folder. If its config names third-party code, it needs `allow_plugins`."""
        if isinstance(SavedConfig.read(folder), FusedConfig):
            raise UserError(f"{folder}: is two models, fused late; give its video/ or audio/")
        return cls._load(folder, [folder], allow_plugins)[0]

    @classmethod
    def load_fused(cls, folder: Path, allow_plugins: bool = False) -> list["SavedModel"]:
        """The video and the audio model of a late fusion, with its grammar and language model."""
        config, networks = SavedConfig.read(folder), [folder / "video", folder / "audio"]
        own, theirs = (Tokenizer.load(config.tokens, x).tokens for x in (folder, networks[0]))
        if FusedConfig.joining(*networks).crop != config.crop or own != theirs:
            raise UserError(f"{folder}: does not match the models in it; fuse them again")
        return cls._load(folder, networks, allow_plugins)

    @classmethod
    def _load(cls, folder: Path, networks: list[Path], allow_plugins: bool) -> list["SavedModel"]:
        """Load the network in each of `networks`, and everything else from `folder`."""
        tokenizer = Tokenizer.load(SavedConfig.read(folder).tokens, folder)
        loaded = [_load_network(each, len(tokenizer), allow_plugins) for each in networks]
        lm_folder, grammar, words = folder / LM_FOLDER, read_grammar(folder), read_words(folder)
        lm = _load_lm(lm_folder, len(tokenizer), allow_plugins) if lm_folder.exists() else None
        return [cls(config, model, tokenizer, grammar, words, lm) for config, model in loaded]

    def save(self, folder: Path) -> None:
        written_out = {"model": self.model.config, "readers": searchable_heads(self.model)}
        self.config.model_copy(update=written_out).write(folder)
        self.tokenizer.save(folder)
        write_grammar(folder, self.grammar)
        if self.words:
            write_table(folder / "words.txt", self.words)
        write_weights(self.model, folder)


def save_lm(model_folder: Path, lm: Decoder, config: PartConfig) -> None:
    """Add a language model to a saved model's folder."""
    write_text(model_folder / LM_FOLDER / "config.yaml", dump_yaml(config))
    write_weights(lm, model_folder / LM_FOLDER)


def _load_network(folder: Path, vocabulary: int, allow_plugins: bool) -> tuple[SavedConfig, Model]:
    config = SavedConfig.read(folder)
    _check_plugins(config.model.parts(), folder, allow_plugins)
    with Uninitialised():
        model = Model(config, vocabulary, source=folder / "config.yaml")
    read_weights(model, folder)
    return config, model.eval()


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
