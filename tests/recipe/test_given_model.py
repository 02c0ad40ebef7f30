import json
import shutil

import pytest

from avsr.data.ctm import read_ctm
from avsr.data.manifest import Manifest
from avsr.data.table import read_table, write_table
from avsr.errors import UserError
from avsr.recipe import pretrained
from avsr.recipe.layout import Layout
from avsr.recognizers.training_record import RECORD_FILE
from tests import published, toy


@pytest.fixture
def out(toy_run, tmp_path):
    out = shutil.copytree(toy_run.out, tmp_path / "out", ignore=shutil.ignore_patterns("exp"))
    manifest = Manifest.read(out / "data")
    manifest.splits[0].comparable = True
    manifest.write(out / "data")
    return out


@pytest.fixture
def model(toy_run, tmp_path):
    return shutil.copytree(toy_run.model("toy", "partial"), tmp_path / "my model")


@pytest.fixture
def score(avsr, out, model):
    """Gives the row of the unseen speaker's sound, or the error."""

    def run(*options):
        given = ("--out", out, "--model", model, "--streams=a", "--snr=clean", *options)
        if (result := avsr("decode", *given, "--ngpu=0")).status:
            return result.err
        tag = avsr("plan", *given).out.strip()
        assert avsr("report", "--out", out, "--tag", tag).status == 0
        return json.loads((out / "exp" / tag / "results.json").read_text())[0]

    return run


def test_a_model_of_this_split_is_scored_once_and_left_alone(score, out, model):
    untouched, row = toy.snapshot(model), score()
    assert (row["protocol"], row["errors"], row["comparable"]) == ("unseen", 0, True)
    before = toy.snapshot(out)
    assert score() == row and not toy.rewritten(out, before) and toy.snapshot(model) == untouched


@pytest.mark.parametrize(("seen", "note"), [(None, "NOT checked"), ("x s9\n", "other clips")])
def test_other_training_data_are_marked(score, model, seen, note):
    (model / RECORD_FILE).unlink()
    if seen:
        (model / "utt2spk").write_text(seen)
    row = score()
    assert not row["comparable"] and note in row["note"]


def test_a_model_that_saw_a_test_clip_is_refused(score, model):
    (model / "utt2spk").write_text("overlapped3 s1\n")
    assert "was trained on 'overlapped3'" in score()


def test_hypotheses_take_the_case_of_the_references(score, out):
    path = out / "data/partial/test_unseen/text"
    write_table(path, {key: text.upper() for key, text in read_table(path).items()})
    assert score("--tag=t")["errors"] == 0
    words = read_ctm(out / "exp/t/partial/decode/unseen_a_clean_grammar/ctm")["unseen1"]
    assert " ".join(each.word for each in words) == read_table(path)["unseen1"]


def test_a_trained_experiment_and_the_models_own_folder_are_never_written(avsr, toy_run, model):
    taken = avsr("plan", "--out", toy_run.out, "--model", model, "--tag=toy")
    assert "give another --tag" in taken.err
    assert "only read" in avsr("plan", "--out", model / "results", "--model", model).err
    assert "trains nothing" in avsr("plan", "--model", model, "--set=train.epochs=1").err


def test_the_copy_is_complete_and_outlives_another_model_under_its_tag(out, model):
    layout = Layout(out)
    pretrained.copy_given_model(layout, model, "t")
    copy = layout.model("t", "partial")
    assert {each.name for each in model.glob("[!.]*")} == {each.name for each in copy.glob("[!.]*")}
    assert (copy / ".origin").read_text() == "my model"
    pretrained.copy_given_model(layout, model.rename(model.with_name("other")), "t")
    [kept] = copy.parent.glob("model.*")
    assert (kept / "model.safetensors").exists()
    with pytest.raises(UserError, match="give another --tag"):
        pretrained.pretrained_tag(layout, copy, "t")


def test_without_other_voices_the_babble_rows_are_left_out(score, out):
    for path in [*out.glob("data/partial/train/*"), *out.glob("data/partial/dev/*")]:
        path.write_text("")
    assert "--snr clean" in score("--snr=0")
    assert score("--snr=clean,0")["snr"] is None and not list(out.rglob("*babble*"))


def test_only_the_dev_and_test_clips_are_cropped(out, monkeypatch):
    monkeypatch.setattr(pretrained.Dump, "of", lambda layout, *_: layout)
    layout = Layout(out)
    assert pretrained.held_out_dump(layout, toy.STANDARD, {"video", "audio"}) == layout
    shutil.rmtree(layout.crops(toy.STANDARD))
    source = pretrained.held_out_dump(layout, toy.STANDARD, {"video", "audio"})
    everything = read_table(out / "data/all/video.scp").items()
    assert read_table(source.data / "all/video.scp") == {
        key: video for key, video in everything if not key.startswith("train")
    }


def test_a_whisper_gets_a_row_like_any_other_model(avsr, out, tmp_path):
    given = "--out", out, "--model", published.whisper(tmp_path / "whisper"), "--snr=clean"
    assert avsr("decode", *given, "--ngpu=0").status == 0
    tag = avsr("plan", *given).out.strip()
    assert avsr("report", "--out", out, "--tag", tag).status == 0
    row = json.loads((out / "exp" / tag / "results.json").read_text())[0]
    assert (row["streams"], row["failed"], row["comparable"]) == ("a", 0, False) and row["wer"] > 0
    assert "has no such setting" in avsr("decode", *given, "--set=search.beam=4").err
