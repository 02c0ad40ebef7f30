"""Auto-AVSR's keys and shapes: the network that they imply, and where each of our weights lies."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from avsr.models.frontends.resnet_weights import published_name

Weights = Mapping[str, Tensor]

# Our modules and theirs. Where there are several of theirs, ours holds them one after another.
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
_DECODER_LAYER = {
    "self_attention.norm": "norm1",
    "self_attention.query_key_value": "self_attn.linear_q self_attn.linear_k self_attn.linear_v",
    "self_attention.out": "self_attn.linear_out",
    "memory_attention.norm": "norm2",
    "memory_attention.query": "src_attn.linear_q",
    "memory_attention.key_value": "src_attn.linear_k src_attn.linear_v",
    "memory_attention.out": "src_attn.linear_out",
    "feed_forward.norm": "norm3",
    "feed_forward.expand": "feed_forward.w_1",
    "feed_forward.contract": "feed_forward.w_2",
}
_OTHERS = {
    "fusion.expand": "fusion.fc1",
    "fusion.contract": "fusion.fc2",
    "heads.ctc.output": "ctc.ctc_lo",
    "heads.decoder.embedding": "decoder.embed.0",
    "heads.decoder.norm": "decoder.after_norm",
    "heads.decoder.output": "decoder.output_layer",
}
_STEMS = {
    "video": {
        "stem.conv": "frontend3D.0",
        "stem.norm": "frontend3D.1",
        "stem_activation": "frontend3D.2",
    },
    "audio": {
        "stem.conv": "trunk.conv1",
        "stem.norm": "trunk.bn1",
        "stem_activation": "trunk.relu",
    },
}
_BIASES = {"content_bias": "pos_bias_u", "position_bias": "pos_bias_v"}


@dataclass(frozen=True)
class Branch:
    """The prefixes of one stream's keys."""

    frontend: str
    project: str
    encoder: str


class Layout:
    """Raises KeyError where a weight that tells a size is missing or has the wrong form."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.older = self._has("encoder.frontend.")
        first = Branch("frontend", "proj_encoder", "encoder")
        if self.older:
            first = Branch("encoder.frontend", "encoder.embed.0", "encoder")
        self.branches = {"video" if self._has(f"{first.frontend}.frontend3D.") else "audio": first}
        if "video" in self.branches and self._has("aux_encoder."):
            second = Branch("aux_encoder.frontend", "aux_encoder.embed.0", "aux_encoder")
            self.branches["audio"] = second

    def _has(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self.weights)

    def _count(self, pattern: str, first: int = 0) -> int:
        """How many numbered modules there are in a row, and at least one."""
        count = 1
        while self._has(pattern.format(first + count)):
            count += 1
        return count

    def shape(self, key: str, axes: int) -> tuple[int, ...]:
        if self.weights[key].ndim != axes or not self.weights[key].numel():
            raise KeyError(key)
        return tuple(self.weights[key].shape)

    def model(self) -> dict[str, Any]:
        """The `model` section of a config."""
        frontends = {name: self._frontend(name) for name in self.branches}
        encoders = {name: self._encoder(each.encoder) for name, each in self.branches.items()}
        decoder = {
            "name": "transformer_decoder",
            "weight": 0.9,
            "heads": next(iter(encoders.values()))["heads"],
            "layers": self._count("decoder.decoders.{}."),
            "feedforward": self.shape("decoder.decoders.0.feed_forward.w_1.weight", 2)[0],
            "end": self.shape("ctc.ctc_lo.weight", 2)[0] - 1,
        }
        heads = {"ctc": {"name": "ctc", "weight": 0.1}, "decoder": decoder}
        model = dict[str, Any](frontends=frontends, stream_encoders=encoders, heads=heads)
        if len(frontends) > 1:
            dim, hidden = self.shape("fusion.fc2.weight", 2)
            norm = "layer" if self._has("fusion.norm1.") else "batch"
            model["fusion"] = {"name": "concat", "hidden": hidden, "dim": dim, "norm": norm}
        return model

    def _frontend(self, stream: str) -> dict[str, Any]:
        prefix, video = self.branches[stream].frontend, stream == "video"
        axes = 4 if video else 3
        stem = self.shape(f"{prefix}.{_STEMS[stream]['stem.conv']}.weight", axes + video)
        count = self._count(f"{prefix}.trunk.layer{{}}.", 1)
        stages = [f"{prefix}.trunk.layer{stage + 1}" for stage in range(count)]
        return {
            "name": "resnet3d" if video else "resnet1d",
            "widths": [self.shape(f"{stage}.0.conv1.weight", axes)[0] for stage in stages],
            "blocks": [self._count(f"{stage}.{{}}.") for stage in stages],
            "kernel": stem[2:] if video else stem[2],
            "activation": "prelu" if self._has(f"{stages[0]}.0.relu1.") else "silu",
        }

    def _encoder(self, prefix: str) -> dict[str, Any]:
        layer = f"{prefix}.encoders.0"
        heads, size = self.shape(f"{layer}.self_attn.pos_bias_u", 2)
        return {
            "name": "conformer",
            "dim": heads * size,
            "heads": heads,
            "layers": self._count(f"{prefix}.encoders.{{}}."),
            "feedforward": self.shape(f"{layer}.feed_forward.w_1.weight", 2)[0],
            "kernel": self.shape(f"{layer}.conv_module.depthwise_conv.weight", 3)[2],
        }

    def sources(self, key: str) -> list[str]:
        """Their keys for one of ours."""
        if match := re.fullmatch(r"frontends\.(\w+)\.stages\.(.+)", key):
            return [f"{self.branches[match[1]].frontend}.trunk.{published_name(match[2])}"]
        module, _, kind = key.rpartition(".")
        return [f"{each}.{_BIASES.get(kind, kind)}" for each in self._modules(module)]

    def _modules(self, module: str) -> list[str]:
        match module.split(".", 4):
            case ["frontends", stream, *path]:
                return [f"{self.branches[stream].frontend}.{_STEMS[stream]['.'.join(path)]}"]
            case ["stream_encoders", stream, "project"]:
                return [self.branches[stream].project]
            case ["stream_encoders", stream, "norm"]:
                return [f"{self.branches[stream].encoder}.after_norm"]
            case ["stream_encoders", stream, "layers", number, name]:
                layer = f"{self.branches[stream].encoder}.encoders.{number}"
                return [f"{layer}.{each}" for each in _ENCODER_LAYER[name].split()]
            case ["heads", "decoder", "layers", number, name]:
                layer = f"decoder.decoders.{number}"
                return [f"{layer}.{each}" for each in _DECODER_LAYER[name].split()]
            case ["fusion", "norm"]:
                return ["fusion.norm1" if self._has("fusion.norm1.") else "fusion.bn1"]
        return [_OTHERS[module]]
