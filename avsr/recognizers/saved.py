"""A saved model: `config.yaml`, `model.safetensors`, `tokens.txt` and perhaps `grammar.txt`."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save

from avsr.errors import UserError
from avsr.models.model import Model
from avsr.plugins import is_plugin
from avsr.recognizers.config import SavedConfig, read_grammar, write_grammar
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class SavedModel:
    config: SavedConfig
    model: Model
    tokenizer: Tokenizer
    grammar: Grammar | None = None

    @classmethod
    def load(cls, folder: Path, allow_plugins: bool = False) -> "SavedModel":
        config = SavedConfig.read(folder)
        for part in config.model.parts():
            if is_plugin(part.name) and not allow_plugins:
                raise UserError(
                    f"{folder}: would run outside code ({part.name}); if you trust it, pass "
                    "--allow-plugins (allow_plugins=True in Python)"
                )
        tokenizer = Tokenizer.load(config.tokens, folder)
        model = Model(config, len(tokenizer), source=folder / "config.yaml")
        weights = folder / "model.safetensors"
        try:
            model.load_state_dict(load_file(weights))
        except (SafetensorError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:200]
            raise UserError(f"{weights}: damaged, or from another model ({cause})") from None
        return cls(config, model.eval(), tokenizer, read_grammar(folder))

    def save(self, folder: Path) -> None:
        self.config.model_copy(update={"model": self.model.config}).write(folder)
        self.tokenizer.save(folder)
        write_grammar(folder, self.grammar)
        weights = {key: value.cpu().contiguous() for key, value in self.model.state_dict().items()}
        # Not save_file, which makes a file that only its owner can read.
        (folder / "model.safetensors").write_bytes(save(weights))
