import json
import shutil

import numpy as np
import pytest

import avsr as package
from avsr.transcribe.segment import Segment
from avsr.transcribe.writers import as_srt, as_vtt
from tests import toy


@pytest.fixture
def model(toy_run):
    return toy_run.model("toy", "partial")


@pytest.fixture
def clip(tmp_path):
    def write(text="up by", name="clip.npz", **changes):
        arrays = toy.example(text, 99).arrays
        arrays = {
            "mouth": arrays["video"],
            "found": arrays["found"],
            "audio": arrays["audio"].ravel(),
        }
        np.savez(
            tmp_path / name, **{key: changes.get(key, np.copy)(x) for key, x in arrays.items()}
        )
        return tmp_path / name

    return write


@pytest.mark.parametrize("streams", ["v", "a", "av"])
def test_json_has_timed_words(avsr, model, clip, streams):
    result = avsr("transcribe", clip(), "--model", model, "--streams", streams, "--format", "json")
    [segment] = json.loads(result.out)["segments"]
    assert (segment["text"], segment["streams"]) == ("up by", streams)
    for word, true in zip(segment["words"], toy.example("up by", 99).words, strict=True):
        assert [word["start"], word["end"]] == pytest.approx(
            [true.start / 25, true.end / 25], abs=0.09
        )
        assert 1 / 6 < word["confidence"] <= 1  # above chance


@pytest.mark.parametrize(("lost", "left"), [("audio", "v"), ("found", "a")])
def test_a_fused_model_reads_the_stream_that_is_left(model, clip, lost, left):
    path, transcriber = clip(**{lost: np.zeros_like}), package.load(model)
    assert [(each.text, each.streams) for each in transcriber.transcribe(path)] == [("up by", left)]
    with pytest.raises(package.UserError, match=r"clip.npz: has no (sound|face)"):
        transcriber.transcribe(path, streams={"v": "a", "a": "v"}[left])


def test_the_grammar_does_not_put_words_into_a_still_mouth(model, clip):
    assert package.load(model).transcribe(clip(""), "v") == []


def test_one_bad_clip_does_not_stop_the_others(avsr, model, clip, tmp_path):
    (tmp_path / "bad.npz").write_text("no arrays")
    clips, out = (tmp_path / "bad.npz", clip("go in")), tmp_path / "texts"
    result = avsr("transcribe", *clips, "--model", model, "--out", out)
    assert result.status == 2 and "bad.npz" in result.err
    assert {path.name: path.read_text() for path in out.iterdir()} == {"clip.txt": "go in\n"}


def test_no_file_is_overwritten_unasked(avsr, model, clip, tmp_path):
    path, out = clip(), tmp_path / "old.srt"
    out.write_text("mine")
    assert avsr("transcribe", path, "--model", model, "--out", out).status == 2
    assert avsr("transcribe", path, "--model", model, "--out", path, "--overwrite").status == 2
    assert out.read_text() == "mine"
    avsr("transcribe", path, "--model", model, "--out", out, "--overwrite")
    assert out.read_text().startswith("1\n00:00:00,") and out.read_text().endswith("\nup by\n\n")


def test_crops_of_another_size_are_refused(model, clip):
    with pytest.raises(package.UserError, match="reads 96x96_grey"):
        package.load(model).transcribe(clip(mouth=lambda mouth: mouth[:, :88]))


def test_outside_code_in_a_saved_model_needs_permission(model, tmp_path):
    config = shutil.copytree(model, tmp_path / "model") / "config.yaml"
    config.write_text(
        config.read_text().replace("gated_sum", "avsr.models.fusion.gated_sum:GatedSum")
    )
    with pytest.raises(package.UserError, match="outside code"):
        package.load(config.parent)
    assert package.load(config.parent, allow_plugins=True).reader.config.model.plugins


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", "cut short", "damaged"),
        ("tokens.txt", "<blank>\none\n", "from another model"),
        ("config.yaml", "format: 99", "upgrade avsr"),
    ],
)
def test_a_damaged_model_is_named(model, tmp_path, name, content, message):
    folder = shutil.copytree(model, tmp_path / "model")
    (folder / name).write_text(content)
    with pytest.raises(package.UserError, match=message):
        package.load(folder)


def test_text_stays_text_in_subtitles():
    segments = [Segment("1", 3599.5, 3601.0, "<b> --> &", [], "v")]
    assert as_vtt(segments) == "WEBVTT\n\n00:59:59.500 --> 01:00:01.000\n&lt;b&gt; --&gt; &amp;\n\n"
    number, times, text = as_srt(segments).strip().split("\n")
    assert (number, times) == ("1", "00:59:59,500 --> 01:00:01,000")
    assert "<b>" not in text and "-->" not in text and text.replace("\u2060", "") == "<b> --> &"
