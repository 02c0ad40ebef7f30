"""What each kind of part must do.

A part's constructor takes the sizes named here, then its options as annotated keyword-only
arguments, which a config sets. In evaluation, a clip's output must not depend on its batch.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.backends import cudnn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.device import full_precision

Rate = Annotated[float, Field(ge=0, lt=1)]  # of dropout or label smoothing


class Frontend(nn.Module):
    """Built from `shape`, the size of one frame of its input. Gives (B, T, dim)."""

    dim: int
    reach: int | None = None  # frames either side that bear on one; lets long clips run in pieces

    def forward(self, stream: Stream) -> Stream:
        raise NotImplementedError

    def load_pretrained(self) -> None:
        """Fetch any starting weights that the options ask for. Called when training begins."""


class Encoder(nn.Module):
    """Built from `input_dim`. Each of its `depth` layers gives (B, T, dim)."""

    dim: int
    depth: int

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        """Each layer's output in turn."""
        raise NotImplementedError

    def forward(self, stream: Stream) -> Stream:
        *_, last = self.outputs(stream)
        return last


class Fusion(nn.Module):
    """Built from `dims`, by stream. It must ignore a stream wherever that is not present."""

    dim: int

    def in_step(self, streams: dict[str, Stream]) -> dict[str, Stream]:
        """The streams without any delay between sound and lips. Recognition calls it first."""
        return streams

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        raise NotImplementedError


class Head(nn.Module):
    """Built from `input_dim` and `vocabulary`, the number of tokens with the blank."""

    needs_text = True  # or it also learns from clips that have no transcript
    classes: int | None = None  # how many it tells apart, if they are not the tokens

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        """(B,): each clip's loss, per token or per frame."""
        raise NotImplementedError


class Decoder(Head):
    """A head that writes one token at a time, for K hypotheses of each of B clips."""

    end: int  # the token that starts and ends a sentence
    smoothing: float = 0  # of the labels: the share that is spread over the wrong tokens

    def forward(self, stream: Stream, tokens: Tensor) -> Tensor:
        """(B, U, vocabulary) logits of what follows each of the (B, U) tokens."""
        raise NotImplementedError

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        logits = self(stream, F.pad(targets.tokens, (1, 0), value=self.end))
        _, steps, size = logits.shape
        beyond = torch.arange(steps, device=logits.device) - targets.lengths[:, None]
        labels = F.pad(targets.tokens, (0, 1)).where(beyond < 0, self.end)
        smoothing = min(1, self.smoothing * size / max(1, size - 1))  # torch spreads it over all
        losses = F.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), reduction="none", label_smoothing=smoothing
        )
        return (losses.view_as(labels) * (beyond <= 0)).sum(1) / (targets.lengths + 1)

    def attention_weights(self, stream: Stream, tokens: Tensor) -> Tensor:
        """(B, U, T): how much each step of `forward` draws on each frame. It gives word times.

        This default suits any decoder: it measures the gradient of each step's best prediction.
        A decoder with attention returns its weights instead, which is far cheaper.
        """
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        with torch.inference_mode(False), torch.enable_grad(), cudnn.flags(enabled=False):
            stream = Stream(*(each.detach().clone() for each in stream))
            logits = self(stream.holding(stream.x.requires_grad_()), tokens.clone())
            sizes = [
                torch.autograd.grad(step, stream.x, retain_graph=True)[0].norm(dim=2)
                for step in logits.log_softmax(2).amax(2).sum(0)
            ]
        return F.normalize(full_precision(torch.stack(sizes, 1)), p=1, dim=2, eps=1e-30)

    def start(self, memory: Stream) -> Any:
        """The state before the first step, with one hypothesis a clip.

        A state is tensors with one row a clip, nested in tuples or lists.
        """
        raise NotImplementedError

    def step(self, tokens: Tensor, parents: Tensor, state: Any) -> tuple[Tensor, Any]:
        """(B, K, vocabulary) log-probabilities of the next token, and the new state.

        Hypothesis k of clip b is hypothesis `parents[b, k]` of the last step, followed by
        `tokens[b, k]`. K may change from step to step. The first step's tokens are `end`.
        """
        raise NotImplementedError

    def forget(self, parents: Tensor, state: Any) -> Any:
        """The state without what a step from `parents` does not need.

        A search calls it every few steps. Unlike `step`, it may wait for the device.
        """
        return state
