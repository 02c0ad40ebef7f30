"""Padded batches of model inputs and targets, and the functions that collate them.

In shapes, B is the batch size, T the number of video frames and U the number of tokens. A "head" is
an output branch of the model with its loss, such as CTC or an attention decoder.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from avsr.data.example import Example
from avsr.data.streams import source_of
from avsr.text.tokenizer import BLANK, Tokenizer

IGNORE = -100  # the losses' ignore_index
BOUNDARY = "boundary"  # the stream that is 1 within a word and 0 elsewhere

_STREAMS = ("video", "audio")

Nest = TypeVar("Nest")  # tensors nested in tuples, lists and dicts


class Stream(NamedTuple):
    """A padded batch of one modality's sequences, at the video frame rate."""

    x: Tensor  # (B, T, ...)
    lengths: Tensor  # (B,)
    present: Tensor  # (B, T) bool: False in padding and where data is missing (e.g. no face)

    @property
    def mask(self) -> Tensor:
        """(B, T) bool: the frames that are not padding."""
        return torch.arange(self.x.shape[1], device=self.x.device) < self.lengths[:, None]

    def replace(self, x: Tensor) -> "Stream":
        """A stream with the values `x`, and this one's lengths and presence mask."""
        return Stream(x, self.lengths, self.present)

    def zeroed(self) -> Tensor:
        """`x`, with zeros wherever the stream is not present."""
        return self.x * self.present.view(*self.present.shape, *[1] * (self.x.ndim - 2))

    def middle(self, frames: int) -> "Stream":
        """Keep at most `frames` frames from the middle of each clip."""
        steps = torch.arange(self.x.shape[1], device=self.x.device)[:frames]
        rows = torch.arange(self.x.shape[0], device=self.x.device)[:, None]
        kept = rows * self.x.shape[1] + (self.lengths[:, None] - frames).clamp(min=0) // 2 + steps
        # index_select copies whole frames, where indexing would copy value by value.
        x, present = (
            each.flatten(0, 1).index_select(0, kept.flatten()).unflatten(0, kept.shape)
            for each in (self.x, self.present)
        )
        return Stream(x, self.lengths.clamp(max=frames), present)

    def delayed(self, frames: Tensor) -> "Stream":
        """Delay each clip of a (B, T, dim) stream by its entry in the (B,) tensor `frames`.

        Frames for which the shift leaves no data are marked as absent.
        """
        source = torch.arange(self.x.shape[1], device=self.x.device) - frames[:, None]
        inside = source.clamp(0, self.x.shape[1] - 1)
        present = self.present.gather(1, inside) & (source == inside) & self.mask
        x = self.x.gather(1, inside[..., None].expand_as(self.x))
        return Stream(x, self.lengths, present)

    def to(self, device: torch.device) -> "Stream":
        """Copy to `device` without blocking. Lightning calls this in place of its own transfer."""
        return Stream(*(tensor.to(device, non_blocking=tensor.is_cpu) for tensor in self))


def standardised(stream: Stream, epsilon: float) -> Stream:
    """Normalise each clip to zero mean and unit variance over the frames where it is present."""
    x, present = stream.x.flatten(2), stream.present[..., None]
    count = present.sum(1, keepdim=True).clamp(min=1) * x.shape[2]

    def mean(frame_sums: Tensor) -> Tensor:
        return (frame_sums * present).sum(1, keepdim=True) / count

    x = x - mean(x.sum(2, keepdim=True))
    variance = mean(x.square().sum(2, keepdim=True))
    return stream.replace((x * (present * (variance + epsilon).rsqrt())).view_as(stream.x))


class Targets(NamedTuple):
    """The training targets of a batch."""

    tokens: Tensor  # (B, U), padded with BLANK
    lengths: Tensor  # (B,)
    frames: Tensor  # (B, T): the token being spoken, BLANK in silence, IGNORE where unknown
    units: Tensor | None = None  # (B, T): the audio's k-means cluster, or IGNORE; for pretraining
    own: Tensor | None = None  # (B, ...): targets specific to one head, padded with IGNORE

    def repeat(self, times: int) -> "Targets":
        """Tile the targets `times` times along the batch axis."""
        return Targets._make(None if x is None else torch.cat([x] * times) for x in self)


class Batch(NamedTuple):
    """One training or validation batch."""

    ids: list[str]
    texts: list[str]
    streams: dict[str, Stream]
    targets: Targets
    labelled: Tensor | None = None  # (B,) bool: which clips have a transcript; None if all do
    clean: dict[str, Stream] | None = None  # without noise or corruption, for a teacher model
    perturbed: int = 0  # this many leading clips get random changes of face and voice
    head_targets: dict[str, Tensor] | None = None  # from `Head.make_targets`, by the head's key

    def targets_of(self, head: str) -> Targets:
        """The shared targets, with `own` set to those of the head that the config calls `head`."""
        return self.targets._replace(own=(self.head_targets or {}).get(head))


def rolled(tensors: Nest) -> Nest:
    """Roll every tensor by one along the batch axis, which pairs the clips for mixup."""
    return apply_to_collection(tensors, Tensor, lambda tensor: tensor.roll(1, 0))


def collate_streams(
    examples: Sequence[Example], names: Iterable[str] = _STREAMS
) -> dict[str, Stream]:
    """Pad and stack the streams in `names` that at least one example has.

    An example that lacks a stream gets zeros, and is marked as absent in it.
    """
    lengths = torch.tensor([len(example) for example in examples])
    shape = (len(examples), int(lengths.max()))
    streams = {}
    for name in names:
        arrays = (_boundary(x) if name == BOUNDARY else x.arrays.get(name) for x in examples)
        rows = {row: array for row, array in enumerate(arrays) if array is not None}
        if not rows:
            continue
        sample = next(iter(rows.values()))
        x, present = np.zeros(shape + sample.shape[1:], sample.dtype), np.zeros(shape, bool)
        for row, array in rows.items():
            x[row, : len(array)] = array
            is_visual = name != BOUNDARY and source_of(name) == "video"
            present[row, : len(array)] = examples[row].arrays["found"] if is_visual else True
        streams[name] = Stream(torch.from_numpy(x), lengths, torch.from_numpy(present))
    return streams


def _boundary(example: Example) -> np.ndarray:
    within = np.zeros((len(example), 1), np.float32)
    for _, start, end in example.words:
        within[start:end] = 1
    return within


def collate(
    examples: Sequence[Example], tokenizer: Tokenizer, names: Iterable[str] = _STREAMS
) -> Batch:
    """Build a batch with the targets that all heads share. `Model.collate` adds the others."""
    tokens = [tokenizer.encode(each.text) for each in examples]
    frames = [frame_labels(example, tokenizer) for example in examples]
    units = [each.arrays["units"] for each in examples if "units" in each.arrays]
    targets = Targets(
        _padded(tokens, BLANK),
        torch.tensor([len(each) for each in tokens]),
        _padded(frames, IGNORE),
        _padded(units, IGNORE) if units else None,
    )
    ids, texts = [each.id for each in examples], [each.text for each in examples]
    return Batch(ids, texts, collate_streams(examples, names), targets)


def _padded(rows: Sequence[np.ndarray | list[int]], padding: int) -> Tensor:
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=padding)


def frame_labels(example: Example, tokenizer: Tokenizer) -> np.ndarray:
    """(T,) frame-level targets: each word's tokens, spread evenly over its frames.

    Frames between words are `BLANK`. Without word timings, all frames are `IGNORE`.
    """
    labels = np.full(len(example), BLANK if example.words else IGNORE)
    for word, start, end in example.words:
        tokens, span = np.array(tokenizer.spell(word) or [IGNORE]), labels[start:end]
        span[:] = tokens[np.arange(len(span)) * len(tokens) // max(1, len(span))]
    return labels
