"""Exports a saved model's frontends, encoder and CTC or classifier head to ONNX, and checks it."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.data.batch import BOUNDARY, collate_streams
from avsr.data.example import Example, WordSpan
from avsr.data.streams import VIEWS, View, source_of
from avsr.errors import SetupError, UserError
from avsr.files import replacing
from avsr.models.parts import Head
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.search.config import SearchConfig
from avsr.text.tokenizer import BLANK

_EXAMPLE = (37, 12, 20)  # the lengths, in video frames, of the clips with which the model is traced
# Clip lengths of the batches that are compared with torch. 260 tests modules that work in chunks.
_CHECKED = [(1,), (30, 7, 23), (260,)]
_TOLERANCE = 5e-3  # the largest accepted difference in a log-probability
_MAX_BYTES = 2**31 - 2**24  # the most weights that fit in a protocol buffer, which holds 2 GB


def export(folder: Path, out: Path, view: View | None = None, allow_plugins: bool = False) -> float:
    """Write the ONNX file, and return the largest difference from torch in a log-probability.

    `view` selects the inputs: "v" (video), "a" (audio) or "av" (both).
    """
    try:
        import onnxruntime

        from avsr.recognizers.exporting.graph import to_onnx
    except ImportError as error:
        raise SetupError(
            f"exporting needs the onnx extra ({error}); run pip install '.[onnx]' in the clone"
        ) from None
    saved = SavedModel.load(folder, allow_plugins)
    model, trained = saved.model, saved.config.streams
    if not (head := model.output_head("classifier", "ctc")):
        raise UserError(
            f"{folder}: has no CTC or classifier head, and decoders are not exported; "
            "train it with a ctc head as well"
        )
    view = view or max(trained, key=len)
    if view not in trained:
        raise UserError(f"{folder}: was not trained on {view}; use --streams {'|'.join(trained)}")
    parts = nn.ModuleList([part for name, part in model.named_children() if name != "heads"])
    if sum(each.nbytes for each in parts.parameters()) > _MAX_BYTES:
        raise UserError(f"{folder}: is over the 2 GB that an ONNX file holds; export a smaller one")

    names = [x for x in model.streams if x == BOUNDARY or source_of(x) in VIEWS[view]]
    trials = [_random_examples(saved, lengths) for lengths in _CHECKED]
    expected = [_torch_outputs(saved, head, examples, view) for examples in trials]
    with replacing(out) as temporary:
        temporary.touch()  # fail before the slow export if the folder cannot be written to
        try:
            proto = to_onnx(
                model, head.kind, view, _inputs(_random_examples(saved, _EXAMPLE), names)
            )
            for key, value in _metadata(saved, head, view).items():
                proto.metadata_props.add(key=key, value=json.dumps(value, ensure_ascii=False))
            data = proto.SerializeToString()
            session = onnxruntime.InferenceSession(data, providers=["CPUExecutionProvider"])
            feeds = ({k: x.numpy() for k, x in _inputs(each, names).items()} for each in trials)
            found = [session.run(None, feed)[0] for feed in feeds]
        except Exception as error:  # onnxruntime's errors have no other base class
            cause = str(error.__cause__ or error).strip().partition("\n")[0][:200]
            raise UserError(
                f"{folder}: a part of it cannot be exported ({cause}); docs/export.md lists "
                "those that can"
            ) from error
        difference = max(map(_difference, found, expected))
        if difference > _TOLERANCE:
            raise UserError(
                f"{folder}: in ONNX its outputs differ by {difference:.2g}, so nothing was "
                "written; docs/export.md lists the parts that can be exported"
            )
        temporary.write_bytes(data)
    return difference


def _random_examples(saved: SavedModel, lengths: Sequence[int]) -> list[Example]:
    """Clips of random noise, each with a gap in the video and another in the audio."""
    rng, crop, examples = np.random.default_rng(0), saved.config.crop, []
    for frames in lengths:
        shape = frames, crop.height, crop.width, *[3] * crop.colour
        arrays: dict[str, np.ndarray] = {
            "video": rng.integers(256, size=shape, dtype=np.uint8),
            "landmarks": rng.normal(0, 20, (frames, 68, 2)).astype(np.float32),
            "audio": rng.normal(0, 0.1, (frames, SAMPLES_PER_FRAME)).astype(np.float32),
            "found": np.ones(frames, bool),
        }
        arrays["found"][3:5] = arrays["audio"][9:11] = False
        examples.append(
            Example("", arrays, words=[WordSpan("", frames // 3, frames - frames // 3)])
        )
    return examples


def _inputs(examples: Sequence[Example], names: Sequence[str]) -> dict[str, Tensor]:
    inputs = {}
    for name, stream in collate_streams(examples, names).items():
        inputs["mouth" if name == "video" else name] = stream.x
        if name in ("video", "landmarks"):
            inputs["found"] = stream.present
    return inputs | {"lengths": torch.tensor([len(each) for each in examples])}


def _torch_outputs(
    saved: SavedModel, head: Head, examples: Sequence[Example], view: View
) -> list[np.ndarray]:
    """Each clip's log-probabilities as a recognizer computes them, without the padding."""
    search = SearchConfig(grammar=False, precision="fp32")
    recognizer = NeuralRecognizer(saved, search, torch.device("cpu"), share_weights=True)
    output = recognizer.encode(recognizer.embed(examples, VIEWS[view]), view)
    with torch.no_grad():
        rows = head(output).numpy()
    if head.kind == "classifier":
        return list(rows)
    return [row[: len(each)] for row, each in zip(rows, examples, strict=True)]


def _difference(found: np.ndarray, expected: Sequence[np.ndarray]) -> float:
    """The largest absolute difference. It is infinite if the shapes differ or a value is NaN."""
    ours = np.concatenate([row[: len(each)] for row, each in zip(found, expected, strict=False)])
    theirs = np.concatenate(expected)
    if ours.shape != theirs.shape:
        return np.inf
    differs = ours != theirs  # a classifier's blank is -inf in both
    return float(np.nan_to_num(abs(ours[differs] - theirs[differs]), nan=np.inf).max(initial=0))


def _metadata(saved: SavedModel, head: Head, view: View) -> dict[str, object]:
    return {
        "head": head.kind,
        "streams": view,
        "tokens": saved.tokenizer.tokens,
        "blank": BLANK,
        "crop": saved.config.crop.model_dump(),
        "frame_rate": FPS,
        "sample_rate": SAMPLE_RATE,
    }
