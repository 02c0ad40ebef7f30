"""Wraps a network as a function of plain tensors, and converts that to an ONNX graph.

The function is traced, which takes a tenth of the time of `torch.export`. A trace fixes any Python
control flow that depends on input sizes, so modules check `is_tracing` before they use any.
"""

import io
import warnings
from unittest.mock import patch

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import BOUNDARY, Stream
from avsr.data.streams import View
from avsr.models.heads.cascaded_ctc import CascadedCTC
from avsr.models.heads.classifier import Classifier
from avsr.models.model import Model
from avsr.recognizers.exporting.operators import PlainOperators

_OPSET = 18
_OUTPUT = "log_probs"
_AXES = ("clips", "frames")


def to_onnx(
    model: Model, head: nn.Module, view: View, inputs: dict[str, Tensor]
) -> onnx.ModelProto:
    """Trace the model on `inputs`. The graph accepts any number of clips and frames."""
    axes = {name: dict(enumerate(_AXES[: x.ndim])) for name, x in inputs.items()}
    axes[_OUTPUT] = {0: "clips"}
    if not isinstance(head, Classifier):
        axes[_OUTPUT][1] = "kept_frames" if model.config.window else "frames"
    file = io.BytesIO()
    with (
        warnings.catch_warnings(action="ignore"),
        patch("torch._C._jit_onnx_log"),  # after any error it prints the whole graph
    ):
        torch.onnx.export(
            _Graph(model, head, view, list(inputs)).eval().requires_grad_(False),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=[_OUTPUT],
            dynamic_axes=axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


class _Graph(nn.Module):
    """What a `Recognizer` computes before its search."""

    def __init__(self, model: Model, head: nn.Module, view: View, names: list[str]) -> None:
        super().__init__()
        self.model, self.head, self.view, self.names = model, head, view, names

    def forward(self, *tensors: Tensor) -> Tensor:
        model, inputs, embedded = self.model, dict(zip(self.names, tensors, strict=True)), {}
        with PlainOperators():
            for name in model.streams:
                if (x := inputs.get("mouth" if name == "video" else name)) is not None:
                    present = torch.arange(x.shape[1]) < inputs["lengths"][:, None]
                    present = present if name in ("audio", BOUNDARY) else present & inputs["found"]
                    embedded[name] = model.embed(name, Stream(x, inputs["lengths"], present))[name]
            if self.view == "av" and model.fusion:
                embedded = model.fusion.in_step(embedded)
            output = model.combine(embedded, [self.view])["output"]
            if isinstance(self.head, CascadedCTC):
                weights = list(self.head.parameters())
                return _cascade(output.x, ~output.mask, weights[:8], weights[8:])
            return self.head(output)


@torch.jit.script_if_tracing
def _cascade(memory: Tensor, padding: Tensor, weights: list[Tensor], cell: list[Tensor]) -> Tensor:
    """`CascadedCTC` in TorchScript, so that the trace does not unroll its loop over frames."""
    log_falloff, output, output_bias, embedding, key, key_bias, query, score = weights
    of_input, of_state, input_bias, state_bias = cell
    keys = F.linear(memory, key, key_bias)
    time, falloff = torch.arange(memory.shape[1]).float(), log_falloff.exp()
    hidden = embedding.shape[1]
    state = previous = memory.new_zeros(memory.shape[0], hidden)
    outputs = []
    for frame in range(memory.shape[1]):
        mixed = (keys + F.linear(state, query).unsqueeze(1)).tanh()
        scores = F.linear(mixed, score).sum(2) - falloff * (time - frame).abs()
        context = (scores.masked_fill(padding, -torch.inf).softmax(1).unsqueeze(1) @ memory).sum(1)
        x = torch.cat([previous, context], 1)
        driven = F.linear(x, of_input, input_bias)
        recalled = F.linear(state, of_state, state_bias)
        reset, update = (driven + recalled)[:, : 2 * hidden].sigmoid().chunk(2, 1)
        candidate = (driven[:, 2 * hidden :] + reset * recalled[:, 2 * hidden :]).tanh()
        state = candidate + update * (state - candidate)
        x = torch.cat([state, context], 1)
        log_probs = F.linear(x, output, output_bias).log_softmax(1)
        previous = log_probs.exp() @ embedding
        outputs.append(log_probs)
    return torch.stack(outputs, 1)
