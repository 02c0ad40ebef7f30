"""Reading another project's checkpoint, and the settings that it was trained with."""

import json
import re
import warnings
from argparse import Namespace
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from avsr.errors import UserError
from avsr.files import read_text

Weights = Mapping[str, Tensor]


class ForeignObject:
    """Stands in for each object of fairseq's in a checkpoint, and only keeps its attributes."""

    def __init__(self, *arguments: object) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class Checkpoint(NamedTuple):
    weights: Weights
    extras: dict[str, Any]  # what fairseq stores beside them, such as "cfg"; empty for other files


def read_checkpoint(file: Path) -> Checkpoint:
    """Load a PyTorch or safetensors file, without running any code from it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            content = _load(file)
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"{file}: {error.strerror}; check the path") from None
    except Exception:  # noqa: BLE001 (the unpickler fails in many ways on a foreign file)
        raise UserError(
            f"{file}: not a PyTorch file of plain weights: it is damaged, still zipped, or holds "
            "objects that could run code; give the .pth file that holds the state_dict alone"
        ) from None
    extras: dict[str, Any] = {}
    if isinstance(content, dict) and content.keys() >= {"model", "task_state"}:
        content, extras = content.pop("model"), content
    elif isinstance(content, dict):
        content = content.get("state_dict", content.get("model_state_dict", content))
    if not (isinstance(content, dict) and content):
        raise UserError(f"{file}: holds no named weights; give the model's state_dict")
    if others := [str(key) for key, value in content.items() if not isinstance(value, Tensor)]:
        raise UserError(f"{file}: {list_keys(others)}: not weights; give the model's state_dict")
    # Remove the key prefixes that Lightning, DataParallel and copies on Hugging Face add.
    weights = {re.sub(r"^((model|module|avsr)\.)+", "", str(key)): x for key, x in content.items()}
    return Checkpoint(weights, extras)


def _load(file: Path) -> Any:
    with file.open("rb") as stream:
        start = stream.read(9)
    if start[8:] == b"{":  # the JSON header of safetensors follows the header's length
        return load_file(file)
    names = get_unsafe_globals_in_checkpoint(file) if start.startswith(b"PK") else []
    is_from_fairseq = any(name.startswith("fairseq.") for name in names)
    stand_ins = [(ForeignObject, name) for name in names if is_from_fairseq]
    # Lightning keeps the training's arguments beside the weights, as plain data.
    with safe_globals([Namespace, *stand_ins]):
        return torch.load(file, "cpu", weights_only=True)


class Settings:
    """The JSON file of settings that a checkpoint was trained with."""

    def __init__(self, path: Path) -> None:
        try:
            content = json.loads(read_text(path))
        except ValueError as error:
            raise UserError(f"{path}: not valid JSON ({error}); copy it again") from None
        values = content[-1] if isinstance(content, list) and content else content
        if not isinstance(values, dict):
            raise UserError(f"{path}: holds no settings; give the JSON file of this checkpoint")
        self.path, self.values = path, values
        self.is_from_espnet = isinstance(content, list)  # which writes [inputs, outputs, settings]

    def require(self, key: str, default: object, *supported: object) -> Any:
        """Return the value of `key`, which must be one of the `supported` values."""
        return check_setting(self.path, key, self.values.get(key, default), *supported)


def check_setting(file: Path, key: str, value: Any, *supported: object) -> Any:
    """Return `value`, the setting `key` in `file`, if it is one of the `supported` values."""
    if value not in supported:
        choices = " or ".join(map(json.dumps, supported))
        raise UserError(
            f"{file}: {key} is {json.dumps(value, default=str)}; this checkpoint can be imported "
            f"only if it was trained with {choices}"
        )
    return value


def list_keys(keys: Collection[str]) -> str:
    """Up to three of the keys, for an error message."""
    shown = ", ".join(repr(key[:80]) for key in sorted(keys)[:3])
    return f"{shown} and {len(keys) - 3} more" if len(keys) > 3 else shown
