"""Infers an AV-HuBERT (Shi et al., 2022) checkpoint's architecture, and maps its keys to ours.

Meta's checkpoints are fairseq's, and are either only pretrained or have a fine-tuned decoder. The
port in AVSRCocktail has the encoder's keys of Hugging Face's wav2vec 2.0, and ESPnet's heads.
"""

from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from avsr.errors import UserError
from avsr.recognizers.importing import espnet
from avsr.recognizers.importing.files import Settings, Weights, check_setting
from avsr.recognizers.importing.layout import CheckpointLayout, resnet_source
from avsr.text.tokenizer import TokenConfig, Tokenizer

# Our module names and theirs. Where several are listed, ours is their concatenation.
_ENCODER = {
    "fusion.project.audio": "feature_extractor_audio.proj",
    "fusion.project.video": "feature_extractor_video.proj",
    "fusion.norm": "layer_norm",
    "encoder.project": "post_extract_proj",
    "encoder.norm": "encoder.layer_norm",
}
_FAIRSEQ_LAYER = {
    "attention.norm": "self_attn_layer_norm",
    "attention.qkv": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
    "attention.merge": "self_attn.out_proj",
    "self_attention.norm": "self_attn_layer_norm",
    "self_attention.query_key_value": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
    "self_attention.out": "self_attn.out_proj",
    "memory_attention.norm": "encoder_attn_layer_norm",
    "memory_attention.query": "encoder_attn.q_proj",
    "memory_attention.key_value": "encoder_attn.k_proj encoder_attn.v_proj",
    "memory_attention.out": "encoder_attn.out_proj",
    "feed_forward.norm": "final_layer_norm",
    "feed_forward.expand": "fc1",
    "feed_forward.contract": "fc2",
}
_PORTED_LAYER = {
    "attention.norm": "layer_norm",
    "attention.qkv": "attention.q_proj attention.k_proj attention.v_proj",
    "attention.merge": "attention.out_proj",
    "feed_forward.norm": "final_layer_norm",
    "feed_forward.expand": "feed_forward.intermediate_dense",
    "feed_forward.contract": "feed_forward.output_dense",
}
_FAIRSEQ_HEADS = {
    "heads.decoder.embedding.weight": "decoder.embed_tokens.weight",
    "heads.decoder.norm.weight": "decoder.layer_norm.weight",
    "heads.decoder.norm.bias": "decoder.layer_norm.bias",
    "heads.decoder.output.weight": "decoder.embed_out",
    "heads.decoder.output.bias": "decoder.output_bias",
    "heads.units.predict.weight": "final_proj.weight",
    "heads.units.predict.bias": "final_proj.bias",
    "heads.units.codebook": "label_embs_concat",
}
# The settings that the weights do not show, with their defaults and the values that are supported.
_PRETRAINING = {
    "layer_norm_first": (False, True),
    "activation_fn": ("gelu", "gelu"),
    "modality_fuse": ("concat", "concat"),
    "conv_pos_groups": (16, 16),
}
_FINE_TUNING = {
    "decoder_normalize_before": (False, True),
    "no_token_positional_embeddings": (False, False),
    "activation_fn": ("relu", "relu"),
}
_END = 2  # the id of </s> in every fairseq dictionary


class _EncoderLayout(CheckpointLayout):
    """The frontends and the encoder, whose keys start with `prefix`."""

    name = "AV-HuBERT"
    layer_modules: dict[str, str]
    positions: str  # the module of the convolutional position encoding

    def __init__(self, weights: Weights, file: Path, prefix: str, unused: tuple[str, ...]) -> None:
        self.prefix = prefix
        own = {key: x for key, x in weights.items() if not key.endswith(("mask_emb", *unused))}
        _fold_weight_norm(own, prefix + self.positions)
        super().__init__(own, file)

    def encoder_config(self, heads: int, head_configs: dict[str, Any]) -> dict[str, Any]:
        """The config of a saved model, except for its tokens, streams and search."""
        prefix, expand = self.prefix, self.layer_modules["feed_forward.expand"]
        dim, stacked = self.shape(f"{prefix}feature_extractor_audio.proj.weight", 2)
        video = self.resnet(f"{prefix}feature_extractor_video.resnet.", "video")
        if video["activation"] != "prelu":
            video["activation"] = "relu"
        encoder = {
            "name": "transformer",
            "dim": dim,
            "heads": heads,
            "layers": self.count(f"{prefix}encoder.layers.{{}}."),
            "feedforward": self.shape(f"{prefix}encoder.layers.0.{expand}.weight", 2)[0],
            "activation": "gelu",
            "position_kernel": self.shape(f"{prefix}{self.positions}.weight", 3)[2],
        }
        model = {
            "frontends": {"video": video, "audio": {"name": "stacked_frames"}},
            "fusion": {"name": "projected_concat", "width": dim},
            "encoder": encoder,
            "heads": head_configs,
        }
        return {"model": model, "audio": {"kind": "fbank", "bins": stacked // 4}}

    def sources(self, key: str) -> list[str]:
        module, _, kind = key.rpartition(".")
        match module.split(".", 3):
            case ["heads", *_]:
                return self.head_sources(key)
            case ["frontends", *_]:
                names = [f"feature_extractor_video.resnet.{resnet_source(key)}"]
            case ["encoder", "layers", number, name]:
                modules = self.layer_modules[name].split()
                names = [f"encoder.layers.{number}.{each}.{kind}" for each in modules]
            case ["encoder", "positions"]:
                names = [f"{self.positions}.{kind}"]
            case _:
                names = [f"{_ENCODER[module]}.{kind}"]
        return [self.prefix + name for name in names]

    def head_sources(self, key: str) -> list[str]:
        raise NotImplementedError


class AVHubertLayout(_EncoderLayout):
    """Meta's checkpoints. `extras` holds their settings and their dictionary of tokens."""

    layer_modules, positions = _FAIRSEQ_LAYER, "encoder.pos_conv.0"

    def __init__(self, weights: Weights, file: Path, extras: dict[str, Any]) -> None:
        self.extras, embedding = extras, weights.get("decoder.embed_tokens.weight")
        self.is_fine_tuned = embedding is not None
        if embedding is None:
            super().__init__(weights, file, "", ())
            return
        # The output layer has no bias, and is usually the embedding.
        bias = torch.zeros(len(embedding))
        output = {"decoder.embed_out": embedding.clone(), "decoder.output_bias": bias}
        unused = "label_embs_concat", "_float_tensor"
        super().__init__({**output, **weights}, file, "encoder.w2v_model.", unused)

    def config(self, settings: Path | None) -> dict[str, Any]:
        if settings:
            raise UserError(f"{self.file}: holds its own settings; leave out --config")
        pretraining = self._stored("cfg", *["model", "w2v_args"] * self.is_fine_tuned, "model")
        self._require(pretraining, _PRETRAINING)
        self._require(task := self._stored("cfg", "task"), {"normalize": (False, True)})
        heads = pretraining.get("encoder_attention_heads", 12)
        if not self.is_fine_tuned:
            units, dim = self.shape("label_embs_concat", 2)
            head = {"name": "masked_units", "units": units, "dim": dim}
            return self.encoder_config(heads, {"units": head}) | {"streams": ["v", "a", "av"]}
        self._require(fine_tuning := self._stored("cfg", "model"), _FINE_TUNING)
        size, dim = self.shape("decoder.embed_tokens.weight", 2)
        decoder = {
            "name": "transformer_decoder",
            "dim": dim,
            "heads": fine_tuning.get("decoder_attention_heads", 4),
            "layers": self.count("decoder.layers.{}."),
            "feedforward": self.shape("decoder.layers.0.fc1.weight", 2)[0],
            "end": _END,
            "positions": "fairseq",
        }
        modalities = task.get("modalities", ["audio", "video"])
        return self.encoder_config(heads, {"decoder": decoder}) | {
            "streams": ["".join(sorted(name[0] for name in modalities))],
            "tokens": {"kind": "sentencepiece", "size": size},
            "search": {"beam": 50, "length_normalised": True},
        }

    def _stored(self, *path: str) -> dict[str, Any]:
        """The section of the checkpoint's settings that the keys in `path` lead to."""
        try:
            return dict(reduce(getitem, path, self.extras))
        except (KeyError, TypeError):
            raise KeyError(".".join(path)) from None

    def _require(self, section: dict[str, Any], settings: dict[str, tuple[Any, Any]]) -> None:
        for key, (default, supported) in settings.items():
            check_setting(self.file, key, section.get(key, default), supported)

    def tokenizer(self, path: Path | None, config: TokenConfig) -> Tokenizer:
        if path:
            raise UserError(f"{self.file}: holds its own tokens; leave out --tokens")
        if not self.is_fine_tuned:
            return Tokenizer(config, ["<blank>"])
        try:
            symbols = self.extras["task_state"]["target_dictionary"].state["symbols"]
        except (AttributeError, KeyError, TypeError):
            symbols = []
        if len(symbols) != config.size:
            raise UserError(f"{self.file}: lacks the decoder's dictionary; give a whole checkpoint")
        return Tokenizer(config, ["<blank>", *symbols[1:]])  # in place of <s>, which is never used

    def head_sources(self, key: str) -> list[str]:
        module, _, kind = key.rpartition(".")
        match module.split(".", 4):
            case ["heads", "decoder", "layers", number, name]:
                return [f"decoder.layers.{number}.{x}.{kind}" for x in _FAIRSEQ_LAYER[name].split()]
        return [_FAIRSEQ_HEADS[key]]

    def convert_tensor(self, key: str, theirs: Tensor) -> Tensor:
        is_embedding = key == "heads.decoder.embedding.weight"
        if is_embedding and self._stored("cfg", "model").get("no_scale_embedding", True):
            return theirs.float() / theirs.shape[1] ** 0.5  # our decoder always scales it
        return theirs


class CocktailLayout(_EncoderLayout):
    """The port of AVSRCocktail (Nguyen et al., 2025). `config.json` has its numbers of heads."""

    layer_modules, positions = _PORTED_LAYER, "encoder.pos_conv_embed.conv"

    def __init__(self, weights: Weights, file: Path) -> None:
        super().__init__(weights, file, "encoder.", ("label_embs_concat",))

    def config(self, settings: Path | None) -> dict[str, Any]:
        path = settings or self.file.with_name("config.json")
        if not (settings or path.exists()):
            raise UserError(f"{self.file}: needs its settings; put its config.json beside it")
        values = Settings(path)
        values.require("hidden_act", "gelu", "gelu")
        values.require("num_conv_pos_embedding_groups", 16, 16)
        view = {"av": "av", "video": "v", "audio": "a"}
        heads = espnet.heads_config(self, values.values.get("dheads", 16))
        heads["decoder"]["dim"] = self.shape("decoder.embed.0.weight", 2)[1]
        return self.encoder_config(values.values.get("num_attention_heads", 16), heads) | {
            "streams": [view[values.require("modality", "av", *view)]],
            "tokens": {"kind": "sentencepiece", "size": self.shape("ctc.ctc_lo.weight", 2)[0]},
            "search": {"beam": 3, "ctc_weight": 0.1},
        }

    def tokenizer(self, path: Path | None, config: TokenConfig) -> Tokenizer:
        if not path:
            raise UserError(f"{self.file}: needs its list of units; add --tokens UNITS.txt")
        return espnet.make_tokenizer(espnet.read_units(path), config, path, self.file)

    def head_sources(self, key: str) -> list[str]:
        module, _, kind = key.rpartition(".")
        return [f"{each}.{kind}" for each in espnet.head_modules(module)]


def _fold_weight_norm(weights: dict[str, Tensor], module: str) -> None:
    """Replace a convolution's magnitude and direction, under either of torch's names for them."""
    for pair in ("weight_g", "weight_v"), [f"parametrizations.weight.original{n}" for n in (0, 1)]:
        if all(f"{module}.{name}" in weights for name in pair):
            magnitude, direction = (weights.pop(f"{module}.{name}").float() for name in pair)
            norms = torch.linalg.vector_norm(direction, dim=(0, 1), keepdim=True)
            weights[f"{module}.weight"] = magnitude * direction / norms
