"""A saved model: `config.yaml`, `model.safetensors` and `tokens.txt`.

It may also have `grammar.txt`, `words.txt` and, in `lm/`, a language model. A late fusion keeps
its weights in two more saved models, `video/` and `audio/`.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from avsr.config import read_yaml, validate
from avsr.data.table import write_table
from avsr.errors import UserError
from avsr.models.config import PartConfig
from avsr.models.model import Model, ModelPair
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
    model: Model | ModelPair
    tokenizer: Tokenizer
    grammar: Grammar | None = None
    words: Counter[str] | None = None  # of the training text
    lm: Decoder | None = None  # written by language-model training, not by `save`

    @classmethod
    def load(cls, folder: Path, allow_plugins: bool = False) -> "SavedModel":
        """Load a model folder. A model that names plug-in code is refused unless it is allowed."""
        config, lm_folder = SavedConfig.read(folder), folder / LM_FOLDER
        tokenizer = Tokenizer.load(config.tokens, folder)
        model: Model | ModelPair
        if isinstance(config, FusedConfig):
            components = folder / "video", folder / "audio"
            if FusedConfig.joining(*components).crop != config.crop or (
                Tokenizer.load(config.tokens, components[0]).tokens != tokenizer.tokens
            ):
                raise UserError(f"{folder}: does not match the models in it; fuse them again")
            video, audio = (_load_network(x, len(tokenizer), allow_plugins) for x in components)
            model = ModelPair(video, audio, config.audio_weight)
        else:
            model = _load_network(folder, len(tokenizer), allow_plugins)
        lm = _load_lm(lm_folder, len(tokenizer), allow_plugins) if lm_folder.exists() else None
        return cls(config, model.eval(), tokenizer, read_grammar(folder), read_words(folder), lm)

    def network(self, source: object) -> Model:
        """The single network; a late fusion is an error. `source` names the model in messages."""
        if isinstance(self.model, ModelPair):
            raise UserError(f"{source}: is two models, fused late; give its video/ or audio/")
        return self.model

    def save(self, folder: Path) -> None:
        written_out = {
            "model": self.network(folder).config,
            "readers": searchable_heads(self.model),
        }
        self.config.model_copy(update=written_out).write(folder)
        self.tokenizer.save(folder)
        write_grammar(folder, self.grammar)
        if self.words:
            write_table(folder / "words.txt", self.words)
        write_weights(self.model, folder)


def _load_network(folder: Path, vocabulary: int, allow_plugins: bool) -> Model:
    config = SavedConfig.read(folder)
    _check_plugins(config.model.parts(), folder, allow_plugins)
    with Uninitialised():
        model = Model(config, vocabulary, source=folder / "config.yaml")
    read_weights(model, folder)
    return model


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
