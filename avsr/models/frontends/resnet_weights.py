"""Loads ResNet weights that have the key names of torchvision, timm and Auto-AVSR."""

import re
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from avsr.errors import UserError

_NAMES = {  # from the layer names of this package's residual block to those in the checkpoints
    "first.conv": "conv1",
    "first.norm": "bn1",
    "first_activation": "relu1",
    "second.conv": "conv2",
    "second.norm": "bn2",
    "second_activation": "relu2",
    "shortcut.conv": "downsample.0",
    "shortcut.norm": "downsample.1",
}


def torchvision_name(key: str) -> str:
    """Translate a state-dict key: `0.0.first.conv.weight` becomes `layer1.0.conv1.weight`."""
    stage, block, *path, kind = key.split(".")
    module = ".".join(path)
    return f"layer{int(stage) + 1}.{block}.{_NAMES.get(module, module)}.{kind}"


def load_imagenet_weights(stages: nn.Module, source: str) -> None:
    """Load the convolutions and batch norms of `stages` from a file or from Hugging Face."""
    try:
        theirs = load_file(_fetched(source))
    except SafetensorError as error:
        raise UserError(f"{source}: not a safetensors file ({error})") from None
    ours = stages.state_dict()
    names = {torchvision_name(key): key for key in ours if re.search(r"\.(conv|norm)\.", key)}
    wanted = {name: ours[key].shape for name, key in names.items()}
    found = {name: value.shape for name, value in theirs.items() if name.startswith("layer")}
    if misfits := sorted({name for name, _ in wanted.items() ^ found.items()}):
        raise UserError(
            f"{source}: does not fit this ResNet at {misfits[0]} and {len(misfits) - 1} more keys; "
            "keep the default widths, with blocks [2, 2, 2, 2] for ResNet-18 or [3, 4, 6, 3] for 34"
        )
    stages.load_state_dict({key: theirs[name] for name, key in names.items()}, strict=False)


def _fetched(source: str) -> Path:
    if (path := Path(source).expanduser()).is_file():
        return path
    if path.suffix == ".safetensors":
        raise UserError(f"{source}: no such file; correct the frontend's 'pretrained'")
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except (OSError, ValueError) as error:
        raise UserError(
            f"{source}: cannot fetch its model.safetensors ({type(error).__name__}); set "
            "'pretrained' to a repository such as timm/resnet18.a1_in1k, or to a copy of its file"
        ) from None
