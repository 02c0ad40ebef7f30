"""Whisper in int8 on a CPU, as two ONNX Runtime graphs that are built from its own weights.

The encoder graph also computes the keys and values that each decoder layer attends to. The decoder
graph reads new tokens, given the keys and values of the earlier ones.
"""

import math
from functools import partial
from pathlib import Path
from string import digits
from typing import Any

import numpy as np

from avsr.models.hub import pretrained_weights
from avsr.recognizers.onnx_graph import Graph, Weights, converted, new_graph, open_session
from avsr.recognizers.whisper.network import Architecture, Decoder

_EMBEDDING, _POSITIONS = "model.decoder.embed_tokens.weight", "model.decoder.embed_positions.weight"


class Int8Network:
    batch_size = 2  # a batch shares the reading of the weights, but each clip takes 110 MB or more

    def __init__(self, architecture: Architecture) -> None:
        weights, version = pretrained_weights(architecture.name, "WhisperForConditionalGeneration")
        source = "whisper", version, architecture.config, architecture.alignment_heads
        folder = converted(source, partial(_convert, architecture, weights))
        self._encoder, self._decoder = (
            open_session(folder / f"{part}.onnx") for part in ("encoder", "decoder")
        )
        self._folder, self._heads = folder, architecture.config["decoder_attention_heads"]
        self._width = architecture.config["d_model"]

    def encode(self, features: np.ndarray) -> Decoder:
        keys = self._heads, self._width // self._heads, features.shape[2] // 2
        shapes = {"sound_k": keys, "sound_v": (keys[0], keys[2], keys[1])}
        names = [each.name for each in self._encoder.get_outputs()]
        # One large block goes back to the system when it is freed, which many smaller ones do not.
        block = np.empty((len(names), len(features), math.prod(keys)), np.float32)
        sound = {
            name: part.reshape(len(features), *shapes[name.rstrip(digits)])
            for name, part in zip(names, block, strict=True)
        }
        # One clip at a time, straight into its row of the batch, needs the least memory.
        for row, clip in enumerate(features):
            binding, inputs = self._encoder.io_binding(), np.ascontiguousarray(clip[None])
            binding.bind_cpu_input("features", inputs)
            for name, array in sound.items():
                own = array[row : row + 1]
                binding.bind_output(name, "cpu", 0, np.float32, own.shape, own.ctypes.data)
            self._encoder.run_with_iobinding(binding)
        return _Int8Decoder(self._decoder, self._folder, sound, self._heads)


class _Int8Decoder:
    def __init__(
        self, session: Any, folder: Path, sound: dict[str, np.ndarray], heads: int
    ) -> None:
        self._session, self._sound, self._heads = session, sound, heads
        self._embedding, self._positions = (
            np.load(folder / f"{name}.npy", mmap_mode="r") for name in ("embedding", "positions")
        )
        self._names = [name.replace("sound", "past") for name in sound]
        self._past: list[np.ndarray] = []

    def __call__(self, tokens: np.ndarray, outputs: int = 1) -> tuple[np.ndarray, np.ndarray]:
        (rows, new), size = tokens.shape, self._embedding.shape[1] // self._heads
        empty = np.zeros((rows, self._heads, 0, size), np.float32)
        past = self._past or [empty.swapaxes(2, 3), empty] * (len(self._names) // 2)
        old = past[1].shape[2]
        inputs = {
            "x": self._embedding[tokens] + self._positions[old : old + new],
            "mask": np.triu(np.full((new, old + new), -np.inf, np.float32), old + 1),
            "wanted": np.arange(new - outputs, new, dtype=np.int64),
        }
        inputs |= self._sound | dict(zip(self._names, past, strict=True))
        logits, attention, *self._past = self._session.run(None, inputs)
        return logits, attention

    def drop(self, row: int) -> None:
        for name, array in self._sound.items():
            array[row:-1] = array[row + 1 :]
            self._sound[name] = array[:-1]
        self._past = [np.delete(each, row, 0) for each in self._past]

    def restart(self) -> None:
        self._past = []


def _convert(architecture: Architecture, weights: Weights, folder: Path) -> None:
    np.save(folder / "embedding.npy", weights(_EMBEDDING).astype(np.float16))
    np.save(folder / "positions.npy", weights(_POSITIONS))
    with new_graph(folder / "encoder.onnx", weights) as graph:
        graph.save(_encoder(graph, architecture.config))
    with new_graph(folder / "decoder.onnx", weights) as graph:
        graph.save(_decoder(graph, architecture))


def _encoder(graph: Graph, config: dict[str, Any]) -> dict[str, str]:
    x = graph.input("features")
    for name, stride in (("conv1", 1), ("conv2", 2)):
        kernel, bias = (graph.weights(f"model.encoder.{name}.{x}") for x in ("weight", "bias"))
        x = graph.op("Gelu", graph.op("Conv", x, kernel, bias, pads=[1, 1], strides=[stride]))
    steps = graph.op("Shape", x, start=2)
    positions = graph.op("Slice", graph.weights("model.encoder.embed_positions.weight"), [0], steps)
    x = graph.op("Add", graph.op("Transpose", x, perm=[0, 2, 1]), positions)
    for number in range(config["encoder_layers"]):
        layer = f"model.encoder.layers.{number}."
        y = graph.layer_norm(x, f"{layer}self_attn_layer_norm")
        q, k, v = (graph.linear(y, f"{layer}self_attn.{x}_proj", bias=x != "k") for x in "qkv")
        y = graph.op("MultiHeadAttention", q, k, v, num_heads=config["encoder_attention_heads"])
        x = graph.op("Add", x, graph.linear(y, f"{layer}self_attn.out_proj"))
        y = graph.layer_norm(x, f"{layer}final_layer_norm")
        x = graph.op("Add", x, graph.feed_forward(y, layer))
    x = graph.layer_norm(x, "model.encoder.layer_norm")
    return {
        f"sound_{part}{number}": _heads(
            graph, x, f"model.decoder.layers.{number}.encoder_attn", part, config
        )
        for number in range(config["decoder_layers"])
        for part in "kv"
    }


def _decoder(graph: Graph, architecture: Architecture) -> dict[str, str]:
    config = architecture.config
    scale = np.float32((config["d_model"] // config["decoder_attention_heads"]) ** -0.5)

    def attend(y: str, name: str, keys: str, values: str, mask: str = "") -> tuple[str, str]:
        queries = graph.op("Mul", _heads(graph, y, name, "q", config), scale)
        scores = graph.op("MatMul", queries, keys)
        weights = graph.op("Softmax", graph.op("Add", scores, mask) if mask else scores)
        y = graph.op("Transpose", graph.op("MatMul", weights, values), perm=[0, 2, 1, 3])
        return graph.linear(graph.op("Reshape", y, [0, 0, -1]), f"{name}.out_proj"), weights

    x, mask, present, attention = graph.input("x"), graph.input("mask"), {}, []
    for number in range(config["decoder_layers"]):
        layer = f"model.decoder.layers.{number}."
        y = graph.layer_norm(x, f"{layer}self_attn_layer_norm")
        for part in "kv":
            past = graph.input(f"past_{part}{number}")
            new = _heads(graph, y, f"{layer}self_attn", part, config)
            present[f"{part}{number}"] = graph.op("Concat", past, new, axis=3 if part == "k" else 2)
        y, _ = attend(y, f"{layer}self_attn", present[f"k{number}"], present[f"v{number}"], mask)
        x = graph.op("Add", x, y)
        y = graph.layer_norm(x, f"{layer}encoder_attn_layer_norm")
        keys, values = (graph.input(f"sound_{part}{number}") for part in "kv")
        y, weights = attend(y, f"{layer}encoder_attn", keys, values)
        if heads := [head for at, head in architecture.alignment_heads if at == number]:
            last = graph.op("Gather", weights, np.int64(-1), axis=2)
            attention.append(graph.op("Gather", last, heads, axis=1))
        x = graph.op("Add", x, y)
        y = graph.layer_norm(x, f"{layer}final_layer_norm")
        x = graph.op("Add", x, graph.feed_forward(y, layer))
    x = graph.op("Gather", x, graph.input("wanted", np.int64), axis=1)
    output = _EMBEDDING if config.get("tie_word_embeddings", True) else "proj_out.weight"
    logits = graph.product(graph.layer_norm(x, "model.decoder.layer_norm"), graph.weights(output))
    return {"logits": logits, "attention": graph.op("Concat", *attention, axis=1), **present}


def _heads(graph: Graph, x: str, name: str, part: str, config: dict[str, Any]) -> str:
    """(B, heads, length, size) queries or values, or (B, heads, size, length) keys."""
    x = graph.linear(x, f"{name}.{part}_proj", bias=part != "k")
    x = graph.op("Reshape", x, [0, 0, config["decoder_attention_heads"], -1])
    return graph.op("Transpose", x, perm=[0, 2, 3, 1] if part == "k" else [0, 2, 1, 3])
