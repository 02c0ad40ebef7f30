"""The base classes of a model's parts: frontends, encoders, fusion blocks and heads.

A part's constructor takes the sizes that its base class names, followed by annotated keyword-only
arguments, which are the options that a config can set. In evaluation mode, a clip's output must not
depend on the other clips in its batch.

Shapes use B for clips, T for video frames, U for tokens and K for hypotheses. A `Stream` holds one
input's padded values `x`, their `lengths`, and a mask `present` that is false where it is missing.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.backends import cudnn
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.data.example import Example
from avsr.models.config import HeadKind
from avsr.models.device import full_precision
from avsr.models.hypothesis import Hypothesis
from avsr.text.tokenizer import Tokenizer

Rate = Annotated[float, Field(ge=0, lt=1)]  # a probability of dropout or label smoothing


class _WithSideOutputs(nn.Module):
    """A part that can give more than its one output, so that heads can put losses on its insides.

    `side_dims` has the width of each side output. A head reads one as "STREAM.NAME" from a
    frontend, or as "fused.NAME" from a fusion block. A part that has any implements
    `with_side_outputs`, and any other part implements `forward`.
    """

    side_dims: Mapping[str, int] = {}

    def with_side_outputs(self, inputs: Any) -> tuple[Any, dict[str, Stream]]:
        """The result of `forward`, and the (B, T, side_dims[name]) side outputs."""
        return self(inputs), {}

    def _main_output(self, inputs: Any) -> Any:
        if not self.side_dims:
            raise NotImplementedError
        return self.with_side_outputs(inputs)[0]


class Frontend(_WithSideOutputs):
    """Turns one stream's (B, T, *shape) input into (B, T, dim) features.

    The constructor takes `shape`, the size of one input frame. If an output frame depends only on
    `context_frames` input frames to either side, setting that lets long clips run in chunks.
    A frontend that does its own chunking in evaluation keeps the size in `chunk_frames`, where None
    turns it off.
    """

    dim: int
    context_frames: int | None = None
    chunk_frames: int | None = None

    def forward(self, stream: Stream) -> Stream:
        return self._main_output(stream)

    def load_pretrained(self) -> None:
        """Fetch any starting weights that the options ask for. Called when training begins."""


class Encoder(nn.Module):
    """Adds temporal context: (B, T, input_dim) to (B, T, dim), through `depth` layers.

    The constructor takes `input_dim`.
    """

    dim: int
    depth: int

    def outputs(self, stream: Stream) -> Iterator[Stream]:
        """Yield each layer's (B, T, dim) output, so that heads can use intermediate layers."""
        raise NotImplementedError

    def forward(self, stream: Stream) -> Stream:
        *_, last = self.outputs(stream)
        return last


class Fusion(_WithSideOutputs):
    """Combines several (B, T, dims[name]) streams into one (B, T, dim) tensor.

    The constructor takes `dims`, the width of each stream. A stream must be ignored at the frames
    where it is not present.
    """

    dim: int

    def synchronised(self, streams: dict[str, Stream]) -> dict[str, Stream]:
        """Correct any offset between audio and video. Recognition calls this before `forward`."""
        return streams

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        return self._main_output(streams)


class Head(nn.Module):
    """An output layer or decoder on (B, T, input_dim) encodings, together with its loss.

    The constructor takes `input_dim` and `vocabulary`, the number of tokens including the blank.

    Attributes:
        kind: What the head predicts. Searching, word timing, distillation and export find their
            heads by it. A head whose kind is None is only an auxiliary loss.

            - "ctc": `forward` gives (B, T, vocabulary) CTC log-probabilities.
            - "frame_classifier": `forward` gives log-probabilities of the token in each frame.
            - "classifier": `forward` gives (B, vocabulary) log-probabilities of the clip's one
              word, and the head is a `SelfDecodingHead`.
            - "masked_units": it is trained on `targets.units`, with `classes` audio clusters.
            - "decoder", "transducer" and "custom" are set by the base classes `Decoder`,
              `Transducer` and `SelfDecodingHead`.
        needs_text: If false, the head also learns from clips without a transcript.
        needs_whole_clip: If false, its loss also suits a window from the middle of the clip.
        classes: The number of output classes, if they are not the tokens.
        token_layers: The layers whose weights have a row for each token, with or without the blank.
            When training starts from a model with other tokens, shared tokens keep their rows.
    """

    kind: HeadKind | None = None
    needs_text = True
    needs_whole_clip = True
    classes: int | None = None
    token_layers: tuple[str, ...] = ("output", "embedding")

    @property
    def is_trained(self) -> bool:
        """False if the head's targets were missing from all of its training data."""
        return True

    def make_targets(self, example: Example, tokenizer: Tokenizer) -> Tensor | None:
        """One clip's (N, ...) targets, for a head that needs more than the tokens and their frames.

        The batch's targets are padded with `IGNORE` to (B, N, ...), and `loss` receives them as
        `targets.own`. They must be int64 or floating point, and N may be 0. The example has had
        the augmentations that change its timing or words, but has no added noise or masks. This
        runs in the data loader's workers, so it must not use the head's weights.
        """
        return None

    def loss(self, stream: Stream, targets: Targets) -> Tensor:
        """(B,): each clip's loss, per token or per frame."""
        raise NotImplementedError


class SelfDecodingHead(Head):
    """A head that decodes its own output. A model that has one is decoded by it, with no search."""

    kind: HeadKind | None = "custom"

    def decode(self, stream: Stream, nbest: int) -> list[list[Hypothesis]]:
        """Each clip's hypotheses, best first. `nbest` is how many the user asked for.

        A hypothesis holds ids of the model's tokens, and in `alignment` a `TokenSpan` for each.
        """
        raise NotImplementedError


class Decoder(Head):
    """An autoregressive head. `forward` is for training, and `start` and `step` for beam search."""

    kind = "decoder"
    end: int  # the token that starts and ends a sentence
    smoothing: float = 0  # label smoothing: the probability that is spread over the wrong tokens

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
        """(B, U, T): the weight of each frame for each output token, used to estimate word times.

        This default suits any decoder: it measures the gradient of each step's best prediction.
        A decoder with attention returns its weights instead, which is far cheaper.
        """
        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        with torch.inference_mode(False), torch.enable_grad(), cudnn.flags(enabled=False):
            stream = Stream(*(each.detach().clone() for each in stream))
            logits = self(stream.replace(stream.x.requires_grad_()), tokens.clone())
            sizes = [
                torch.autograd.grad(step, stream.x, retain_graph=True)[0].norm(dim=2)
                for step in logits.log_softmax(2).amax(2).sum(0)
            ]
        return F.normalize(full_precision(torch.stack(sizes, 1)), p=1, dim=2, eps=1e-30)

    def start(self, memory: Stream) -> Any:
        """Return the initial state for the encoder output `memory`, with one hypothesis per clip.

        A state consists of tensors with one row per clip, which may be nested in tuples or lists.
        """
        raise NotImplementedError

    def step(self, tokens: Tensor, parents: Tensor, state: Any) -> tuple[Tensor, Any]:
        """(B, K, vocabulary) log-probabilities of the next token, and the new state.

        Hypothesis k of clip b is hypothesis `parents[b, k]` of the last step, followed by
        `tokens[b, k]`. K may change from step to step. The first step's tokens are `end`.
        """
        raise NotImplementedError

    def forget(self, parents: Tensor, state: Any) -> Any:
        """Prune the state to what the (B, K) surviving hypotheses, `parents`, still need.

        A search calls this every few steps. Unlike `step`, it may synchronise with the GPU.
        """
        return state
