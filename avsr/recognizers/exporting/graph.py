"""Wraps a network as a function of plain tensors, and converts that to an ONNX graph."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

import onnx
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from torch import Tensor, nn
from torch.export import Dim

from avsr.data.batch import BOUNDARY, Stream
from avsr.data.streams import View
from avsr.models.config import HeadKind
from avsr.models.model import Model
from avsr.recognizers.exporting.operators import ExportableOperators
from avsr.recognizers.exporting.replacements import exportable_copy, packing_every_frame

_OPSET = 18
_AXES = ("clips", "frames")


def to_onnx(model: Model, kind: HeadKind, view: View, inputs: dict[str, Tensor]) -> onnx.ModelProto:
    """Export the model up to its head of this kind, for any number of clips and frames."""
    graph = exportable_copy(_Graph(model, kind, view))
    named = {name: dict(enumerate(_AXES[: x.ndim])) for name, x in inputs.items()}
    dynamic = {name: dict.fromkeys(axes, Dim.DYNAMIC) for name, axes in named.items()}
    with _quiet(), packing_every_frame():
        program = torch.export.export(graph, (inputs,), dynamic_shapes=(dynamic,))
        exported = torch.onnx.export(
            program,
            input_names=list(inputs),
            output_names=["log_probs"],
            dynamic_shapes=(named,),
            opset_version=_OPSET,
            optimize=False,  # its rewrite rules drop the addition of an epsilon of 1e-8 or less
            verbose=False,
        )
        assert exported is not None
        optimizer.fold_constants(exported.model, onnx_shape_inference=True)
        optimizer.remove_unused_nodes(exported.model)
    # Each node records the source lines that made it, with their paths on this machine.
    ClearMetadataAndDocStringPass()(exported.model)
    return exported.model_proto


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide the exporter's warnings, and the whole graph that it prints after an error."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


class _Graph(nn.Module):
    """Maps padded (clips, frames, ...) inputs to the log-probabilities of the head `kind`.

    `view` is "v" (video), "a" (audio) or "av" (both). The input `found` marks frames with a face.
    """

    def __init__(self, model: Model, kind: HeadKind, view: View) -> None:
        super().__init__()
        self.model, self.kind, self.view = model, kind, view

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        model, embedded = self.model, {}
        if window := model.config.window:  # the model keeps this many middle frames; pad to fit
            inputs = {name: _padded(x, window) if x.ndim > 1 else x for name, x in inputs.items()}
        for name in model.streams:
            if (x := inputs.get("mouth" if name == "video" else name)) is not None:
                present = torch.arange(x.shape[1]) < inputs["lengths"][:, None]
                present = present if name in ("audio", BOUNDARY) else present & inputs["found"]
                with ExportableOperators():
                    embedded[name] = model.embed(name, Stream(x, inputs["lengths"], present))[name]
        if self.view == "av" and model.fusion:
            embedded = model.fusion.synchronised(embedded)  # corrects any audio-video offset
        return model.output_head(self.kind)(model.combine(embedded, [self.view])["output"])


def _padded(x: Tensor, frames: int) -> Tensor:
    return torch.cat([x, x.new_zeros(x.shape[0], frames, *x.shape[2:])], 1)
