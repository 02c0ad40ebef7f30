"""Padded batches of streams and of their targets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from avsr.data.example import Example
from avsr.text.tokenizer import BLANK, Tokenizer

IGNORE = -100


class Stream(NamedTuple):
    x: Tensor  # (B, T, ...), one row a video frame
    lengths: Tensor  # (B,)
    present: Tensor  # (B, T) bool: where the stream can be used; never in the padding

    @property
    def mask(self) -> Tensor:
        """(B, T) bool: the frames that are not padding."""
        return torch.arange(self.x.shape[1], device=self.x.device) < self.lengths[:, None]

    def holding(self, x: Tensor) -> "Stream":
        return Stream(x, self.lengths, self.present)

    def zeroed(self) -> Tensor:
        """`x`, with zeros wherever the stream is not present."""
        return self.x * self.present.view(*self.present.shape, *[1] * (self.x.ndim - 2))

    def to(self, device: torch.device) -> "Stream":
        return Stream(*(tensor.to(device) for tensor in self))


def standardised(stream: Stream, epsilon: float) -> Stream:
    """Each clip at zero mean and unit variance over the frames where it is present."""
    axes = tuple(range(1, stream.x.ndim))
    count = stream.present.sum(1).clamp(min=1) * stream.x[0, 0].numel()
    count = count.view(-1, *[1] * len(axes))
    x = stream.holding(stream.x - stream.zeroed().sum(axes, keepdim=True) / count).zeroed()
    return stream.holding(x * (x.square().sum(axes, keepdim=True) / count + epsilon).rsqrt())


class Targets(NamedTuple):
    tokens: Tensor  # (B, U), padded with BLANK
    lengths: Tensor  # (B,)
    frames: Tensor  # (B, T): the token being spoken, BLANK in silence, IGNORE where unknown

    def repeat(self, times: int) -> "Targets":
        return Targets(*(torch.cat([tensor] * times) for tensor in self))


class Batch(NamedTuple):
    ids: list[str]
    texts: list[str]
    streams: dict[str, Stream]
    targets: Targets


def collate_streams(
    examples: Sequence[Example], names: Iterable[str] = ("video", "audio")
) -> dict[str, Stream]:
    """Each of the streams `names` that any example has; it is marked absent in the others."""
    lengths = torch.tensor([len(example) for example in examples])
    shape = (len(examples), int(lengths.max()))
    streams = {}
    for name in names:
        rows = {row: each.arrays for row, each in enumerate(examples) if name in each.arrays}
        if not rows:
            continue
        sample = next(iter(rows.values()))[name]
        x, present = np.zeros(shape + sample.shape[1:], sample.dtype), np.zeros(shape, bool)
        for row, arrays in rows.items():
            x[row, : len(arrays[name])] = arrays[name]
            present[row, : len(arrays[name])] = arrays["found"] if name == "video" else True
        streams[name] = Stream(torch.from_numpy(x), lengths, torch.from_numpy(present))
    return streams


def collate(examples: Sequence[Example], tokenizer: Tokenizer) -> Batch:
    tokens = [torch.tensor(tokenizer.encode(each.text), dtype=torch.long) for each in examples]
    frames = [torch.from_numpy(frame_labels(example, tokenizer)) for example in examples]
    targets = Targets(
        pad_sequence(tokens, batch_first=True, padding_value=BLANK),
        torch.tensor([len(each) for each in tokens]),
        pad_sequence(frames, batch_first=True, padding_value=IGNORE),
    )
    ids, texts = [each.id for each in examples], [each.text for each in examples]
    return Batch(ids, texts, collate_streams(examples), targets)


def frame_labels(example: Example, tokenizer: Tokenizer) -> np.ndarray:
    """Each word's tokens, spread evenly over its frames."""
    labels = np.full(len(example), BLANK if example.words else IGNORE)
    for word, start, end in example.words:
        tokens, span = np.array(tokenizer.spell(word) or [IGNORE]), labels[start:end]
        span[:] = tokens[np.arange(len(span)) * len(tokens) // max(1, len(span))]
    return labels
