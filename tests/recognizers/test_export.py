import json
import re
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from avsr.data.batch import collate_streams
from avsr.models.heads.ctc import CTC
from avsr.models.registry import PARTS
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.search.config import SearchConfig
from tests import toy
from tests.models.small import build

FAMILIES = [
    "alsos_alternating",
    "auto_avsr_av",
    "av_hubert_base",
    "compact_landmarks",
    "compact_dual",
    "dctcn",
    "dftn",
    "eg_seq2seq",
    "fusion_audio_visual_gated",
    "fusion_cross_attention",
    "fusion_visual_gated",
    "fusionnet",
    "hlr_net",
    "lcanet",
    "lfmmi_tdnn",
    "lipnet",
    "mstcn",
    "multi_grained",
    "multi_head_memory",
    "spotfast",
    "tm_ctc",
    "wav2vec2_av",
    "whisper_av",
    "words_av",
]


def saved_as(name, folder):
    model, examples, tokenizer, views = build(name)
    for module in model.modules():
        if hasattr(module, "momentum"):
            module.momentum = 1  # with statistics that fit, the outputs depend on the inputs
    with torch.no_grad():
        model(collate_streams(examples, model.streams), views)
    config = SavedConfig.of(toy.scaled_config(name), streams=views)
    SavedModel(config, model, tokenizer).save(folder)
    return examples, views[-1]


def run(path, examples):
    session, streams = (
        onnxruntime.InferenceSession(path),
        collate_streams(examples, ["video", "audio", "landmarks", "boundary"]),
    )
    inputs = {name: each.x for name, each in streams.items()}
    inputs |= dict(zip(("mouth", "lengths", "found"), streams["video"], strict=True))
    return session.run(None, {x.name: inputs[x.name].numpy() for x in session.get_inputs()})[0]


def assert_as_recognised(folder, path, examples, view):
    recognizer = NeuralRecognizer(
        SavedModel.load(folder), SearchConfig(precision="fp32"), torch.device("cpu")
    )
    head = recognizer.model.output_head("classifier", "ctc")
    for example, found in zip(examples, run(path, examples), strict=True):
        output = recognizer.encode(recognizer.embed([example], ["video", "audio"]), view)
        [expected] = head(output).detach().numpy()
        np.testing.assert_allclose(found[: len(expected)], expected, atol=2e-4)


def test_the_families_hold_every_part():
    used = {part.name for name in FAMILIES for part in toy.scaled_config(name).model.parts()}
    kinds = PARTS.keys() - {"language model", "head"}
    assert {name for kind in kinds for name in PARTS[kind]} - used <= {"timm", "side_by_side"}


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_onnxruntime_gives_for_a_batch_what_torch_gives_for_each_clip(name, avsr, tmp_path):
    examples, view = saved_as(name, tmp_path / "model")
    result = avsr("export", tmp_path / "model", "--out", tmp_path / "a.onnx")
    assert (result.status, result.err) == (0, "")
    assert_as_recognised(tmp_path / "model", tmp_path / "a.onnx", examples, view)
    assert b"graph.py" not in (tmp_path / "a.onnx").read_bytes()  # no paths of this machine
    if name in ("wav2vec2_av", "whisper_av"):
        examples[0].arrays.update({k: x[[0] * 701] for k, x in examples[0].arrays.items()})
        with pytest.raises(Exception, match="700"):
            run(tmp_path / "a.onnx", examples[:1])


@pytest.mark.slow
def test_one_half_of_a_model_is_exported_alone(avsr, tmp_path):
    examples, _ = saved_as("compact", tmp_path / "model")
    assert (
        avsr("export", tmp_path / "model", "--out", tmp_path / "a.onnx", "--streams=a").status == 0
    )
    inputs = onnxruntime.InferenceSession(tmp_path / "a.onnx").get_inputs()
    assert [each.name for each in inputs] == ["audio", "lengths"]
    assert_as_recognised(tmp_path / "model", tmp_path / "a.onnx", examples, "a")


@pytest.mark.slow
def test_the_manuals_example_reads_what_greedy_search_reads(avsr, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples, view = saved_as("compact", Path("model"))
    Path("model.onnx").write_text("old")
    assert avsr("export", "model", "--out", "model.onnx", "--overwrite").status == 0
    arrays = examples[1].arrays
    np.savez(
        "clip.npz", mouth=arrays["video"], found=arrays["found"], audio=arrays["audio"].ravel()
    )
    manual = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})

    saved = SavedModel.load(Path("model"))
    recognizer = NeuralRecognizer(saved, SearchConfig(precision="fp32"), torch.device("cpu"))
    [[expected]] = recognizer.recognize_nbest(examples[1:2], view)
    assert capsys.readouterr().out.strip() == expected.text != ""
    metadata = onnxruntime.InferenceSession("model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["crop"]) == saved.config.crop.model_dump()

    examples[0].arrays["found"][:], examples[1].arrays["audio"][:] = False, 0
    examples[2].arrays["audio"] = np.roll(examples[2].arrays["audio"], 2, 0)
    assert_as_recognised(Path("model"), "model.onnx", examples, view)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (
            lambda head, stream: head.output(stream.x) * (1 + (stream.x.shape[1] > 99)),
            "outputs differ by",
        ),
        (lambda head, stream: head.output(stream.x).digamma(), "cannot be exported"),
    ],
)
def test_a_part_that_cannot_be_exported_leaves_no_file(
    forward, message, avsr, tmp_path, monkeypatch
):
    saved_as("lipnet", tmp_path / "model")
    monkeypatch.setattr(CTC, "forward", forward)
    result = avsr("export", tmp_path / "model", "--out", tmp_path / "a.onnx")
    assert (result.status, message in result.err) == (2, True)
    assert [each.name for each in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("transducer_alone", ["--out=a.onnx"], "no CTC or classifier head"),
        ("lipnet", ["--out=a.onnx", "--streams=av"], "use --streams v"),
        ("lipnet", ["--out=old.onnx"], "--overwrite"),
        ("lipnet", ["--out=model/model.safetensors", "--overwrite"], "ends in .onnx"),
    ],
)
def test_mistakes_are_named(name, options, message, avsr, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_as(name, Path("model"))
    Path("old.onnx").write_text("old")
    result = avsr("export", "model", *options)
    assert (result.status, message in result.err, Path("old.onnx").read_text()) == (2, True, "old")


def test_a_missing_extra_is_named(avsr, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "avsr.recognizers.exporting.graph", raising=False)
    result = avsr("export", tmp_path, "--out", tmp_path / "a.onnx")
    assert (result.status, "pip install '.[onnx]'" in result.err) == (2, True)
