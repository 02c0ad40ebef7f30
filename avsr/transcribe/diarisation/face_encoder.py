"""Embeddings of pictures of heads, from DINOv2 (Oquab et al., 2023) in int8."""

from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from avsr.errors import UserError
from avsr.models.hub import is_available, pretrained_weights, read_pretrained_config
from avsr.recognizers.onnx_graph import Weights, converted, new_graph, open_session

MODEL = "facebook/dinov2-small"
_PATCHES = 8  # along each side of a picture of 112 pixels
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], "f4")  # ImageNet's


def embed_heads(pictures: np.ndarray) -> np.ndarray:
    """The (N, 384) embeddings of (N, 112, 112, 3) RGB pictures. Raises `UserError` if offline."""
    pixels = (pictures / np.float32(255) - _MEAN) / _DEVIATION
    return _session().run(None, {"pixels": pixels.transpose(0, 3, 1, 2)})[0]


@cache
def _session() -> Any:
    if not is_available(MODEL):
        raise UserError(f"{MODEL}: cannot be fetched from Hugging Face; check the connection")
    config = read_pretrained_config(MODEL, "dinov2")
    weights, version = pretrained_weights(MODEL, "Dinov2Model")
    return open_session(converted(version, partial(_convert, config, weights)) / "network.onnx")


def _convert(config: dict[str, Any], weights: Weights, folder: Path) -> None:
    import cv2

    first, *rest = weights("embeddings.position_embeddings")[0]
    side, epsilon = round(len(rest) ** 0.5), config["layer_norm_eps"]
    grid = np.reshape(rest, (side, side, -1))
    positions = cv2.resize(grid, (_PATCHES, _PATCHES), interpolation=cv2.INTER_CUBIC)
    # The class token is added to a row of zeros that is put before the patches.
    offsets = np.vstack([first + weights("embeddings.cls_token")[0], *positions])
    kernel, bias = (
        weights(f"embeddings.patch_embeddings.projection.{x}") for x in ("weight", "bias")
    )
    with new_graph(folder / "network.onnx", weights) as graph:
        x = graph.op("Conv", graph.input("pixels"), kernel, bias, strides=kernel.shape[2:])
        x = graph.op("Transpose", graph.op("Reshape", x, [0, 0, -1]), perm=[0, 2, 1])
        x = graph.op("Add", graph.op("Pad", x, [0, 1, 0, 0, 0, 0]), offsets)
        for number in range(config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}."
            y = graph.layer_norm(x, f"{layer}norm1", epsilon)
            names = (f"{layer}attention.attention.{part}" for part in ("query", "key", "value"))
            parts = (graph.linear(y, name) for name in names)
            y = graph.op("MultiHeadAttention", *parts, num_heads=config["num_attention_heads"])
            y = graph.linear(y, f"{layer}attention.output.dense")
            x = graph.op("Add", x, graph.op("Mul", y, weights(f"{layer}layer_scale1.lambda1")))
            y = graph.feed_forward(graph.layer_norm(x, f"{layer}norm2", epsilon), f"{layer}mlp.")
            x = graph.op("Add", x, graph.op("Mul", y, weights(f"{layer}layer_scale2.lambda1")))
        x = graph.layer_norm(graph.op("Gather", x, np.int64(0), axis=1), "layernorm", epsilon)
        graph.save({"embeddings": x})
