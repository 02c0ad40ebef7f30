import json
import re
import shutil
import signal

import pytest
import torch
from safetensors.torch import load_file

from avsr.io.locks import locked
from avsr.models.config import ModelConfig
from avsr.recipe.training_run import without_local_paths
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.training_record import TrainingRecord
from avsr.train.loop import Trainer
from avsr.train.monitor import Monitor
from tests import toy

CONFIG = toy.SCALED / "compact.yaml"


@pytest.fixture
def train(avsr):
    def run(out, *options):
        quick = ("--set", "train.epochs=3", "--set", "model.encoder.dropout=0.2", "--ngpu", 0)
        return avsr("train", "--out", out, "--config", CONFIG, "--tag", "t", *quick, *options)

    return run


def weights(layout):
    return load_file(layout.model("t", "partial") / "model.safetensors")


def test_an_interrupted_run_resumes_to_the_same_weights(train, tmp_path, monkeypatch):
    whole, broken = toy.prepared(tmp_path / "whole"), toy.prepared(tmp_path / "broken")
    assert train(whole.out).status == 0
    step = Trainer.train_step

    def failing_step(self, batches):
        if (self.state.epoch, self.state.batches) == (2, 1):
            raise MemoryError
        return step(self, batches)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(Trainer, "train_step", failing_step)
        train(broken.out)
    assert not broken.model("t", "partial").exists()
    resumed = train(broken.out).err
    assert "epoch 3/3" in resumed and "epoch 2/3" not in resumed
    torch.testing.assert_close(weights(broken), weights(whole), atol=0, rtol=0)

    first = weights(whole)["fusion.gates.weight"].clone()
    train(whole.out, "--seed", 1)
    assert not torch.equal(weights(whole)["fusion.gates.weight"], first)


def test_only_what_bears_on_the_weights_retrains(train, tmp_path):
    out = toy.prepared(tmp_path).out
    train(out)
    before = toy.snapshot(out)
    train(out, "--set", "search.grammar=false")
    assert toy.rewritten(out, before) == set()
    train(out, "--grammar", out / "grammar.txt")
    assert toy.rewritten(out, before) == {"exp/t/partial/model/grammar.txt"}
    before = toy.snapshot(out)
    assert "up to date" in train(out).err and toy.snapshot(out) == before
    train(out, "--set", "train.learning_rate=1e-3")
    changed = toy.rewritten(out, before)
    assert "exp/t/partial/model/model.safetensors" in changed
    assert all(name.startswith("exp/") for name in changed)


@pytest.mark.parametrize("change", [("--seed", 1), ("--set", "train.learning_rate=1e-3")])
def test_a_model_that_must_be_trained_again_is_kept_with_its_notes(train, tmp_path, change):
    layout = toy.prepared(tmp_path)
    train(layout.out)
    model, first = layout.model("t", "partial"), weights(layout)
    (model / "notes.txt").write_text("my best")
    said = train(layout.out, *change).err
    [kept] = model.parent.glob("model.*")
    assert f"kept in {kept}" in said and (kept / "notes.txt").read_text() == "my best"
    torch.testing.assert_close(SavedModel.load(kept).model.state_dict(), first, atol=0, rtol=0)


def test_a_model_folder_names_no_speaker_or_clip(train, tmp_path):
    layout = toy.prepared(tmp_path)
    train(layout.out)
    model = layout.model("t", "partial")
    text = " ".join(x.read_text() for x in model.iterdir() if x.suffix != ".safetensors")
    assert not re.search(r"\bs1\b|train\d|dev\d|go at", text) and str(tmp_path) not in text
    assert TrainingRecord.read(model).has_clip("train0")


def test_a_saved_config_does_not_say_where_pretrained_weights_were(tmp_path):
    def config(file, folder):
        frontends = {
            "video": {"name": "resnet3d", "pretrained": file},
            "audio": {"name": "whisper", "pretrained": {"name": folder, "d_model": 8}},
        }
        return ModelConfig(
            frontends=frontends, fusion={"name": "concat"}, heads={"ctc": {"name": "ctc"}}
        )

    (weights := tmp_path / "resnet.safetensors").touch()
    local, hub = config(str(weights), str(tmp_path)), config("timm/resnet18", "openai/whisper-tiny")
    assert without_local_paths(local) == config(weights.name, tmp_path.name)
    assert without_local_paths(hub) == hub


def test_a_corpus_without_timings_trains_and_times_words_by_ctc(train, tmp_path):
    layout = toy.prepared(
        tmp_path, timings=False, no_face=["train0"], no_sound=["train0", "train1"]
    )
    result = train(layout.out)
    assert result.status == 0 and "1 clips are left out" in result.err
    assert not SavedModel.load(layout.model("t", "partial")).model.heads["frames"].trained


def test_a_grammar_that_forbids_a_training_sentence_is_refused(train, tmp_path):
    out = toy.prepared(tmp_path).out
    (out / "grammar.txt").write_text("verb: go pu\nplace: at by in\n")
    result = train(out, "--grammar", out / "grammar.txt")
    assert result.status == 2 and "does not allow 'up " in result.err


def test_a_test_clip_in_the_training_set_is_refused(train, tmp_path):
    layout = toy.prepared(tmp_path)
    shutil.copytree(
        layout.data / "partial/train", layout.data / "partial/test_overlapped", dirs_exist_ok=True
    )
    result = train(layout.out)
    assert result.status == 2 and "'train0' is in a test set" in result.err


def test_init_starts_from_a_saved_model_unless_it_saw_the_test_clips(train, toy_run, tmp_path):
    layout = toy.prepared(tmp_path / "out")
    start = shutil.copytree(toy_run.model("toy", "partial"), tmp_path / "start")
    assert train(layout.out, "--init", start, "--set", "train.learning_rate=1e-9").status == 0
    key = "fusion.gates.weight"
    torch.testing.assert_close(weights(layout)[key], load_file(start / "model.safetensors")[key])
    (start / "utt2spk").write_text("other s2\n")
    assert "was trained on 's2'" in train(layout.out, "--init", start).err


def test_a_diverged_run_saves_no_model(train, tmp_path):
    layout = toy.prepared(tmp_path)
    result = train(layout.out, "--set", "train.learning_rate=1e20")
    assert result.status == 2 and "diverged" in result.err
    assert not layout.model("t", "partial").exists()


def test_a_second_run_is_told_that_the_folder_is_held(train, tmp_path):
    out = toy.prepared(tmp_path).out
    with locked(out):
        result = train(out)
    assert result.status == 2 and "another run holds it" in result.err


def test_adding_a_language_model_reuses_the_weights(avsr, toy_run, tmp_path):
    out = shutil.copytree(toy_run.out, tmp_path / "out")
    settings = [*toy.SETTINGS, "lm.model.name=lstm", "lm.model.dim=8", "lm.epochs=1"]
    options = [word for each in settings for word in ("--set", each)]
    result = avsr("train", "--out", out, "--config", CONFIG, "--tag", "lm", *options)
    assert result.status == 0 and "taking the weights of" in result.err
    avsr("decode", "--out", out, "--tag", "lm", "--snr", "clean", "--streams", "av")
    assert "prefix+lm search, no grammar" in avsr("report", "--out", out, "--tag", "lm").out
    assert not (out / "exp/toy/partial/model/lm").exists()
    avsr("train", "--out", out, "--config", CONFIG, "--tag", "lm", *options[:-6])
    assert not (out / "exp/lm/partial/model/lm").exists()
    assert len(list(out.glob("exp/lm/partial/lm.*/model.safetensors"))) == 1


def test_training_runs_in_bfloat16(train, tmp_path):
    layout = toy.prepared(tmp_path)
    assert "in bfloat16" in train(layout.out, "--set", "train.precision=bf16").err
    history = json.loads((layout.model("t", "partial") / "history.json").read_text())
    assert history[-1]["train_loss"] < history[0]["train_loss"]


def test_a_terminated_run_does_not_pass_for_a_finished_one(train, tmp_path, monkeypatch):
    monkeypatch.setattr(Monitor, "advance", lambda *_: signal.raise_signal(signal.SIGTERM))
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as stop:
        train(toy.prepared(tmp_path).out)
    signal.signal(signal.SIGTERM, handler)
    assert stop.value.code == 143


def test_changes_are_neither_passed_over_nor_written_over_another_file(avsr, tmp_path):
    out = toy.prepared(tmp_path).out
    first, second = tmp_path / "a/my.yaml", tmp_path / "b/my.yaml"
    for path in (first, second):
        path.parent.mkdir()
        path.write_text(f"base: {CONFIG}\ntrain: {{epochs: 1}}\n")
    options = ("--out", out, "--grammar", out / "grammar.txt", "--config")
    assert avsr("train", *options, first).status == 0
    assert "give this one a --tag" in avsr("train", *options, second).err
    assert avsr("plan", *options, first, "--no-trains", "--streams", "v").out == "my\n"
    assert avsr("plan", "--out", out, "--config", first, "--no-trains").out == "my\n"
    (out / "grammar.txt").write_text(toy.GRAMMAR.replace("go", "go stay"))
    assert "grammar.txt: changed since" in avsr("plan", *options, first, "--no-trains").err
    first.write_text(f"base: {CONFIG}\n")
    assert "my.yaml: changed since" in avsr("plan", *options, first, "--no-trains").err
