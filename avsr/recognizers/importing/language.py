"""Imports ESPnet's language models, with which the published lip readers are decoded."""

from pathlib import Path
from typing import Any

from torch.nn import functional as F

from avsr.errors import UserError
from avsr.recognizers.importing.files import Settings, Weights
from avsr.recognizers.importing.layout import CheckpointLayout

# Our module names and ESPnet's. Where several are listed, ours is their concatenation.
_TRANSFORMER = {"embedding": "embed", "norm": "encoder.after_norm", "output": "decoder"}
_TRANSFORMER_LAYER = {
    "self_attention.norm": "norm_mha",
    "self_attention.query_key_value": "self_attn.linear_q self_attn.linear_k self_attn.linear_v",
    "self_attention.out": "self_attn.linear_out",
    "feed_forward.norm": "norm_ff",
    "feed_forward.expand": "feed_forward.w_1",
    "feed_forward.contract": "feed_forward.w_2",
}
_CELLS = {4: "lstm", 3: "gru"}  # by their number of gates


class TransformerLMLayout(CheckpointLayout):
    """ESPnet's `transformer` language model."""

    name = "a Transformer language model"

    def config(self, settings: Path | None) -> dict[str, Any]:
        path = settings or self.file.with_name("model.json")
        if not path.exists():
            raise UserError(
                f"{self.file}: the weights do not tell its heads and positions; put its "
                "model.json beside it"
            )
        values = Settings(path)
        positions = values.require("pos_enc", None, "sinusoidal", "none") == "sinusoidal"
        vocabulary, dim = self.shape("decoder.weight", 2)
        self._fold_input_layer(1 if positions else dim**-0.5)
        return {
            "name": "transformer",
            "dim": dim,
            "heads": values.values.get("head"),
            "layers": self.count("encoder.encoders.{}."),
            "feedforward": self.shape("encoder.encoders.0.feed_forward.w_1.weight", 2)[0],
            "positions": positions,
            "end": vocabulary - 1,
        }

    def _fold_input_layer(self, scale: float) -> None:
        """Replace the layers that depend only on the token by one table of their outputs.

        Ours multiplies the table by the root of its width, which theirs does only with positions.
        """
        weights = dict(self.weights)
        linear, norm = (
            [weights.pop(f"encoder.embed.{index}.{kind}").float() for kind in ("weight", "bias")]
            for index in (0, 1)
        )
        try:
            table = F.linear(weights["embed.weight"].float(), *linear)
            table = F.layer_norm(table, table.shape[1:], norm[0], norm[1])
        except RuntimeError:
            raise KeyError("encoder.embed") from None
        self.weights = weights | {"embed.weight": table.relu() * scale}

    def sources(self, key: str) -> list[str]:
        module, _, kind = key.rpartition(".")
        if module in _TRANSFORMER:
            return [f"{_TRANSFORMER[module]}.{kind}"]
        _, number, name = module.split(".", 2)
        return [f"encoder.encoders.{number}.{x}.{kind}" for x in _TRANSFORMER_LAYER[name].split()]


class RecurrentLMLayout(CheckpointLayout):
    """ESPnet's `default` (a list of cells) and `seq_rnn` (one LSTM or GRU) language models."""

    name = "a recurrent language model"

    def __init__(self, weights: Weights, file: Path) -> None:
        super().__init__(weights, file)
        self.has_cells = self.has("predictor.")
        self.modules = {"embedding": "encoder", "output": "decoder"}
        if self.has_cells:
            self.modules = {"embedding": "predictor.embed", "output": "predictor.lo"}

    def config(self, settings: Path | None) -> dict[str, Any]:
        vocabulary, embedding = self.shape(f"{self.modules['embedding']}.weight", 2)
        gates, dim = self.shape(key := self._recurrent("weight_hh", "0"), 2)
        if gates // dim not in _CELLS:
            raise KeyError(key)
        return {
            "name": _CELLS[gates // dim],
            "dim": dim,
            "embedding": embedding,
            "layers": self.count(self._recurrent("weight_hh", "{}")),
            "end": vocabulary - 1,
        }

    def sources(self, key: str) -> list[str]:
        module, _, kind = key.rpartition(".")
        if module in self.modules:
            return [f"{self.modules[module]}.{kind}"]
        kind, _, layer = kind.rpartition("_l")
        return [self._recurrent(kind, layer)]

    def _recurrent(self, kind: str, layer: str) -> str:
        return f"predictor.rnn.{layer}.{kind}" if self.has_cells else f"rnn.{kind}_l{layer}"
