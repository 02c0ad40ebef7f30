"""The one network: a frontend a stream, fusion, an encoder and heads, as a config names them."""

from collections.abc import Sequence
from typing import Any, TypeVar, cast

import torch
from torch import nn
from torch.jit import is_tracing

from avsr.data.audio_input import AudioInput
from avsr.data.batch import BOUNDARY, Stream
from avsr.data.config import AugmentConfig
from avsr.data.landmark_input import LandmarkInput
from avsr.data.streams import View
from avsr.data.video_input import Framing, VideoInput, draw_framing
from avsr.errors import UserError, suggest
from avsr.models.config import PartConfig, SystemConfig
from avsr.models.parts import Encoder, Frontend, Fusion, Head
from avsr.models.registry import build
from avsr.models.views import seen_in

SomeHead = TypeVar("SomeHead", bound=Head)

_PIECE = 250  # frames


class Model(nn.Module):
    def __init__(
        self,
        system: SystemConfig,
        vocabulary: int,
        augment: AugmentConfig | None = None,
        source: object = "config",
    ) -> None:
        super().__init__()
        augment, config = augment or AugmentConfig(), system.model
        written_out = config.model_dump()

        def part(kind: str, settings: PartConfig, key: str, *sizes: object) -> Any:
            module, complete = build(kind, settings, sizes, source, f"model.{key}")
            group, _, name = key.partition(".")
            (written_out[group] if name else written_out)[name or group] = complete.model_dump()
            return module

        self.inputs, self.frontends = nn.ModuleDict(), nn.ModuleDict()
        self.stream_encoders, self.heads = nn.ModuleDict(), nn.ModuleDict()
        self.dims: dict[str, int] = {}  # of every named stream that encoding gives
        for name, settings in config.frontends.items():
            self.inputs[name] = reader = _reader(name, system, augment)
            last = part(f"{name} frontend", settings, f"frontends.{name}", reader.shape)
            self.frontends[name] = last
            if encoder := config.stream_encoders.get(name):
                last = part("encoder", encoder, f"stream_encoders.{name}", last.dim)
                self.stream_encoders[name] = last
                self.dims |= {f"{name}.{layer + 1}": last.dim for layer in range(last.depth)}
            self.dims[name] = last.dim

        self.fusion: Fusion | None = None
        if config.fusion:
            dims = {name: self.dims[name] for name in config.frontends}
            self.fusion = last = part("fusion", config.fusion, "fusion", dims)
        self.out_of_step = augment.out_of_step
        self.streams = [*config.frontends, *[BOUNDARY] * config.word_boundary]  # what it reads
        self.dims["fused"] = width = last.dim + config.word_boundary
        self.encoder: Encoder | None = None
        if config.encoder:
            self.encoder = last = part("encoder", config.encoder, "encoder", width)
            width = last.dim
            self.dims |= {f"encoder.{layer + 1}": width for layer in range(last.depth)}
        self.dims["output"] = width

        for key, head in config.heads.items():
            if head.reads not in self.dims:
                hint = suggest(head.reads, self.dims)
                raise UserError(f"{source}: model.heads.{key} reads '{head.reads}'; {hint}")
            self.heads[key] = part("head", head, f"heads.{key}", self.dims[head.reads], vocabulary)
        # With the defaults written out, a saved model outlives a change to them.
        self.config = type(config).model_validate(written_out)

    def output_head(self, kind: type[SomeHead]) -> SomeHead | None:
        """The first trained head of this kind that reads the final encoding."""
        for name, head in self.heads.items():
            config = self.config.heads[name]
            if isinstance(head, kind) and config.reads == "output" and config.weight:
                return head
        return None

    def embed(self, name: str, stream: Stream, framing: Framing | None = None) -> dict[str, Stream]:
        """One stream, from crops or samples to (B, T, dim), with its own encoder's layers."""
        if self.config.window:
            stream = stream.middle(self.config.window)
        if name == BOUNDARY:
            return {name: stream}
        with torch.autocast(stream.x.device.type, enabled=False):
            reader = self.inputs[name]
            if name == "audio":
                read = reader(stream, framing.disguised if framing else 0)
            else:
                read = reader(stream, framing)
        if next(self.parameters()).dtype == torch.float64:  # the inputs are float32
            read = read.holding(read.x.double())
        frontend = cast(Frontend, self.frontends[name])
        read = frontend(read) if self.training else _in_pieces(frontend, read)
        named = _encode(getattr(self.stream_encoders, name, None), read, name, name)
        if name == "audio":  # digital silence is a gap in the recording
            named[name] = named[name]._replace(present=stream.present & stream.x.any(-1))
        return named

    def combine(self, embedded: dict[str, Stream], views: Sequence[View]) -> dict[str, Stream]:
        """The named streams from fusion on, with the views stacked along the batch: (V B, T, dim).

        A stream that a view leaves out, or that `embedded` lacks, is marked absent.
        """
        some, *_ = embedded.values()
        absent, streams = torch.zeros_like(some.present), {}
        for name in self.frontends:
            nothing = some.x.new_zeros(*absent.shape, self.dims[name])
            streams[name] = embedded.get(name, Stream(nothing, some.lengths, absent))
        shown = [seen_in(view, streams, self.out_of_step * self.training) for view in views]
        stacked = {name: _stack([each[name] for each in shown]) for name in streams}
        stream = next(iter(stacked.values()))
        if self.fusion:
            present = torch.stack([each.present for each in stacked.values()]).any(0)
            stream = Stream(self.fusion(stacked), stream.lengths, present)
        if self.config.word_boundary:
            within = embedded[BOUNDARY].x.repeat(len(views), 1, 1)
            stream = stream.holding(torch.cat([stream.x, within.to(stream.x.dtype)], -1))
        return {"fused": stream} | _encode(self.encoder, stream, "encoder", "output")

    def forward(
        self, streams: dict[str, Stream], views: Sequence[View], disguised: int = 0
    ) -> dict[str, Stream]:
        """Every named stream. Each frontend runs once, however many views there are."""
        embedded: dict[str, Stream] = {}
        some, *_ = streams.values()
        framing = draw_framing(len(some.x), self.training, some.x.device, disguised)
        for name, stream in streams.items():
            embedded |= self.embed(name, stream, framing)
        return embedded | self.combine(embedded, views)


def _reader(
    name: str, system: SystemConfig, augment: AugmentConfig
) -> VideoInput | LandmarkInput | AudioInput:
    if name == "video":
        return VideoInput(system.video, system.crop.colour, augment)
    if name == "landmarks":
        return LandmarkInput(system.landmarks, augment, system.crop.scale)
    return AudioInput(system.audio, augment)


def _stack(streams: Sequence[Stream]) -> Stream:
    return Stream(*map(torch.cat, zip(*streams, strict=True)))


def _encode(encoder: Encoder | None, stream: Stream, prefix: str, last: str) -> dict[str, Stream]:
    """Layer N's output is named `prefix.N`, and the final one also `last`."""
    layers = list(encoder.outputs(stream)) if encoder else []
    named = {f"{prefix}.{number}": layer for number, layer in enumerate(layers, 1)}
    return named | {last: layers[-1] if layers else stream}


def _in_pieces(frontend: Frontend, stream: Stream) -> Stream:
    """The frontend's output, with memory that does not grow with the clip."""
    frames, reach = stream.x.shape[1], frontend.reach
    if reach is None or is_tracing() or frames <= _PIECE:
        return frontend(stream)
    outputs = []
    for start in range(0, frames, _PIECE):
        first, last = max(0, start - reach), min(frames, start + _PIECE + reach)
        lengths = (stream.lengths - first).clamp(1, last - first)
        piece = Stream(stream.x[:, first:last], lengths, stream.present[:, first:last])
        outputs.append(frontend(piece).x[:, start - first :][:, :_PIECE])
    return stream.holding(torch.cat(outputs, 1))
