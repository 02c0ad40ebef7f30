"""Clips without sound train from the lips, and clips that cannot be trained on are named."""

import json
import math

import pytest

from avsr.config import read_yaml
from avsr.corpora.demo.face import film
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.demo.voice import speak
from avsr.data.directory import Utterance, write_directory
from avsr.data.table import read_table, write_table
from avsr.errors import UserError
from avsr.media.write import write_clip
from avsr.recipe.dump import extract_audio
from avsr.recipe.layout import Layout
from tests import toy
from tests.recipe.test_custom import blank


@pytest.mark.slow
def test_stage_3_lists_what_it_leaves_out_beside_the_model(avsr, tmp_path):
    layout = toy.prepared(tmp_path, False, no_face=["train0"], no_sound=["train0", "train1"])
    for folder in (layout.data / "all", layout.data / "partial/train"):
        # Fewer tokens than frames, but each repeat needs a blank as well.
        write_table(folder / "text", read_table(folder / "text") | {"train2": "go " * 12})
    options = "--config", toy.SCALED / "compact.yaml", "--set", "train.epochs=1", "--ngpu", 0
    result = avsr("train", "--out", tmp_path, "--tag", "t", *options)
    listing = layout.model("t", "partial").with_name("failed")
    assert result.status == 0, result.err
    assert str(listing) in result.err
    failed = read_table(listing)
    assert failed.pop("train0") == "(train) unreadable"
    assert list(failed) == ["train2"]
    assert "train2.mp4: too short for its text" in failed["train2"]
    assert failed["train2"].endswith("CTC needs 23")


@pytest.mark.parametrize("heard", [0, 1, 6])
def test_stage_2_takes_any_share_of_silent_clips_but_not_all(tmp_path, heard):
    clips = [Utterance(f"u{n}", "s", "x", tmp_path / f"{n}.mp4") for n in range(7)]
    for number, clip in enumerate(clips):
        blank(clip.video, number, loudness=0.1 * (number < heard))
    layout = Layout(tmp_path / "out")
    write_directory(layout.data / "all", clips)
    if not heard:
        with pytest.raises(UserError, match=r"no clip has sound.*--streams v"):
            extract_audio(layout, jobs=1)
        return
    extract_audio(layout, jobs=1)
    assert list(read_table(layout.audio / "audio.scp")) == [each.id for each in clips[:heard]]
    assert list(read_table(layout.audio / "failed")) == [each.id for each in clips[heard:]]


@pytest.mark.slow
def test_a_mostly_silent_corpus_trains_and_decodes_both_streams(avsr, tmp_path):
    """Only one training clip and one test clip have sound, and no dev clip has."""
    own, out = tmp_path / "own", tmp_path / "out"
    names = ["train/heard", "train/1", "train/2", "train/3", "dev/4", "test/heard", "test/5"]
    for name, take in zip(names, plan_clips(), strict=False):
        (own / name).parent.mkdir(parents=True, exist_ok=True)
        write_clip(own / f"{name}.mp4", film(take), speak(take) * ("heard" in name))
        (own / f"{name}.txt").write_text(" ".join(each.word for each in take.words))
    config = "--config", out / "data/custom.yaml"
    for command in (
        ("prepare", "custom", "--corpus", own, "--nj", 1),
        ("roi", *config, "--nj", 1),
        ("features", *config, "--nj", 1),
        ("train", *config, "--tag", "t", "--set", "train.epochs=2", "--set", "train.batch_size=2"),
        ("decode", "--tag", "t", "--snr", "clean,0"),
        ("report", "--tag", "t"),
    ):
        result = avsr(*command, "--out", out)
        assert result.status == 0, result.err
    assert "streams" not in read_yaml(out / "data/custom.yaml")["train"]
    assert not read_table(out / "exp/t/main/failed")
    history = json.loads((out / "exp/t/main/model/history.json").read_text())
    assert all(math.isfinite(each["train_loss"] + each["dev_loss"]) for each in history)
    rows = json.loads((out / "exp/t/results.json").read_text())
    assert {(each["streams"], each["failed"]) for each in rows} == {("v", 0), ("a", 1), ("av", 0)}
