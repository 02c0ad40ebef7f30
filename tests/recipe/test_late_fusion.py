import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import avsr as package
from avsr.config import validate
from avsr.data.table import write_table
from avsr.errors import UserError
from avsr.io.cache import Cached
from avsr.models.model import Model
from avsr.recipe import late_fusion
from avsr.recipe.late_fusion import WEIGHTS, best_weight, fuse_experiments
from avsr.recipe.layout import Layout
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.loading import load_saved
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.training_record import TrainingRecord
from avsr.search.config import SearchConfig
from avsr.text.tokenizer import Tokenizer
from tests import toy
from tests.recognizers.test_recognizer import GRAMMAR, HEADS, WORD_HEADS

CLIPS = [toy.example("go at"), toy.example("up by in", 1), toy.example("up in", 2)]


def untrained(layout, tag, view, *heads, words=toy.WORDS, grammar=GRAMMAR, seen=(), **more):
    name = {"v": "video", "a": "audio"}[view]
    compact = toy.scaled_config("compact")
    model = {
        "frontends": {name: compact.model.frontends[name].model_dump()},
        "heads": {head: (HEADS | WORD_HEADS)[head] for head in heads},
    }
    values = {"streams": [view], "video": {"size": [16, 16]}, "model": model | more}
    config = validate(SavedConfig, values, "test")
    tokenizer = Tokenizer.fit(config.tokens, words)
    torch.manual_seed(0)
    with Cached(layout.model(tag, "partial"), tag).writing() as draft:
        SavedModel(config, Model(config, len(tokenizer)), tokenizer, grammar).save(draft)
        write_table(draft / "utt2spk", dict(seen))


def fused(layout, video="lips", audio="sound", tag="both"):
    fuse_experiments(layout, video, audio, tag, 0, False)
    return layout.model(tag, "partial")


@pytest.fixture
def layout(tmp_path, monkeypatch):
    monkeypatch.setattr(late_fusion, "WEIGHTS", [0.4])
    monkeypatch.setattr(late_fusion, "_SNRS", [None])
    return toy.prepared(tmp_path)


def recognizer(folder, **search):
    return load_saved(folder, SearchConfig(**{"precision": "fp32"} | search), torch.device("cpu"))


def without(clip, *names):
    return replace(clip, arrays={k: x for k, x in clip.arrays.items() if k not in names})


def words(sentences):
    return [[(w.word, w.start, w.end) for w in each.words] for each in sentences]


@pytest.mark.parametrize(
    ("seeing", "hearing"),
    [
        ("ctc", "ctc decoder"),
        ("ctc decoder", "ctc"),
        ("decoder", "transducer"),
        ("classifier", "classifier ctc"),
    ],
)
def test_each_clip_is_read_from_what_it_has_whatever_its_batch(layout, seeing, hearing):
    untrained(layout, "lips", "v", *seeing.split(), seen={"x": "s8"})
    untrained(layout, "sound", "a", *hearing.split(), seen={"y": "s9"})
    folder = fused(layout)
    record = TrainingRecord.read(folder)
    assert record.has_clip("x") and record.has_speaker("s9") and not list(folder.rglob("utt2spk"))
    both, lips, sound = (
        recognizer(layout.model(tag, "partial"), beam=2, nbest=2)
        for tag in ("both", "lips", "sound")
    )
    assert both.recognize_nbest(CLIPS, "v") == lips.recognize_nbest(CLIPS, "v")
    assert both.recognize_nbest(CLIPS, "a") == sound.recognize_nbest(CLIPS, "a")

    turned = toy.example("go by", 3)
    turned.arrays["found"][4:9] = False
    mute, unseen = without(CLIPS[1], "audio"), without(CLIPS[2], "video", "found")
    batch = [mute, unseen, turned, CLIPS[0]]
    together = [words(each) for each in both.recognize_nbest(batch, "av")]
    assert together == [words(both.recognize_nbest([each], "av")[0]) for each in batch]
    assert together[0] == words(lips.recognize_nbest([mute], "v")[0])
    assert together[1] == words(sound.recognize_nbest([unseen], "a")[0])
    if seeing == "decoder":
        assert together[2] == words(sound.recognize_nbest([turned], "a")[0])
    assert recognizer(folder, precision="bf16").recognize(batch, "av")[3]


def test_a_trained_pair_is_decoded_reported_and_transcribed(avsr, toy_run, tmp_path):
    layout = Layout(shutil.copytree(toy_run.out, tmp_path / "out"))
    folder = fused(layout, "toy", "toy")
    rows = json.loads((folder / "dev_wer.json").read_text())
    assert [(x["audio_weight"], x["snr"]) for x in rows] == [
        (weight, snr) for weight in WEIGHTS for snr in (None, 5, 0, -5, -10)
    ]
    totals = {w: sum(x["wer"] for x in rows if x["audio_weight"] == w) for w in WEIGHTS}
    assert totals[SavedConfig.read(folder).audio_weight] == min(totals.values())
    before = toy.snapshot(layout.out)
    fused(layout, "toy", "toy")
    assert not toy.rewritten(layout.out, before)

    where = ("--out", layout.out, "--tag", "both")
    assert avsr("decode", *where, "--ngpu", 0, "--snr", "clean").status == 0
    assert avsr("report", *where).status == 0
    results = json.loads((layout.experiment("both") / "results.json").read_text())
    unseen = {
        x["streams"]: x["errors"]
        for x in results
        if (x["protocol"], x["search"]) == ("unseen", "grammar")
    }
    assert unseen == {"v": 2, "a": 0, "av": 0}  # one clip has no face

    arrays = toy.example("up by", 99).arrays
    path = tmp_path / "clip.npz"
    np.savez(path, mouth=arrays["video"], found=arrays["found"], audio=arrays["audio"].ravel())
    shutil.rmtree(layout.experiment("toy"))
    [segment] = package.load(folder).transcribe(path)
    assert (segment.text, segment.streams) == ("up by", "av")


@pytest.mark.parametrize(
    ("view", "head", "changes", "message"),
    [
        ("a", "ctc", {"words": [*toy.WORDS[1:], "no"]}, "has other tokens"),
        ("v", "ctc", {}, "from audio alone"),
        ("a", "classifier", {}, "two of one kind"),
        ("a", "ctc", {"grammar": type(GRAMMAR)({"verb": ("go",)})}, "another grammar"),
        ("a", "ctc", {"seen": {"overlapped1": "s1"}}, "trained on 'overlapped1'"),
        ("a", "ctc", {"seen": {"elsewhere": "s2"}}, "trained on 's2'"),
    ],
)
def test_an_unfit_pair_is_refused_and_leaves_no_model(layout, view, head, changes, message):
    untrained(layout, "lips", "v", "ctc")
    untrained(layout, "sound", view, head, **changes)
    with pytest.raises(UserError, match=message):
        fused(layout)
    assert not layout.model("both", "partial").exists()


def test_fusing_neither_overwrites_a_trained_model_nor_takes_a_fused_one(layout):
    untrained(layout, "lips", "v", "ctc")
    untrained(layout, "sound", "a", "ctc")
    with pytest.raises(UserError, match="choose another --tag"):
        fused(layout, tag="lips")
    with pytest.raises(UserError, match="no trained model"):
        fused(layout, video="lisp")
    folder = fused(layout)
    with pytest.raises(UserError, match="itself a late fusion"):
        fused(layout, video="both", tag="again")
    with pytest.raises(UserError, match="give its video/ or audio/"):
        SavedModel.load(folder)


def test_word_boundaries_reach_the_model_that_wants_them_and_cannot_be_transcribed(layout):
    untrained(layout, "lips", "v", "classifier", word_boundary=True)
    untrained(layout, "sound", "a", "classifier")
    folder = fused(layout)
    read = recognizer(folder).recognize_nbest
    untimed = [replace(CLIPS[0], words=())]
    assert read(untimed, "av") != read(CLIPS[:1], "av")
    assert read(untimed, "a") == read(CLIPS[:1], "a")
    with pytest.raises(UserError, match="word_boundary=false"):
        package.load(folder)


def test_ties_go_to_the_middle():
    assert best_weight({w: [0.1 + 0.2, 0] if w < 1 else [0.3, 0] for w in WEIGHTS}) == 0.5
    assert best_weight({w: [float(w < 0.7), 2] for w in WEIGHTS}) == 0.7
