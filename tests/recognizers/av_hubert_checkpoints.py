"""Small random checkpoints with the keys of AV-HuBERT, and of its port in AVSRCocktail."""

import sys
from types import ModuleType
from unittest.mock import patch

import torch

from tests.recognizers.checkpoints import checkpoint, frontend, linear

DIM, HIDDEN = 16, 12
SYMBOLS = ["<s>", "<pad>", "</s>", "<unk>", "\u2581go", "\u2581up", "s"]
_PORT_NAMES = {
    "pos_conv.0.weight_g": "pos_conv_embed.conv.parametrizations.weight.original0",
    "pos_conv.0.weight_v": "pos_conv_embed.conv.parametrizations.weight.original1",
    "pos_conv.0": "pos_conv_embed.conv",
    "self_attn_layer_norm": "layer_norm",
    "self_attn": "attention",
    "fc1": "feed_forward.intermediate_dense",
    "fc2": "feed_forward.output_dense",
}


def layer(name, *attentions):
    weights = linear(f"{name}.fc1", HIDDEN, DIM) | linear(f"{name}.fc2", DIM, HIDDEN)
    for attention in attentions:
        weights |= linear(f"{name}.{attention}_layer_norm", DIM)
        for part in ("q", "k", "v", "out"):
            weights |= linear(f"{name}.{attention}.{part}_proj", DIM, DIM)
    return weights | linear(f"{name}.final_layer_norm", DIM)


def encoder():
    torch.manual_seed(0)
    return (
        frontend("feature_extractor_video.resnet", "video")
        | linear("feature_extractor_video.proj", DIM, 6)
        | linear("feature_extractor_audio.proj", DIM, 104)
        | linear("layer_norm", 2 * DIM)
        | linear("post_extract_proj", DIM, 2 * DIM)
        | layer("encoder.layers.0", "self_attn")
        | linear("encoder.layer_norm", DIM)
        | {
            "encoder.pos_conv.0.weight_g": torch.rand(1, 1, 4),
            "encoder.pos_conv.0.weight_v": torch.randn(DIM, 1, 4),
            "encoder.pos_conv.0.bias": torch.randn(DIM),
            "mask_emb": torch.rand(104),
            "label_embs_concat": torch.rand(9, 4),
        }
    )


def pretrained():
    settings = {"layer_norm_first": True, "encoder_attention_heads": 2}
    return {
        "model": encoder() | linear("final_proj", 4, DIM),
        "cfg": {"model": settings, "task": {"normalize": True}},
    }


def fine_tuned():
    weights = {f"encoder.w2v_model.{key}": value for key, value in encoder().items()}
    weights |= layer("decoder.layers.0", "self_attn", "encoder_attn")
    weights |= linear("decoder.layer_norm", DIM)
    weights["decoder.embed_tokens.weight"] = torch.randn(len(SYMBOLS), DIM)
    weights["decoder.embed_positions._float_tensor"] = torch.zeros(1)
    settings = {"w2v_args": pretrained()["cfg"], "decoder_normalize_before": True}
    return {"model": weights, "cfg": {"model": settings, "task": {"normalize": True}}}


def ported():
    weights = {key: x for key, x in checkpoint().items() if key.startswith(("decoder.", "ctc."))}
    for key in ("ctc.ctc_lo", *(f"decoder.decoders.0.src_attn.linear_{x}" for x in "kv")):
        weights[f"{key}.weight"] = torch.randn(len(weights[f"{key}.weight"]), DIM)
    for key, value in encoder().items():
        for old, new in _PORT_NAMES.items():
            key = key.replace(old, new)
        weights[f"encoder.{key}"] = value
    return {f"avsr.{key}": value for key, value in weights.items()}


def save(content, path):
    """Pickle the tokens as an object of a stand-in for fairseq, which is gone afterwards."""
    module = ModuleType("fairseq")
    module.Dictionary = type("Dictionary", (), {"__module__": "fairseq"})
    dictionary = module.Dictionary()
    dictionary.symbols = SYMBOLS
    state = {"target_dictionary": dictionary} | content.get("task_state", {})
    with patch.dict(sys.modules, fairseq=module):
        torch.save(content | {"task_state": state}, path)
