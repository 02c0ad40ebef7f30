"""The base class that infers a third-party checkpoint's config and converts its weights."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from avsr.errors import UserError
from avsr.models.frontends.resnet_weights import torchvision_name
from avsr.recognizers.importing.files import Weights, list_keys
from avsr.text.tokenizer import TokenConfig, Tokenizer

ACTIVATIONS = {"swish": "silu", "relu": "relu", "prelu": "prelu"}  # their names and ours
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


class CheckpointLayout:
    """Maps the state dict of another project's model ("theirs") to that of an avsr model ("ours").

    Its methods raise KeyError if a weight from which a size is inferred is missing or malformed.
    """

    name: str  # of the model, for messages

    def __init__(self, weights: Weights, file: Path) -> None:
        self.weights, self.file = weights, file

    def config(self, settings: Path | None) -> dict[str, Any]:
        """Our model's config. The JSON file `settings` supplies what the shapes do not show."""
        raise NotImplementedError

    def tokenizer(self, path: Path | None, config: TokenConfig) -> Tokenizer:
        raise NotImplementedError

    def sources(self, key: str) -> list[str]:
        """The checkpoint's keys whose tensors, concatenated, make up our `key`."""
        raise NotImplementedError

    def convert_tensor(self, key: str, theirs: Tensor) -> Tensor:
        """Transpose or rescale one source tensor as our `key` needs it."""
        return theirs

    def has(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self.weights)

    def count(self, pattern: str, first: int = 0) -> int:
        """The number of consecutively numbered modules that match `pattern`; at least 1."""
        count = 1
        while self.has(pattern.format(first + count)):
            count += 1
        return count

    def shape(self, key: str, axes: int) -> tuple[int, ...]:
        if self.weights[key].ndim != axes or not self.weights[key].numel():
            raise KeyError(key)
        return tuple(self.weights[key].shape)

    def resnet(self, prefix: str, stream: str) -> dict[str, Any]:
        """The config of the frontend whose keys start with `prefix`."""
        video = stream == "video"
        axes = 4 if video else 3
        stem = self.shape(f"{prefix}{_STEMS[stream]['stem.conv']}.weight", axes + video)
        count = self.count(f"{prefix}trunk.layer{{}}.", 1)
        stages = [f"{prefix}trunk.layer{stage + 1}" for stage in range(count)]
        return {
            "name": "resnet3d" if video else "resnet1d",
            "widths": [self.shape(f"{stage}.0.conv1.weight", axes)[0] for stage in stages],
            "blocks": [self.count(f"{stage}.{{}}.") for stage in stages],
            "kernel": stem[2:] if video else stem[2],
            "activation": "prelu" if self.has(f"{stages[0]}.0.relu1.") else "silu",
        }

    def convert_weights(self, ours: Weights) -> dict[str, Tensor]:
        """The weights with our keys and shapes. Missing or unused ones are an error."""
        theirs, sources = self.weights, {key: self.sources(key) for key in ours}
        needed = {name: key for key, names in sources.items() for name in names}
        found = {x: self.convert_tensor(key, theirs[x]) for x, key in needed.items() if x in theirs}
        faults = {
            "missing": needed.keys() - theirs.keys(),
            "unexpected": theirs.keys() - needed.keys(),
            "wrong shape": [
                name
                for name, key in needed.items()
                if name in found and not _fits(found[name], ours[key], len(sources[key]))
            ],
            "not finite": [name for name, value in theirs.items() if not value.isfinite().all()],
        }
        if any(faults.values()):
            listed = "; ".join(
                f"{fault}: {list_keys(keys)}" for fault, keys in faults.items() if keys
            )
            raise UserError(
                f"{self.file}: does not fit {self.name} ({listed}); give a whole checkpoint of it"
            )
        weights = {}
        for key, names in sources.items():
            # Where batch norms are merged, the slice keeps one of their equal num_batches_tracked.
            value = torch.cat([found[name].flatten() for name in names])[: ours[key].numel()]
            weights[key] = value.to(ours[key].dtype).view(ours[key].shape)
        return weights


def _fits(theirs: Tensor, ours: Tensor, pieces: int) -> bool:
    if theirs.numel() * (pieces if ours.ndim else 1) != ours.numel():
        return False
    return ours.ndim < 2 or theirs.squeeze().shape[1:] == ours.squeeze().shape[1:]


def resnet_source(key: str) -> str:
    """The checkpoint's key, without its prefix, for one of our keys under `frontends`."""
    _, stream, name = key.split(".", 2)
    if name.startswith("stages."):
        return f"trunk.{torchvision_name(name.removeprefix('stages.'))}"
    module, _, kind = name.rpartition(".")
    return f"{_STEMS[stream][module]}.{kind}"
