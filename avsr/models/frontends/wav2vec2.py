"""wav2vec 2.0 (Baevski et al., 2020), with post-norm (base) or pre-norm (large) layers."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import Wav2Vec2Config, Wav2Vec2Model

from avsr.clock import SAMPLES_PER_FRAME
from avsr.models.device import full_precision
from avsr.models.frontends.pretrained import (
    STEPS_PER_FRAME,
    Checkpoint,
    PretrainedFrontend,
    layers_to_keep,
)
from avsr.models.hub import load_hub_model
from avsr.models.parts import Rate

# The samples of one encoder output.
_HOP = SAMPLES_PER_FRAME // STEPS_PER_FRAME


class Wav2Vec2Checkpoint(Checkpoint):
    model_type: ClassVar[str] = "wav2vec2"

    hidden_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    intermediate_size: PositiveInt
    conv_dim: list[PositiveInt] = Field(default=[512] * 7)
    conv_kernel: list[PositiveInt] = Field(default=[10, 3, 3, 3, 3, 2, 2])
    conv_stride: list[PositiveInt] = Field(default=[5, 2, 2, 2, 2, 2, 2])
    conv_bias: bool = False
    feat_extract_norm: Literal["group", "layer"] = "group"
    feat_extract_activation: str = "gelu"
    num_conv_pos_embeddings: PositiveInt = 128
    num_conv_pos_embedding_groups: PositiveInt = 16
    do_stable_layer_norm: bool = False
    hidden_act: str = "gelu"
    layer_norm_eps: PositiveFloat = 1e-5
    adapter_attn_dim: PositiveInt | None = None


class Wav2Vec2(PretrainedFrontend):
    """wav2vec 2.0 audio frontend (Baevski et al., 2020): (B, T, 640) samples to (B, T, dim).

    Args:
        layers: Keep only this many of the first transformer layers.
        weighted: Use a learnt weighted sum of those layers, rather than the last one alone.
        dropout: The rate inside those layers, unless they are frozen.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        *,
        pretrained: Wav2Vec2Checkpoint,
        frozen: bool = True,
        layers: PositiveInt | None = None,
        weighted: bool = True,
        dim: PositiveInt = 128,
        dropout: Rate = 0.1,
    ) -> None:
        kernels, strides = pretrained.conv_kernel, pretrained.conv_stride
        equally_many = len(kernels) == len(strides) == len(pretrained.conv_dim)
        if math.prod(strides) != _HOP or not equally_many:
            raise ValueError(f"its convolutions must step {_HOP} samples in all; choose another")
        layers = layers_to_keep(layers, pretrained.num_hidden_layers)
        settings = pretrained.architecture | {"num_hidden_layers": layers, "mask_time_prob": 0.0}
        settings |= {f"{x}_dropout": dropout for x in ("hidden", "attention", "activation")}
        network = Wav2Vec2Model(Wav2Vec2Config.from_dict(settings, attn_implementation="sdpa"))
        if pretrained.do_stable_layer_norm:
            # This norm follows the last layer, and `hidden_states` does not apply it.
            del network.encoder.layer_norm
        super().__init__(
            shape,
            pretrained,
            _without_weight_norm(network),
            width=pretrained.hidden_size,
            layers=layers,
            frozen=frozen,
            weighted=weighted,
            dim=dim,
        )
        receptive_field = 1 + sum(
            (size - 1) * math.prod(strides[:at]) for at, size in enumerate(kernels)
        )
        # Padding with this many zero samples gives exactly two encoder outputs per video frame.
        self.margin = receptive_field - _HOP

    def pretrained_network(self, name: str) -> nn.Module:
        # With no masking there is no mask vector, which many checkpoints lack.
        model = load_hub_model(Wav2Vec2Model, name, mask_time_prob=0.0, mask_feature_prob=0.0)
        return _without_weight_norm(model)

    def hidden_states(self, samples: Tensor, mask: Tensor) -> Iterator[Tensor]:
        network, encoder = self.pretrained, self.pretrained.encoder
        x = F.pad(samples, (self.margin // 2, self.margin - self.margin // 2))[:, None]
        first, *others = network.feature_extractor.conv_layers
        if isinstance(first.layer_norm, nn.GroupNorm):
            x = _group_norm_layer(first, x, mask.sum(1) * SAMPLES_PER_FRAME + self.margin)
        else:
            x = first(x)
        for layer in others:
            x = layer(x)
        output_mask = mask.repeat_interleave(STEPS_PER_FRAME, 1)
        x = network.feature_projection(x.mT)[0] * output_mask[..., None]
        x = x + encoder.pos_conv_embed(x)
        if not network.config.do_stable_layer_norm:
            x = encoder.layer_norm(x)
        yield (x := encoder.dropout(x))
        for layer in encoder.layers:
            yield (x := layer(x, output_mask[:, None, None]))


def _group_norm_layer(layer: Any, x: Tensor, lengths: Tensor) -> Tensor:
    """Apply the first convolution layer, with the padding kept out of its group-norm statistics."""
    conv, norm = layer.conv, layer.layer_norm
    x = full_precision(conv(x))
    count = ((lengths - conv.kernel_size[0]) // conv.stride[0] + 1)[:, None, None]
    mean_weights = (torch.arange(x.shape[2], device=x.device) < count).to(x.dtype) / count
    with torch.autocast(x.device.type, enabled=False):
        x = x - x @ mean_weights.mT
        scale = norm.weight[:, None] * (x.square() @ mean_weights.mT + norm.eps).rsqrt()
    return layer.activation(torch.addcmul(norm.bias[:, None], x, scale))


def _without_weight_norm(network: Any) -> nn.Module:
    """Gives the positional convolution a plain kernel, which is not recomputed for every batch."""
    # A new layer, since `remove_parametrizations` leaves a hook that cannot be pickled.
    old = network.encoder.pos_conv_embed.conv
    sizes = old.in_channels, old.out_channels, old.kernel_size
    conv = nn.Conv1d(*sizes, padding=old.padding, groups=old.groups, device="meta")
    conv.weight, conv.bias = nn.Parameter(old.weight.detach()), old.bias
    network.encoder.pos_conv_embed.conv = conv
    return network
