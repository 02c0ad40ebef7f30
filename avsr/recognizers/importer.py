"""An Auto-AVSR checkpoint to a saved model."""

import json
import warnings
from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from avsr.config import validate
from avsr.errors import UserError
from avsr.files import read_text, replacing
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.import_keys import Layout, Weights
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import WORD_START, Tokenizer

_SEARCH = {"beam": 40, "pre_beam": 60, "ctc_weight": 0.1}
_ACTIVATIONS = {"swish": "silu", "relu": "relu", "prelu": "prelu"}
_PUBLISHED = {"dim": 768, "heads": 12, "layers": 12}  # every release of this size is set up alike


def import_checkpoint(file: Path, tokens: Path, out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UserError(f"{out}: already exists; give a new or empty folder")
    units = _read_units(tokens)
    layout = Layout(_read_weights(file))
    try:
        parts = layout.model()
    except KeyError as error:
        raise UserError(
            f"{file}: not an Auto-AVSR checkpoint: it has no fitting {error.args[0]}, and its keys "
            f"are {_some(layout.weights)}; docs/importing.md lists what can be imported"
        ) from None
    if layout.older:
        _apply_settings(parts, file)
    outputs = layout.shape("ctc.ctc_lo.weight", 2)[0]
    values = {
        "model": parts,
        "streams": ["".join(sorted(name[0] for name in layout.branches))],
        "tokens": {"kind": "sentencepiece", "size": outputs},
        "audio": {"kind": "waveform"},
        "search": _SEARCH,
    }
    config = validate(SavedConfig, values, file)
    with torch.device("meta"):
        model = Model(config, outputs, source=file)
    model.load_state_dict(_converted(layout, model.state_dict(), file), assign=True)
    if len(units) != outputs - 2:
        raise UserError(
            f"{tokens}: has {len(units)} units, but {file} was trained on {outputs - 2}; give its "
            "own list, such as unigram5000_units.txt"
        )
    tokenizer = Tokenizer(config.tokens, ["<blank>", *units, "<eos>"])
    with replacing(out.resolve()) as draft:
        draft.mkdir()
        SavedModel(config, model, tokenizer).save(draft)


def _read_units(path: Path) -> list[str]:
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


def _read_weights(file: Path) -> Weights:
    try:
        # Lightning keeps the training's arguments beside the weights, as plain data.
        with (
            torch.serialization.safe_globals([Namespace]),
            warnings.catch_warnings(action="ignore"),
        ):
            content = torch.load(file, map_location="cpu", weights_only=True)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"{file}: {error.strerror}; check the path") from None
    except Exception:  # noqa: BLE001 (the unpickler fails in many ways on a foreign file)
        raise UserError(
            f"{file}: not a PyTorch file of plain weights: it is damaged, still zipped, or holds "
            "objects that could run code; give the .pth file that holds the state_dict alone"
        ) from None
    if isinstance(content, dict):
        content = content.get("state_dict", content)
    if not (isinstance(content, dict) and content):
        raise UserError(f"{file}: holds no named weights; give the model's state_dict")
    if others := [str(key) for key, value in content.items() if not isinstance(value, Tensor)]:
        raise UserError(f"{file}: {_some(others)}: not weights; give the model's state_dict")
    return {str(key).removeprefix("model."): value for key, value in content.items()}


def _apply_settings(parts: dict[str, Any], file: Path) -> None:
    """The older code has settings that leave no trace in the weights; `model.json` holds them."""
    path = file.with_name("model.json")
    if not path.exists():
        if all(_PUBLISHED.items() <= each.items() for each in parts["stream_encoders"].values()):
            return
        raise UserError(
            f"{file}: the weights do not tell which relative positions and activation it was "
            "trained with; put its model.json beside it (see docs/importing.md)"
        )
    try:
        content = json.loads(read_text(path))
    except ValueError as error:
        raise UserError(f"{path}: not valid JSON ({error}); copy it again") from None
    settings = content[-1] if isinstance(content, list) and content else content
    if not isinstance(settings, dict):
        raise UserError(f"{path}: holds no settings; give the model.json of this checkpoint")

    def require(key: str, default: object, *supported: object) -> Any:
        if (value := settings.get(key, default)) not in supported:
            choices = " or ".join(map(json.dumps, supported))
            raise UserError(
                f"{path}: {key} is {json.dumps(value)}; only a model trained with {choices} can "
                "be imported"
            )
        return value

    # Without this key, the original takes ESPnet's legacy positions.
    require("rel_pos_type", None, "latest")
    for prefix, frontend in zip(("", "aux_"), parts["frontends"].values(), strict=False):
        require(f"{prefix}transformer_encoder_attn_layer_type", "rel_mha", "rel_mha")
        require(f"{prefix}zero_triu", False, False)
        if frontend["name"] == "resnet1d":
            require(f"{prefix}a_upsample_ratio", 1, 1)
            kind = require(f"{prefix}relu_type", "swish", *_ACTIVATIONS)
            frontend["activation"] = _ACTIVATIONS[kind]
        else:  # its stem has swish whatever the trunk has, a mixture that resnet3d lacks
            require(f"{prefix}relu_type", "swish", "swish")
    decoder = parts["heads"]["decoder"]
    decoder["heads"] = settings.get("dheads", decoder["heads"])


def _converted(layout: Layout, ours: Weights, file: Path) -> dict[str, Tensor]:
    """Their weights under our keys and in our shapes. Every one of them must find its place."""
    theirs, sources = layout.weights, {key: layout.sources(key) for key in ours}
    needed = {name: key for key, names in sources.items() for name in names}
    faults = {
        "missing": needed.keys() - theirs.keys(),
        "unexpected": theirs.keys() - needed.keys(),
        "wrong shape": [
            name
            for name, key in needed.items()
            if name in theirs and not _fits(theirs[name], ours[key], len(sources[key]))
        ],
        "not finite": [name for name, value in theirs.items() if not value.isfinite().all()],
    }
    if any(faults.values()):
        found = "; ".join(f"{fault}: {_some(keys)}" for fault, keys in faults.items() if keys)
        raise UserError(f"{file}: does not fit Auto-AVSR ({found}); give a whole checkpoint of it")
    weights = {}
    for key, names in sources.items():
        value = torch.cat([theirs[name].flatten() for name in names])
        weights[key] = value.to(ours[key].dtype).view(ours[key].shape)
        if ".project." in key:  # the original scales this layer's output
            weights[key] *= len(ours[key]) ** 0.5
    return weights


def _fits(theirs: Tensor, ours: Tensor, pieces: int) -> bool:
    if theirs.numel() * pieces != ours.numel():
        return False
    return ours.ndim < 2 or theirs.squeeze().shape[1:] == ours.squeeze().shape[1:]


def _some(keys: Collection[str]) -> str:
    shown = ", ".join(repr(key[:80]) for key in sorted(keys)[:3])
    return f"{shown} and {len(keys) - 3} more" if len(keys) > 3 else shown
