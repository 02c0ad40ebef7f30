"""Imports the word classifiers of mpc001/Lipreading_using_Temporal_Convolutional_Networks."""

import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

from torch import Tensor

from avsr.console import log
from avsr.errors import UserError
from avsr.files import read_text
from avsr.recognizers.importing.files import Settings, Weights
from avsr.recognizers.importing.layout import ACTIVATIONS, CheckpointLayout, resnet_source
from avsr.text.tokenizer import WORD_START, TokenConfig, Tokenizer

_MULTISCALE = "tcn.mb_ms_tcn.network."
_SINGLE = "tcn.tcn_trunk.network."
_DENSE = "tcn.tcn_trunk.features."

# Every released model that has one of these encoders and no PReLU has swish.
_RELEASED = (
    {"name": "mstcn", "dim": 768, "layers": 4, "kernels": [3, 5, 7], "depthwise": False},
    {
        "name": "dctcn",
        "blocks": 4,
        "layers": 3,
        "growth": 384,
        "transition": 512,
        "kernels": [3, 5, 7],
        "squeeze": 16,
    },
)
_RELEASED_DILATIONS = [1, 2, 5]

# Our module names, and their names or nn.Sequential indices. A branch is the convolution of one
# kernel size, and "taps" is the depthwise part of a depthwise-separable convolution.
_IN_MULTISCALE = {"conv": "conv", "norm": "batchnorm", "activation": "non_lin"}
_IN_DENSE = {"conv": "net.0", "norm": "net.1", "activation": "net.3"}
_IN_SINGLE = {"conv": "conv", "norm": "batchnorm", "activation": "relu"}
_PLACES_IN_SEPARABLE = {
    "taps": 0,
    "taps.norm": 1,
    "taps.activation": 3,
    "conv": 4,
    "norm": 5,
    "activation": 6,
}
_SEPARABLE_LAYER = 8  # modules per layer in a single-kernel block's nn.Sequential of two layers


class TCNLayout(CheckpointLayout):
    """Checkpoints with a ResNet and a single-scale, multi-scale or densely connected TCN."""

    name = "a TCN word model"

    def __init__(self, weights: Weights, file: Path) -> None:
        super().__init__(weights, file)
        if self.has("trunk.0."):
            raise UserError(
                f"{file}: has a ShuffleNet trunk, which avsr does not build; give a checkpoint "
                "with a ResNet, such as lrw_resnet18_mstcn_video.pth"
            )
        self.stream = "video" if self.has("frontend3D.") else "audio"
        self.dense, self.single = self.has(_DENSE), self.has(_SINGLE)
        self.blocks = _SINGLE if self.single else _MULTISCALE
        self.depthwise = self.has(f"{_MULTISCALE}0.cbcr0_0.conv.0.") or (
            self.single and not self.has(f"{_SINGLE}0.conv1.")
        )
        first = f"{_DENSE}denseblock1.denselayer1" if self.dense else f"{self.blocks}0"
        self.branches = range(self.count(f"{first}.cbcr0_{{}}."))
        if self.single and not self.depthwise:  # such a block saves each module under two names
            self.weights = {k: x for k, x in weights.items() if not re.match(r"tcn\..*\.net\.", k)}

    def config(self, settings: Path | None) -> dict[str, Any]:
        frontend = self.resnet("", self.stream)
        encoder = self._dctcn() if self.dense else self._mstcn()
        prelu = frontend["activation"] == "prelu"
        activation, dilations = (
            self._from_settings(Settings(settings), prelu)
            if settings
            else self._from_released_models(encoder, prelu)
        )
        frontend["activation"] = encoder["activation"] = activation
        model = {"frontends": {self.stream: frontend}, "encoder": encoder}
        if self.dense:
            encoder["dilations"] = dilations
            inputs = self.shape(f"{_DENSE}transition0.conv.weight", 3)[1]
            model["word_boundary"] = inputs == frontend["widths"][-1] + 1
        elif self.depthwise and not self.single and activation == "silu":
            encoder["branch_activation"] = "relu"  # these branches of the original have no swish
        return {
            "model": model | {"heads": {"word": {"name": "classifier"}}},
            "streams": [self.stream[0]],
            "tokens": {"kind": "word", "size": self.shape("tcn.tcn_output.weight", 2)[0] + 1},
            "audio": {"kind": "waveform"},
        }

    def _mstcn(self) -> dict[str, Any]:
        return {
            "name": "mstcn",
            "dim": self.shape("tcn.tcn_output.weight", 2)[1],
            "layers": self.count(f"{self.blocks}{{}}."),
            "kernels": self._kernels(f"{self.blocks}0"),
            "depthwise": self.depthwise,
        }

    def _dctcn(self) -> dict[str, Any]:
        first = f"{_DENSE}denseblock1.denselayer1"
        return {
            "name": "dctcn",
            "blocks": self.count(f"{_DENSE}denseblock{{}}.", 1),
            "layers": self.count(f"{_DENSE}denseblock1.denselayer{{}}.", 1),
            "growth": self.shape(f"{first}.cbcr0_0.net.0.weight", 3)[0] * len(self.branches),
            "transition": self.shape(f"{_DENSE}transition0.conv.weight", 3)[0],
            "kernels": self._kernels(first),
            "squeeze": 16 if self.has(f"{first}.cbcr0_se_0.") else None,
        }

    def _kernels(self, block: str) -> list[int]:
        module = "taps" if self.depthwise else "conv"
        names = (self._in_branch(0, branch, module) for branch in self.branches)
        return [self.shape(f"{block}.{name}.weight", 3)[2] for name in names]

    def _from_settings(self, settings: Settings, prelu: bool) -> tuple[str, Any]:
        """Read the activation and any dilations, which cannot be inferred from the weights."""
        settings.require("backbone_type", "resnet", "resnet")
        kind = settings.require("relu_type", None, *(["prelu"] if prelu else ["swish", "relu"]))
        # The original builds a DC-TCN only where this key is missing.
        if self.dense == bool(settings.values.get("tcn_num_layers")):
            raise UserError(
                f"{settings.path}: describes another kind of TCN than {self.file} holds; give the "
                "JSON file that it was trained with"
            )
        dilations = settings.values.get("densetcn_dilation_size_set")
        if self.dense and not dilations:
            raise UserError(f"{settings.path}: has no densetcn_dilation_size_set; add it")
        return ACTIVATIONS[kind], dilations

    def _from_released_models(self, encoder: dict[str, Any], prelu: bool) -> tuple[str, Any]:
        assumptions = {} if prelu else {"activation": "swish"}
        if self.dense:
            assumptions["dilations"] = str(_RELEASED_DILATIONS)
        if assumptions and encoder not in _RELEASED:
            raise UserError(
                f"{self.file}: the weights do not tell its {' or '.join(assumptions)}; give the "
                "JSON file that it was trained with as --config"
            )
        if assumptions:
            log.warning(
                "%s: taken to have %s, as the released models do; if it was trained otherwise, "
                "import it again with its JSON file as --config",
                self.file,
                " and ".join(f"{name} {value}" for name, value in assumptions.items()),
            )
        return "prelu" if prelu else "silu", _RELEASED_DILATIONS

    def tokenizer(self, path: Path | None, config: TokenConfig) -> Tokenizer:
        if path is None:
            raise UserError(f"{self.file}: needs its words; add --tokens 500WordsSortedList.txt")
        labels: dict[str, None] = {}
        for number, line in enumerate(read_text(path).split("\n"), 1):
            match normalize("NFC", line).split():
                case [label] if label in labels:
                    raise UserError(
                        f"{path}:{number}: {label!r} is repeated; give the unchanged list"
                    )
                case [label]:
                    labels[label] = None
                case [_, _, *_]:
                    raise UserError(
                        f"{path}:{number}: expected one word; give a list such as "
                        "500WordsSortedList.txt"
                    )
        if len(labels) != config.nominal_size - 1:
            raise UserError(
                f"{path}: has {len(labels)} words, but {self.file} was trained on "
                f"{config.nominal_size - 1}; give its own list, such as 500WordsSortedList.txt"
            )
        return Tokenizer(config, ["<blank>", *(WORD_START + label for label in labels)])

    def convert_tensor(self, key: str, theirs: Tensor) -> Tensor:
        if not (key.startswith("encoder.") and theirs.ndim == 3):
            return theirs
        return theirs.flatten(1).T if key.endswith(".taps") else theirs.mT.flatten(1)

    def sources(self, key: str) -> list[str]:
        if key.startswith("frontends."):
            return [resnet_source(key)]
        *module, kind = (f"{key}.weight" if key.endswith(".taps") else key).split(".")
        return [f"{each}.{kind}" for each in self._modules(module)]

    def _modules(self, module: list[str]) -> list[str]:
        match module:
            case ["encoder", "layers", number, *path]:
                return [f"{self.blocks}{number}.{each}" for each in self._in_block(path)]
            case ["encoder", "blocks", block, "layers", number, *path]:
                layer = f"{_DENSE}denseblock{int(block) + 1}.denselayer{int(number) + 1}"
                return [f"{layer}.{each}" for each in self._in_block(path)]
            case ["encoder", "blocks", block, name]:
                name = {"transition": "conv", "norm": "norm", "activation": "prelu"}[name]
                return [f"{_DENSE}transition{block}.{name}"]
            case ["encoder", "norm"]:
                return [f"{_DENSE}norm5"]
        return ["tcn.tcn_output"]

    def _in_block(self, path: list[str]) -> list[str]:
        layer = int(path[0] == "second")
        match path:
            case ["shortcut"]:
                return ["downsample"]
            case ["activation"]:
                return ["relu" if self.single else "relu_final"]
            case [_, "gates", branch, name]:
                return [f"cbcr0_se_{branch}.fc.{0 if name == 'squeeze' else 2}"]
            case [_, "branches", branch, name]:
                name = name if name in ("conv", "taps") else f"taps.{name}"
                return [self._in_branch(layer, int(branch), name)]
        return [self._in_branch(layer, branch, path[1]) for branch in self.branches]

    def _in_branch(self, layer: int, branch: int, name: str) -> str:
        if self.single and self.depthwise:
            return f"net.{layer * _SEPARABLE_LAYER + _PLACES_IN_SEPARABLE[name]}"
        if self.single:
            return f"{_IN_SINGLE[name]}{layer + 1}"
        if self.depthwise:
            return f"cbcr{layer}_{branch}.conv.{_PLACES_IN_SEPARABLE[name]}"
        return f"cbcr{layer}_{branch}.{(_IN_DENSE if self.dense else _IN_MULTISCALE)[name]}"
