"""Whisper's encoder as an audio frontend, without padding clips to 30 seconds.

The input is B clips of T video frames. Each frame has 640 samples and two encoder outputs.
"""

from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.audio_utils import mel_filter_bank
from transformers.models.whisper import WhisperConfig, modeling_whisper

from avsr.clock import SAMPLE_RATE
from avsr.data.mel import WHISPER_LEVEL
from avsr.data.spectrum import power_spectrum
from avsr.models.device import full_precision
from avsr.models.frontends.pretrained import (
    STEPS_PER_FRAME,
    Checkpoint,
    PretrainedFrontend,
    layers_to_keep,
)
from avsr.models.hub import load_hub_model
from avsr.models.parts import Rate

_FFT, _HOP = 400, 160


class WhisperCheckpoint(Checkpoint):
    model_type: ClassVar[str] = "whisper"

    d_model: PositiveInt
    encoder_layers: PositiveInt
    encoder_attention_heads: PositiveInt
    encoder_ffn_dim: PositiveInt
    num_mel_bins: PositiveInt = 80
    activation_function: str = "gelu"


class LogMel(nn.Module):
    """Whisper's log-mel features: (B, N) samples to (B, bins, N / 160)."""

    filters: Tensor

    def __init__(self, bins: int) -> None:
        super().__init__()
        filters = mel_filter_bank(
            _FFT // 2 + 1, bins, 0, SAMPLE_RATE / 2, SAMPLE_RATE, norm="slaney", mel_scale="slaney"
        )
        self.register_buffer("filters", torch.tensor(filters.T, dtype=torch.float32), False)

    def forward(self, samples: Tensor) -> Tensor:
        with torch.autocast(samples.device.type, enabled=False):
            # One FFT window of zeros gives the same maximum as Whisper's padding to 30 seconds.
            padded = F.pad(full_precision(samples), (0, _FFT))
            power = self.filters @ power_spectrum(padded, _FFT, _HOP, "reflect")
            x = power.clamp(min=1e-10).log10()
            x = x.maximum(x.amax((1, 2), keepdim=True) - 8)
            return x[..., : samples.shape[1] // _HOP] / 4 + 1


def encoder_states(encoder: Any, log_mel: Tensor, mask: Tensor) -> Iterator[Tensor]:
    """Yield the input of the first encoder layer, then each layer's output, as (B, 2 T, width).

    The library's own `forward` is not used, because it needs exactly 30 seconds and takes no mask.
    """
    x = log_mel * mask.repeat_interleave(2 * STEPS_PER_FRAME, 1)[:, None]
    x = F.gelu(encoder.conv2(F.gelu(encoder.conv1(x)))).mT
    yield (x := x + encoder.embed_positions.weight[: x.shape[1]])
    keys = mask.repeat_interleave(STEPS_PER_FRAME, 1)[:, None, None]
    for layer in encoder.layers:
        yield (x := layer(x, keys))


class WhisperEncoder(PretrainedFrontend):
    """Whisper audio frontend (Radford et al., 2022): (B, T, 640) samples to (B, T, dim).

    Args:
        layers: Keep only this many of the first transformer layers.
        dropout: The rate inside those layers, unless they are frozen.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        pretrained: WhisperCheckpoint,
        frozen: bool = True,
        layers: PositiveInt | None = None,
        weighted: bool = True,
        dim: PositiveInt = 128,
        dropout: Rate = 0.1,
    ) -> None:
        layers = layers_to_keep(layers, pretrained.encoder_layers)
        settings = pretrained.architecture | {"encoder_layers": layers, "dropout": dropout}
        encoder = modeling_whisper.WhisperEncoder(
            WhisperConfig.from_dict(settings, attn_implementation="sdpa")
        )
        del encoder.layer_norm  # the base class normalises each layer's output itself
        super().__init__(
            shape,
            pretrained,
            encoder,
            width=pretrained.d_model,
            layers=layers,
            frozen=frozen,
            weighted=weighted,
            dim=dim,
        )
        self.log_mel = LogMel(pretrained.num_mel_bins)

    def pretrained_network(self, name: str) -> nn.Module:
        return load_hub_model(modeling_whisper.WhisperModel, name).encoder

    def hidden_states(self, samples: Tensor, mask: Tensor) -> Iterator[Tensor]:
        return encoder_states(self.pretrained, self.log_mel(WHISPER_LEVEL * samples), mask)
