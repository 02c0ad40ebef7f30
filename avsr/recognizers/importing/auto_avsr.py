"""Infers an Auto-AVSR (Ma et al., 2023) checkpoint's architecture, and maps its keys to ours."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import Tensor

from avsr.errors import UserError
from avsr.recognizers.importing import espnet
from avsr.recognizers.importing.files import Settings, Weights
from avsr.recognizers.importing.layout import ACTIVATIONS, CheckpointLayout, resnet_source
from avsr.text.tokenizer import WORD_START, TokenConfig, Tokenizer

_SEARCH = {"beam": 40, "pre_beam": 60, "ctc_weight": 0.1, "lm_in_pre_beam": False}
_PUBLISHED = {"dim": 768, "heads": 12, "layers": 12}  # releases of this size share their settings

# Our module names and Auto-AVSR's. Where several are listed, ours is their concatenation.
_ENCODER_LAYER = {
    "before.norm": "norm_ff_macaron",
    "before.expand": "feed_forward_macaron.w_1",
    "before.contract": "feed_forward_macaron.w_2",
    "attention.norm": "norm_mha",
    "attention.qkv": "self_attn.linear_q self_attn.linear_k self_attn.linear_v",
    "attention.merge": "self_attn.linear_out",
    "attention.position": "self_attn.linear_pos",
    "attention": "self_attn",
    "convolution.norm": "norm_conv",
    "convolution.expand": "conv_module.pointwise_cov1",
    "convolution.depthwise": "conv_module.depthwise_conv",
    "convolution.batch_norm": "conv_module.norm",
    "convolution.contract": "conv_module.pointwise_cov2",
    "after.norm": "norm_ff",
    "after.expand": "feed_forward.w_1",
    "after.contract": "feed_forward.w_2",
    "norm": "norm_final",
}
_FUSION = {"fusion.expand": "fusion.fc1", "fusion.contract": "fusion.fc2"}
_BIASES = {"content_bias": "pos_bias_u", "position_bias": "pos_bias_v"}


@dataclass(frozen=True)
class Branch:
    """The state-dict prefixes of the modules of one modality, video or audio."""

    frontend: str
    project: str
    encoder: str


class AutoAVSRLayout(CheckpointLayout):
    """Reads both the older checkpoints, with the frontend inside the encoder, and newer ones."""

    name = "Auto-AVSR"

    def __init__(self, weights: Weights, file: Path) -> None:
        super().__init__(weights, file)
        self.settings: Settings | None = None
        self.older = self.has("encoder.frontend.")
        first = Branch("frontend", "proj_encoder", "encoder")
        if self.older:
            first = Branch("encoder.frontend", "encoder.embed.0", "encoder")
        self.branches = {"video" if self.has(f"{first.frontend}.frontend3D.") else "audio": first}
        if "video" in self.branches and self.has("aux_encoder."):
            second = Branch("aux_encoder.frontend", "aux_encoder.embed.0", "aux_encoder")
            self.branches["audio"] = second

    def config(self, settings: Path | None) -> dict[str, Any]:
        model = self._model()
        if self.older:
            self._apply_settings(model, settings)
        elif settings:
            raise UserError(f"{self.file}: its weights tell every setting; leave out --config")
        return {
            "model": model,
            "streams": ["".join(sorted(name[0] for name in self.branches))],
            "tokens": {"kind": "sentencepiece", "size": self.shape("ctc.ctc_lo.weight", 2)[0]},
            "audio": {"kind": "waveform"},
            "search": _SEARCH,
        }

    def _model(self) -> dict[str, Any]:
        frontends = {name: self.resnet(f"{x.frontend}.", name) for name, x in self.branches.items()}
        encoders = {name: self._encoder(each.encoder) for name, each in self.branches.items()}
        heads = espnet.heads_config(self, next(iter(encoders.values()))["heads"])
        model = dict[str, Any](frontends=frontends, stream_encoders=encoders, heads=heads)
        if len(frontends) > 1:
            dim, hidden = self.shape("fusion.fc2.weight", 2)
            norm = "layer" if self.has("fusion.norm1.") else "batch"
            model["fusion"] = {"name": "concat", "hidden": hidden, "dim": dim, "norm": norm}
        return model

    def _encoder(self, prefix: str) -> dict[str, Any]:
        layer = f"{prefix}.encoders.0"
        heads, size = self.shape(f"{layer}.self_attn.pos_bias_u", 2)
        return {
            "name": "conformer",
            "dim": heads * size,
            "heads": heads,
            "layers": self.count(f"{prefix}.encoders.{{}}."),
            "feedforward": self.shape(f"{layer}.feed_forward.w_1.weight", 2)[0],
            "kernel": self.shape(f"{layer}.conv_module.depthwise_conv.weight", 3)[2],
        }

    def _apply_settings(self, model: dict[str, Any], path: Path | None) -> None:
        """Check and apply the older code's settings that cannot be inferred from the weights."""
        beside = self.file.with_name("model.json")
        if not (path or beside.exists()):
            if all(_PUBLISHED.items() <= x.items() for x in model["stream_encoders"].values()):
                return
            raise UserError(
                f"{self.file}: the weights do not tell which relative positions and activation it "
                "was trained with; put its model.json beside it (see docs/importing.md)"
            )
        self.settings = settings = Settings(path or beside)
        # Without this key, the original takes ESPnet's legacy positions.
        settings.require("rel_pos_type", None, "latest")
        for prefix, frontend in zip(("", "aux_"), model["frontends"].values(), strict=False):
            settings.require(f"{prefix}transformer_encoder_attn_layer_type", "rel_mha", "rel_mha")
            settings.require(f"{prefix}zero_triu", False, False)
            if frontend["name"] == "resnet1d":
                settings.require(f"{prefix}a_upsample_ratio", 1, 1)
                kind = settings.require(f"{prefix}relu_type", "swish", *ACTIVATIONS)
                frontend["activation"] = ACTIVATIONS[kind]
            else:  # their stem always has swish, and our resnet3d has one activation throughout
                settings.require(f"{prefix}relu_type", "swish", "swish")
        # The code that reads ESPnet's model.json gives the decoder the encoder's number of heads.
        if not settings.is_from_espnet:
            decoder = model["heads"]["decoder"]
            decoder["heads"] = settings.values.get("dheads", decoder["heads"])

    def tokenizer(self, path: Path | None, config: TokenConfig) -> Tokenizer:
        if path:
            units = espnet.read_units(path)
        # A subword model's settings can hold a list of characters too, which it does not use.
        elif self.settings and (units := _characters(self.settings)):
            path = self.settings.path
        else:
            raise UserError(f"{self.file}: needs its list of units; add --tokens UNITS.txt")
        return espnet.make_tokenizer(units, config, path, self.file)

    def convert_tensor(self, key: str, theirs: Tensor) -> Tensor:
        if ".project." in key and theirs.ndim:  # the original scales this layer's output
            return theirs.float() * len(theirs) ** 0.5
        return theirs

    def sources(self, key: str) -> list[str]:
        if key.startswith("frontends."):
            return [f"{self.branches[key.split('.')[1]].frontend}.{resnet_source(key)}"]
        module, _, kind = key.rpartition(".")
        return [f"{each}.{_BIASES.get(kind, kind)}" for each in self._modules(module)]

    def _modules(self, module: str) -> list[str]:
        match module.split(".", 4):
            case ["stream_encoders", stream, "project"]:
                return [self.branches[stream].project]
            case ["stream_encoders", stream, "norm"]:
                return [f"{self.branches[stream].encoder}.after_norm"]
            case ["stream_encoders", stream, "layers", number, name]:
                layer = f"{self.branches[stream].encoder}.encoders.{number}"
                return [f"{layer}.{each}" for each in _ENCODER_LAYER[name].split()]
            case ["heads", *_]:
                return espnet.head_modules(module)
            case ["fusion", "norm"]:
                return ["fusion.norm1" if self.has("fusion.norm1.") else "fusion.bn1"]
        return [_FUSION[module]]


def _characters(settings: Settings) -> list[str]:
    """A character model's tokens, without the blank and the end of the sentence, if listed."""
    tokens = settings.values.get("char_list")
    if settings.values.get("labels_type", "char") != "char" or not tokens:
        return []
    is_text = isinstance(tokens, list) and all(isinstance(each, str) for each in tokens)
    if not is_text or any(each.split() != [each] for each in tokens):
        raise UserError(f"{settings.path}: char_list is not a list of tokens; copy the file again")
    return [WORD_START if each == "<space>" else each for each in tokens[1:-1]]
