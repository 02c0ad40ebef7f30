"""Word models through stages 3 to 5."""

import json

import pytest

from avsr.recognizers.saved import SavedModel
from tests import toy

LEARNS = [
    "train.epochs=12",
    "train.batch_size=4",
    "train.learning_rate=0.01",
    "train.optimizer=muon",
]


@pytest.fixture
def layout(tmp_path):
    return toy.prepared(tmp_path, task="words")


def train(avsr, layout, name, *settings, tag="t", options=()):
    sets = [part for each in settings for part in ("--set", each)]
    config = toy.SCALED / f"{name}.yaml"
    return avsr("train", "--out", layout.out, "--config", config, "--tag", tag, *sets, *options)


def scored(avsr, layout, tag="t"):
    assert avsr("decode", "--out", layout.out, "--tag", tag, "--snr", "clean").status == 0
    assert avsr("report", "--out", layout.out, "--tag", tag).status == 0
    return json.loads((layout.experiment(tag) / "results.json").read_text())


def test_decoding_reads_the_landmarks_and_refuses_damage_that_misses_them(avsr, layout):
    assert train(avsr, layout, "landmarks_only", *LEARNS).status == 0
    assert all(row["top1"] >= 75 for row in scored(avsr, layout))
    covered = avsr("decode", "--out", layout.out, "--tag", "t", "--damage", "covered")
    assert covered.status == 2 and "would not reach the landmarks" in covered.err


def test_a_window_takes_word_boundaries_and_these_need_timings(avsr, layout, tmp_path):
    assert train(avsr, layout, "words_av", *LEARNS, "model.word_boundary=true").status == 0
    assert all(row["top1"] >= 75 for row in scored(avsr, layout))
    untimed = toy.prepared(tmp_path / "untimed", timings=False, task="words")
    assert "no word timings" in train(avsr, untimed, "words_av", "model.word_boundary=true").err


def test_pretraining_on_some_words_is_followed_by_a_classifier_of_the_new_ones(avsr, layout):
    def words(tag):
        return len(SavedModel.load(layout.model(tag, "partial")).tokenizer) - 1

    train(avsr, layout, "words_av", "train.epochs=1", "train.words=3", tag="some")
    assert all("only some of the words" in row["note"] for row in scored(avsr, layout, "some"))
    start = ("--init", f"{layout.model('some', 'partial')}:frontends,fusion,encoder")
    train(avsr, layout, "words_av", "train.epochs=1", tag="all", options=start)
    train(avsr, layout, "words_av", "train.epochs=1", "train.words=2", tag="two", options=start)
    assert [words(tag) for tag in ("some", "all", "two")] == [3, len(toy.WORDS), 2]


def test_no_epochs_score_a_saved_model_as_it_is(avsr, layout):
    train(avsr, layout, "words_av", "train.epochs=2")
    start = ("--init", layout.model("t", "partial"))
    assert train(avsr, layout, "words_av", "train.epochs=0", tag="copy", options=start).status == 0
    assert scored(avsr, layout, "copy") == scored(avsr, layout)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("augment.variable_length=true", "moves the word from the middle"),
        ("tokens.kind=character", "needs whole words"),
        ("model.heads.ctc={name: ctc}", "model.heads.ctc needs the whole clip"),
        ("train.epochs=0", "give --init"),
        ("train.words=[go, stop]", "no training clip is of 'stop'"),
    ],
)
def test_settings_that_cannot_work_are_refused(avsr, layout, setting, message):
    assert message in train(avsr, layout, "words_av", setting).err


def test_a_classifier_refuses_sentences(avsr, tmp_path):
    assert "is not one word" in train(avsr, toy.prepared(tmp_path), "words_av").err
