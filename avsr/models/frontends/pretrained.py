"""The base class of the audio frontends that use a pretrained speech encoder.

The input is B clips of T video frames, each of which holds 640 audio samples (40 ms at 16 kHz).
"""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.clock import FPS
from avsr.config import Section
from avsr.data.batch import Stream
from avsr.errors import UserError
from avsr.models.hub import read_pretrained_config
from avsr.models.parts import Frontend

STEPS_PER_FRAME = 2  # encoder steps of 20 ms in one video frame
WINDOW = 30 * FPS  # frames that are encoded at once; Whisper has positions for no more
CONTEXT = 2 * FPS  # frames at each inner edge of a window that are context only, and not output


class Checkpoint(Section):
    """A pretrained model's name or folder, and its sizes, named as in its `config.json`.

    If only the name is given, the rest is looked up. A saved model stores all keys, and so loads
    without Hugging Face.
    """

    model_type: ClassVar[str]

    name: str | None  # null starts from random weights

    @model_validator(mode="before")
    @classmethod
    def _look_up(cls, given: Any) -> Any:
        given = {"name": given} if isinstance(given, str) else given
        if not isinstance(given, dict):
            raise ValueError("expected a model's name on Hugging Face, or its folder")
        if given.keys() != {"name"} or not isinstance(given["name"], str):
            return given
        published = read_pretrained_config(given["name"], cls.model_type)
        return {key: published[key] for key in cls.model_fields if key in published} | given

    @property
    def architecture(self) -> dict[str, Any]:
        return self.model_dump(exclude={"name"})


class PretrainedFrontend(Frontend):
    """A pretrained encoder and a linear projection: (B, T, 640) samples to (B, T, dim).

    Args:
        frozen: Do not train the encoder.
        weighted: Use a learnt weighted sum of all its layers, rather than the last layer alone.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        checkpoint: Checkpoint,
        network: nn.Module,
        *,
        width: int,
        layers: int,
        frozen: bool,
        weighted: bool,
        dim: int,
    ) -> None:
        super().__init__()
        if len(shape) != 1:
            raise ValueError("it reads samples; set audio.kind to waveform")
        self.checkpoint, self.frozen, self.dim = checkpoint, frozen, dim
        # The optimiser gives the parameters under this attribute name a lower learning rate.
        self.pretrained: Any = network.requires_grad_(not frozen)
        self.layer_weights = nn.Parameter(torch.zeros(layers + 1)) if weighted else None
        self.projection = nn.Linear(STEPS_PER_FRAME * width, dim)
        self.norm = nn.LayerNorm(dim)
        self.train()

    def hidden_states(self, samples: Tensor, mask: Tensor) -> Iterator[Tensor]:
        """(B, 2 T, width) before the first layer and after each, from (B, 640 T) samples.

        `mask` is (B, T), and false in the padding, where the samples are zero.
        """
        raise NotImplementedError

    def pretrained_network(self, name: str) -> nn.Module:
        """Load the pretrained network, whose keys must match those of `self.pretrained`."""
        raise NotImplementedError

    def load_pretrained(self) -> None:
        if (name := self.checkpoint.name) is None:
            return
        theirs = type(self.checkpoint).model_validate(name).architecture
        for key, value in self.checkpoint.architecture.items():
            if theirs[key] != value:
                raise UserError(
                    f"{name}: its {key} is {theirs[key]}, not {value}; set the frontend's "
                    "'pretrained' to the name alone"
                )
        weights = self.pretrained_network(name).state_dict()
        self.pretrained.load_state_dict({key: weights[key] for key in self.pretrained.state_dict()})

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.pretrained.train(mode and not self.frozen)
        return self

    def forward(self, stream: Stream) -> Stream:
        samples, mask, pieces = stream.zeroed(), stream.mask, []
        # Long clips are encoded in overlapping windows, at positions independent of the batch.
        for start in range(0, max(1, mask.shape[1] - CONTEXT), WINDOW - 2 * CONTEXT):
            window = slice(start, start + WINDOW)
            real = mask[:, window].clone()
            real[:, 0] = True  # a clip that has ended still needs something to attend to
            x = self.encode_window(samples[:, window].flatten(1), real)
            pieces.append(x[:, CONTEXT if start else 0 : WINDOW - CONTEXT])
        return stream.replace(stream.replace(torch.cat(pieces, 1)).zeroed())

    def encode_window(self, samples: Tensor, mask: Tensor) -> Tensor:
        """(B, T, dim) from the (B, 640 T) samples of at most `WINDOW` frames."""
        # Each layer is normalised, because their scales differ widely.
        states = (F.layer_norm(x, x.shape[-1:]) for x in self.hidden_states(samples, mask))
        if self.layer_weights is None:
            *_, x = states
        else:
            shares = self.layer_weights.softmax(0)
            x = shares[0] * next(states)
            for share, state in zip(shares[1:], states, strict=True):
                x = x + share * state
        return self.norm(self.projection(x.reshape(*mask.shape, -1)))


def layers_to_keep(layers: int | None, depth: int) -> int:
    if layers and layers > depth:
        raise ValueError(f"the model has {depth} layers; set 'layers' to that or fewer")
    return layers or depth
