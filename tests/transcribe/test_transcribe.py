import json
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import avsr as package
from avsr.data.example import framed
from avsr.face.scene import Scene
from avsr.media.audio import read_audio
from avsr.media.video import read_pictures
from avsr.recognizers.loading import find_recognizer
from avsr.transcribe.frames import Frame
from avsr.transcribe.paths import input_files, output_paths
from avsr.transcribe.transcriber import Transcriber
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


def test_loading_in_python_leaves_the_environment_alone(model, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    before = dict(os.environ)
    package.load(model)
    assert dict(os.environ) == before


def test_the_grammar_does_not_put_words_into_a_still_mouth(model, clip):
    assert package.load(model).transcribe(clip(""), "v") == []


def test_a_missing_library_stops_several_videos_with_one_line(avsr, model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    videos = [tmp_path / "a.mp4", tmp_path / "b.mp4"]
    for video in videos:
        video.write_text("video")
    result = avsr("transcribe", *videos, "--model", model)
    assert (result.status, result.err.count("cannot import av")) == (2, 1)


def test_one_bad_clip_does_not_stop_the_others(avsr, model, clip, tmp_path):
    (tmp_path / "bad.npz").write_text("no arrays")
    clips, out = (tmp_path / "bad.npz", clip("go in")), tmp_path / "texts"
    result = avsr("transcribe", *clips, "--model", model, "--out", out)
    assert result.status == 2 and "bad.npz" in result.err
    [written] = out.iterdir()
    assert written.name == "clip.txt" and written.read_text().endswith("go in\n")


def test_no_file_is_overwritten_unasked(avsr, model, clip, tmp_path):
    path, out = clip(), tmp_path / "old.srt"
    out.write_text("mine")
    assert avsr("transcribe", path, "--model", model, "--out", out).status == 2
    assert avsr("transcribe", path, "--model", model, "--out", path, "--overwrite").status == 2
    (alias := tmp_path / "alias.txt").hardlink_to(path)  # as another case of its name is on macOS
    assert avsr("transcribe", path, "--model", model, "--out", alias, "--overwrite").status == 2
    assert out.read_text() == "mine"
    avsr("transcribe", path, "--model", model, "--out", out, "--overwrite")
    assert out.read_text().startswith("1\n00:00:00,") and out.read_text().endswith("up by\n\n")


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
    assert package.load(config.parent, allow_plugins=True).prepare().config.model.plugins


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


def test_a_folder_is_read_with_its_subfolders_and_twins_keep_their_endings(tmp_path):
    for name in ("a.mp4", "a.WAV", "day 2/a.mov", "a.preview.mp4", "._a.mp4", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = output_paths(input_files([tmp_path]), Path("out"), "srt", several=True)
    assert list(map(str, found)) == ["out/a.WAV.srt", "out/a.mp4.srt", "out/day 2/a.srt"]


@pytest.mark.parametrize("kind", ["json", "srt"])
def test_what_was_finished_survives_an_interruption(avsr, model, clip, tmp_path, monkeypatch, kind):
    whole = Transcriber._stretches

    def interrupted(*arguments, **options):
        yield from whole(*arguments, **options)
        raise KeyboardInterrupt

    out = tmp_path / f"old.{kind}"
    out.write_text("mine")
    expected = avsr("transcribe", clip(), "--model", model, "--format", kind).out
    monkeypatch.setattr(Transcriber, "_stretches", interrupted)
    result = avsr("transcribe", clip(), "--model", model, "--out", out, "--overwrite")
    assert result.status == 130 and f"old.partial.{kind}" in result.err
    assert "up by" in expected == (tmp_path / f"old.partial.{kind}").read_text()
    assert out.read_text() == "mine"
    assert avsr("transcribe", clip(), "--model", model, "--format", kind).out == expected
    (tmp_path / f"old.partial.{kind}").write_text("corrected")
    avsr("transcribe", clip(), "--model", model, "--out", out, "--overwrite")
    assert (tmp_path / f"old.partial.{kind}").read_text() == "corrected"
    assert (tmp_path / f"old.partial2.{kind}").read_text() == expected


def test_stopping_waits_for_one_frame_and_leaves_no_thread(model, monkeypatch):
    loading, made = threading.Event(), []

    def read_frames(*_):
        for frame in range(500):
            loading.wait()
            time.sleep(0.01)
            made.append(frame)
            yield Frame(Scene(frame, False, {}), 0, np.zeros(640), 0)

    def interrupted():
        loading.set()
        raise KeyboardInterrupt

    transcriber, threads = Transcriber(find_recognizer(model)), threading.active_count()
    monkeypatch.setattr("avsr.transcribe.transcriber.read_frames", read_frames)
    monkeypatch.setattr(transcriber, "prepare", interrupted)
    with pytest.raises(KeyboardInterrupt):
        transcriber.transcribe(samples=np.ones(16000))
    assert len(made) < 500 and threading.active_count() <= threads


@pytest.mark.parametrize("streams", ["v", "av"])
def test_a_feed_is_captioned_like_a_file(real_data, streams):
    path = real_data / "awkward/source.mpg"
    frames = [each.rgb() for each in read_pictures(path, [])]
    feed = zip(frames * 3, np.tile(framed(read_audio(path), len(frames)), (3, 1)), strict=True)
    found = [x for x in package.load("grid").live(feed, streams) if x.is_final]
    texts = " ".join(segment.text for each in found for segment in each.segments)
    assert texts == " ".join(["place red by j six please"] * 3)
