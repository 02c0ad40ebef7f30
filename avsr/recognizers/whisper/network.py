"""Whisper's encoder and decoder behind one interface, so that decoding is written only once.

B counts clips or hypotheses. A step is 20 ms of the encoder's output, and a video frame has two.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from avsr.clock import FPS
from avsr.data.mel import mel_power
from avsr.search.config import Precision

if TYPE_CHECKING:
    import torch

WINDOW = 30 * FPS  # the video frames that the encoder was trained to read at once
STEPS_PER_FRAME = 2
_FFT, _HOP = 400, 160


@dataclass(frozen=True)
class Architecture:
    """The name or folder of a Whisper model, with its `config.json`."""

    name: str
    config: dict[str, Any]
    alignment_heads: list[tuple[int, int]]  # the (layer, head) pairs that time the words


class Decoder(Protocol):
    """The decoder at work on encoded sound. It remembers the tokens that it has been given."""

    def __call__(self, tokens: np.ndarray, outputs: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Read the next (B, U) tokens. B may exceed 1 for a single clip, to score hypotheses.

        Returns the (B, outputs, vocabulary) logits after each of the last `outputs` tokens, and
        the alignment heads' (B, heads, steps) cross-attention at the last token.
        """

    def drop(self, row: int) -> None:
        """Take a clip that is finished out of the batch. The later rows move up."""

    def restart(self) -> None:
        """Forget the tokens, but keep the encoded sound."""


class Network(Protocol):
    batch_size: int  # the number of clips that it is best given at once

    def encode(self, features: np.ndarray) -> Decoder:
        """Encode (B, bins, 2 steps) log-mel features, and return a decoder that attends to them."""


def load_network(
    architecture: Architecture, device: "torch.device | None", precision: Precision
) -> Network:
    """On a CPU the default is int8 in ONNX Runtime. A GPU and the other precisions use torch."""
    if device is None and _may_have_gpu():
        from avsr.models.device import choose_device

        device = choose_device()
    if precision in ("auto", "int8") and (device is None or device.type == "cpu"):
        from avsr.recognizers.whisper.int8_network import Int8Network

        return Int8Network(architecture)
    from avsr.recognizers.whisper.torch_network import TorchNetwork

    return TorchNetwork(architecture, device, precision)


def _may_have_gpu() -> bool:
    """Whether NVIDIA's or AMD's driver is there. Asking torch would cost a second and 200 MB."""
    devices = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")
    return bool(shutil.which("nvidia-smi")) or any(Path(each).exists() for each in devices)


def log_mel(samples: np.ndarray, bins: int) -> np.ndarray:
    """Whisper's (bins, N / 160) features of N samples."""
    x = np.log10(mel_power(np.pad(samples, (0, _FFT)), bins, "reflect").clip(min=1e-10))
    return np.maximum(x, x.max() - 8)[:, : len(samples) // _HOP] / 4 + 1
