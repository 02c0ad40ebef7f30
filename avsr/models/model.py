"""The recognition network, which is assembled from the parts that a config names.

A `Stream` is a padded (B, T, ...) batch of B clips and T video frames. Its mask `present` is false
where the input is missing. A view is a choice of modalities: "v" (video), "a" (audio) or "av".
"""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from avsr.data.audio_input import AudioInput
from avsr.data.batch import BOUNDARY, IGNORE, Batch, Stream, collate
from avsr.data.example import Example
from avsr.data.landmark_input import LandmarkInput
from avsr.data.streams import VIEWS, View, source_of
from avsr.data.video_input import VideoInput
from avsr.errors import UserError, suggest
from avsr.models.config import HeadKind, PartConfig, SystemConfig
from avsr.models.parts import Encoder, Frontend, Fusion, Head
from avsr.models.registry import build
from avsr.text.tokenizer import Tokenizer

_CHUNK_FRAMES = 250


class Model(nn.Module):
    """An audio-visual speech recognition network.

    Each stream (video, landmarks, audio) passes through an input layer (fixed preprocessing), a
    frontend and an optional encoder of its own. The streams are then fused, and an optional shared
    encoder follows. The caller applies the `heads`, such as CTC or an attention decoder, to the
    outputs of `forward`.

    Args:
        system: The config of the inputs and the network.
        vocabulary: The number of tokens, including the blank.
        source: Where the config came from, for error messages.
    """

    def __init__(self, system: SystemConfig, vocabulary: int, *, source: object = "config") -> None:
        super().__init__()
        config = system.model
        full_config = config.model_dump()

        def part(kind: str, settings: PartConfig, key: str, *sizes: object) -> Any:
            module, complete = build(kind, settings, sizes, source, f"model.{key}")
            group, _, name = key.partition(".")
            (full_config[group] if name else full_config)[name or group] = complete.model_dump()
            return module

        self.inputs, self.frontends = nn.ModuleDict(), nn.ModuleDict()
        self.stream_encoders, self.heads = nn.ModuleDict(), nn.ModuleDict()
        self.dims: dict[str, int] = {}  # the width of each output of `forward`
        for name, settings in config.frontends.items():
            self.inputs[name] = input_layer = _make_input_layer(name, system)
            last = part(f"{name} frontend", settings, f"frontends.{name}", input_layer.shape)
            self.frontends[name] = last
            self.dims |= _prefixed(name, last.side_dims)
            if encoder := config.stream_encoders.get(name):
                last = part("encoder", encoder, f"stream_encoders.{name}", last.dim)
                self.stream_encoders[name] = last
                self.dims |= {f"{name}.{layer + 1}": last.dim for layer in range(last.depth)}
            self.dims[name] = last.dim

        self.fusion: Fusion | None = None
        if config.fusion:
            dims = {name: self.dims[name] for name in config.frontends}
            self.fusion = last = part("fusion", config.fusion, "fusion", dims)
            self.dims |= _prefixed("fused", last.side_dims)
        self.streams = [*config.frontends, *[BOUNDARY] * config.word_boundary]  # its inputs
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
            built = self.heads[key]
            if config.window and built.needs_whole_clip and built.kind != "classifier":
                raise UserError(
                    f"{source}: model.heads.{key} needs the whole clip; set model.window to null"
                )
        # All defaults are filled in, so that a later change of one cannot alter a saved model.
        self.config = type(config).model_validate(full_config)

    def output_head(self, *kinds: HeadKind) -> Any:
        """A head on the final output whose loss has weight, trying `kinds` in order, or None."""
        for kind in kinds:
            for name, head in self.heads.items():
                config = self.config.heads[name]
                if head.kind == kind and config.reads == "output" and config.weight:
                    return head
        return None

    def collate(self, examples: Sequence[Example], tokenizer: Tokenizer) -> Batch:
        """Build a batch with the streams that this model reads and the targets of all its heads."""
        batch = collate(examples, tokenizer, self.streams)
        return batch._replace(head_targets=self.head_targets(examples, tokenizer))

    def head_targets(self, examples: Sequence[Example], tokenizer: Tokenizer) -> dict[str, Tensor]:
        """The padded (B, N, ...) targets from each head's `make_targets`, by its config key."""
        padded = {}
        for key, head in self.heads.items():
            made = (cast(Head, head).make_targets(each, tokenizer) for each in examples)
            if not (rows := [each for each in made if each is not None]):
                continue
            if len(rows) < len(examples):
                raise UserError(
                    f"model.heads.{key}: make_targets returned None for only some clips; return "
                    "an empty tensor for a clip that has no targets"
                )
            padded[key] = pad_sequence(rows, batch_first=True, padding_value=IGNORE)
        return padded

    def embed(self, name: str, stream: Stream, features: Stream | None = None) -> dict[str, Stream]:
        """Run one stream's input layer, frontend and encoder, on mouth crops, landmarks or samples.

        The result holds the (B, T, dim) output under `name`, encoder layer N's under "name.N", and
        the frontend's side outputs. `features` replace the input layer's output.
        """
        if self.config.window:
            stream = stream.middle(self.config.window)
        if name == BOUNDARY:  # the word-boundary indicator: 1 within a word, and 0 elsewhere
            return {name: stream}
        if features is None:
            with torch.autocast(stream.x.device.type, enabled=False):
                features = cast(Stream, self.inputs[name](stream))
        if next(self.parameters()).dtype == torch.float64:  # the inputs are float32
            features = features.replace(features.x.double())
        frontend = cast(Frontend, self.frontends[name])
        if self.training or frontend.side_dims:
            features, side = frontend.with_side_outputs(features)
        else:
            features, side = _run_in_chunks(frontend, features), {}
        named = _encode(getattr(self.stream_encoders, name, None), features, name, name)
        if name == "audio":  # digital silence is a gap in the recording
            named[name] = named[name]._replace(present=stream.present & stream.x.any(-1))
        return named | _prefixed(name, side)

    def combine(
        self, embedded: dict[str, Stream], views: Sequence[View], audio_delays: Tensor | None = None
    ) -> dict[str, Stream]:
        """Fuse the embedded streams and run the shared encoder, for each of the V `views`.

        The result holds "fused", its side outputs, "encoder.N" and "output". Each is (V B, T, dim),
        with the views stacked along the batch. A stream that a view omits, or that `embedded`
        lacks, is marked absent. For `audio_delays`, see `apply_view`.
        """
        reference, *_ = embedded.values()
        absent, streams = torch.zeros_like(reference.present), {}
        for name in self.frontends:
            zeros = reference.x.new_zeros(*absent.shape, self.dims[name])
            streams[name] = embedded.get(name, Stream(zeros, reference.lengths, absent))
        by_view = [apply_view(view, streams, audio_delays) for view in views]
        stacked = {name: _stack([each[name] for each in by_view]) for name in streams}
        stream, side = next(iter(stacked.values())), dict[str, Stream]()
        if self.fusion:
            present = torch.stack([each.present for each in stacked.values()]).any(0)
            fused, side = self.fusion.with_side_outputs(stacked)
            stream = Stream(fused, stream.lengths, present)
        if self.config.word_boundary:
            within = embedded[BOUNDARY].x.repeat(len(views), 1, 1)
            stream = stream.replace(torch.cat([stream.x, within.to(stream.x.dtype)], -1))
        encoded = _encode(self.encoder, stream, "encoder", "output")
        return {"fused": stream} | _prefixed("fused", side) | encoded

    def forward(
        self,
        streams: dict[str, Stream],
        views: Sequence[View],
        features: dict[str, Stream] | None = None,
        audio_delays: Tensor | None = None,
    ) -> dict[str, Stream]:
        """Encode a batch, and return the outputs of `embed` and `combine` by name.

        The final encoder output, "output", is (V B, T, dim). Each frontend runs only once.

        Args:
            streams: The padded inputs, by stream name.
            views: The V stream combinations to encode, each "v", "a" or "av".
            features: By stream name, features to use in place of the input layers' outputs.
            audio_delays: (B,) frames by which the view "av" delays the audio against the video.
        """
        embedded: dict[str, Stream] = {}
        for name, stream in streams.items():
            embedded |= self.embed(name, stream, (features or {}).get(name))
        return embedded | self.combine(embedded, views, audio_delays)


def apply_view(
    view: View, streams: dict[str, Stream], audio_delays: Tensor | None = None
) -> dict[str, Stream]:
    """Return the embedded streams, with those that the view ("v", "a" or "av") omits marked absent.

    The view "av" delays each clip's audio by its entry in the (B,) `audio_delays`. Doing so here,
    and not to the samples, leaves the audio-only view with its true word timings.
    """
    shown = {
        name: stream._replace(present=stream.present & (source_of(name) in VIEWS[view]))
        for name, stream in streams.items()
    }
    if (sound := shown.pop("audio", None)) is not None:
        if audio_delays is not None and view == "av":
            sound = sound.delayed(audio_delays)
        # A gap in the audio counts as absent only where a visual stream is present. Elsewhere it is
        # treated as silence.
        unseen = sound.mask & sound.present.any(1, keepdim=True)
        for stream in shown.values():
            unseen = unseen & ~stream.present
        shown["audio"] = sound._replace(present=sound.present | unseen)
    return {name: shown[name] for name in streams}


def _make_input_layer(name: str, system: SystemConfig) -> VideoInput | LandmarkInput | AudioInput:
    if name == "video":
        return VideoInput(system.video, system.crop.colour)
    if name == "landmarks":
        return LandmarkInput(system.landmarks, system.crop.scale)
    return AudioInput(system.audio)


def _prefixed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {f"{prefix}.{name}": value for name, value in values.items()}


def _stack(streams: Sequence[Stream]) -> Stream:
    return Stream(*map(torch.cat, zip(*streams, strict=True)))


def _encode(encoder: Encoder | None, stream: Stream, prefix: str, last: str) -> dict[str, Stream]:
    """Return the output of layer N under "prefix.N", and the final output also under `last`."""
    layers = list(encoder.outputs(stream)) if encoder else []
    named = {f"{prefix}.{number}": layer for number, layer in enumerate(layers, 1)}
    return named | {last: layers[-1] if layers else stream}


def _run_in_chunks(frontend: Frontend, stream: Stream) -> Stream:
    """Run a frontend on overlapping chunks, so that its memory does not grow with the clip."""
    frames, context = stream.x.shape[1], frontend.context_frames
    if context is None or frames <= _CHUNK_FRAMES:
        return frontend(stream)
    outputs = []
    for start in range(0, frames, _CHUNK_FRAMES):
        first, last = max(0, start - context), min(frames, start + _CHUNK_FRAMES + context)
        lengths = (stream.lengths - first).clamp(1, last - first)
        chunk = Stream(stream.x[:, first:last], lengths, stream.present[:, first:last])
        outputs.append(frontend(chunk).x[:, start - first :][:, :_CHUNK_FRAMES])
    return stream.replace(torch.cat(outputs, 1))
