"""ESPnet's CTC layer, transformer decoder and token list, which several checkpoints share."""

from pathlib import Path
from typing import Any

from avsr.errors import UserError
from avsr.files import read_text
from avsr.recognizers.importing.layout import CheckpointLayout
from avsr.text.tokenizer import WORD_START, TokenConfig, Tokenizer

# Our module names and ESPnet's. Where several are listed, ours is their concatenation.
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
    "heads.ctc.output": "ctc.ctc_lo",
    "heads.decoder.embedding": "decoder.embed.0",
    "heads.decoder.norm": "decoder.after_norm",
    "heads.decoder.output": "decoder.output_layer",
}


def heads_config(layout: CheckpointLayout, attention_heads: int) -> dict[str, Any]:
    """Our `model.heads` for the checkpoint's CTC layer and decoder."""
    decoder = {
        "name": "transformer_decoder",
        "weight": 0.9,
        "heads": attention_heads,
        "layers": layout.count("decoder.decoders.{}."),
        "feedforward": layout.shape("decoder.decoders.0.feed_forward.w_1.weight", 2)[0],
        "end": layout.shape("ctc.ctc_lo.weight", 2)[0] - 1,
    }
    return {"ctc": {"name": "ctc", "weight": 0.1}, "decoder": decoder}


def head_modules(module: str) -> list[str]:
    """The checkpoint's modules that make up one of ours under `heads`."""
    match module.split(".", 4):
        case ["heads", "decoder", "layers", number, name]:
            return [f"decoder.decoders.{number}.{each}" for each in _DECODER_LAYER[name].split()]
    return [_OTHERS[module]]


def make_tokenizer(units: list[str], config: TokenConfig, path: Path, file: Path) -> Tokenizer:
    """The tokenizer of the checkpoint `file`, from the `units` that were read from `path`."""
    if len(units) != config.nominal_size - 2:
        raise UserError(
            f"{path}: has {len(units)} units, but {file} was trained on "
            f"{config.nominal_size - 2}; give its own list, such as unigram5000_units.txt"
        )
    return Tokenizer(config, ["<blank>", *units, "<eos>"])


def read_units(path: Path) -> list[str]:
    units: dict[str, None] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (fields := line.split()):
            continue
        if fields[1:] != [str(len(units) + 1)]:
            raise UserError(
                f"{path}:{number}: expected a unit and the id {len(units) + 1}; give a list such "
                "as unigram5000_units.txt, which starts with '<unk> 1'"
            )
        unit = WORD_START if fields[0] == "<space>" else fields[0]
        if unit in units:
            raise UserError(f"{path}:{number}: {unit!r} is repeated; give the unchanged list")
        units[unit] = None
    return list(units)
