"""The table of `avsr info`: each network module's output shape, parameter count and computation."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.batch import Stream
from avsr.data.example import Example, WordSpan
from avsr.models.config import SystemConfig
from avsr.models.model import Model
from avsr.models.parts import Head
from avsr.text.tokenizer import TokenConfig, Tokenizer

_FRAMES_PER_TOKEN = 5
_SENTENCE_FRAMES = 75  # as in GRID
_WORD_FRAMES = 29  # as in LRW


@dataclass(frozen=True)
class PartSummary:
    part: str  # its key in the config
    name: str  # its type, such as "conformer"
    output: list[int]  # the shape for one clip; for a head, of one prediction
    parameters: int
    gmac: float  # billions of multiply-accumulate operations


@dataclass(frozen=True)
class Summary:
    parameters: int
    gmac: float
    frames: int
    tokens: int
    vocabulary: int
    word_model: bool  # whether it classifies isolated words
    parts: list[PartSummary]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def table(self) -> str:
        rows = [("part", "name", "output", "parameters", "GMAC")]
        for each in [*self.parts, PartSummary("total", "", [], self.parameters, self.gmac)]:
            shape = " x ".join(map(str, each.output))
            rows.append((each.part, each.name, shape, f"{each.parameters:,}", f"{each.gmac:.3f}"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        formats = [f"{side}{width}" for side, width in zip("<<<>>", widths, strict=True)]
        said = "one word" if self.word_model else f"{self.tokens} tokens"
        return "\n".join("  ".join(map(format, row, formats)) for row in rows) + (
            f"\n\nGMAC are for one pass over {self.frames} frames ({self.frames / FPS:g} s) and "
            f"{said}, from a vocabulary of {self.vocabulary}."
        )


def summarise(config: SystemConfig, source: object, frames: int | None = None) -> Summary:
    """Count each part's parameters and multiply-accumulates by running it once on zeros.

    Heads are run with teacher forcing, as in training, so the cost of a search is not included.
    `frames` is the clip's length in video frames, and `source` names the config in error messages.
    """
    vocabulary = config.tokens.nominal_size
    with torch.device("meta"):
        model = Model(config, vocabulary, source=source).eval()
    word_model = config.model.classifies_words
    frames = frames or (_WORD_FRAMES if word_model else _SENTENCE_FRAMES)
    tokens = 1 if word_model else max(1, frames // _FRAMES_PER_TOKEN)
    sizes = {key: _parameters(module) for key, module in model.named_modules()}
    _fill_with_zeros(model)
    parts: list[PartSummary] = []

    def clip(*shape: int) -> Stream:
        present = torch.ones(1, frames, dtype=torch.bool)
        return Stream(torch.zeros(1, frames, *shape), torch.tensor([frames]), present)

    def add(key: str, name: str, output: list[int], run: Callable[..., Any], *inputs: Any) -> None:
        parts.append(PartSummary(key, name, output, sizes[key], count_macs(run, *inputs) / 1e9))

    kinds = {"video": config.crop.key, "landmarks": "points", "audio": config.audio.kind}
    for stream, settings in config.model.frontends.items():
        shape, frontend = model.inputs[stream].shape, model.frontends[stream]
        assert isinstance(shape, tuple) and isinstance(frontend.dim, int)
        parts.append(PartSummary(stream, kinds[stream], [frames, *shape], 0, 0))
        add(f"frontends.{stream}", settings.name, [frames, frontend.dim], frontend, clip(*shape))
        if encoder := config.model.stream_encoders.get(stream):
            output, run = [frames, model.dims[stream]], model.stream_encoders[stream]
            add(f"stream_encoders.{stream}", encoder.name, output, run, clip(frontend.dim))
    if model.fusion and config.model.fusion:
        streams = {stream: clip(model.dims[stream]) for stream in model.frontends}
        add("fusion", config.model.fusion.name, [frames, model.fusion.dim], model.fusion, streams)
    if model.encoder and config.model.encoder:
        output, fused = [frames, model.encoder.dim], clip(model.dims["fused"])
        add("encoder", config.model.encoder.name, output, model.encoder, fused)
    example = _blank_example(config, frames, tokens)
    batch = model.collate([example], Tokenizer.fit(TokenConfig(kind="word"), [example.text]))
    for key, head in config.model.heads.items():
        module, encoded = model.heads[key], clip(model.dims[head.reads])
        assert isinstance(module, Head)
        output = [module.classes or vocabulary]
        add(f"heads.{key}", head.name, output, module.loss, encoded, batch.targets_of(key))
    gmac = sum(each.gmac for each in parts)
    return Summary(sizes[""], gmac, frames, tokens, vocabulary, word_model, parts)


def _blank_example(config: SystemConfig, frames: int, words: int) -> Example:
    """A black and silent clip, with timed words, for the heads to make their targets from."""
    crop, length = config.crop, frames // words
    arrays: dict[str, np.ndarray] = {
        "video": np.zeros((frames, crop.height, crop.width, *[3] * crop.colour), np.uint8),
        "landmarks": np.zeros((frames, 68, 2), np.float32),
        "found": np.ones(frames, bool),  # whether a face was found
        "audio": np.zeros((frames, SAMPLES_PER_FRAME), np.float32),
        "units": np.zeros(frames, int),  # k-means audio clusters, for pretraining
    }
    spans = [WordSpan("a", at * length, (at + 1) * length) for at in range(words)]
    return Example("", arrays, " ".join(each.word for each in spans), spans)


def count_macs(run: Callable[..., Any], *inputs: Any) -> int:
    """The multiply-accumulates of matrix products and convolutions."""
    # torch counts nothing for its fused CPU kernels of the LSTM and of attention.
    counter = FlopCounterMode(
        display=False, custom_mapping={torch.ops.aten.mkldnn_rnn_layer: _lstm_operations}
    )
    with sdpa_kernel(SDPBackend.MATH), counter:
        run(*inputs)
    return counter.get_total_flops() // 2


def _lstm_operations(
    x: torch.Size, by_input: torch.Size, by_state: torch.Size, *_: Any, **__: Any
) -> int:
    return 2 * x[0] * x[1] * (by_input.numel() + by_state.numel())


def _parameters(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _fill_with_zeros(model: nn.Module) -> None:
    """Make all weights views of one block of zeros, which is as large as the largest of them."""
    zeros = torch.zeros(max((weight.numel() for weight in model.parameters()), default=0))
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            view = zeros[: weight.numel()].view(weight.shape)
            setattr(module, name, nn.Parameter(view, requires_grad=False))
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, torch.zeros(buffer.shape, dtype=buffer.dtype))
