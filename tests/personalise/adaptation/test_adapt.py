import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import remove
from avsr.io.locks import locked
from avsr.models.model import Model
from avsr.personalise.adaptation import clips as adapt_clips
from avsr.personalise.adaptation.adapt import adapt
from avsr.personalise.adaptation.clips import find_videos
from avsr.personalise.adaptation.labels import normalise_labels, pseudo_label
from avsr.personalise.adaptation.language import detect_language
from avsr.personalise.adaptation.tuning import FineTuner
from avsr.personalise.private_records import private_folder
from avsr.recipe.pseudo_labels import Labeller
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.recognizers.training_record import TrainingRecord
from avsr.score.counts import count_word_errors
from avsr.search.word_times import Word
from avsr.text.tokenizer import TokenConfig, Tokenizer
from avsr.train.config import PseudoLabelConfig
from tests import toy

TWO_SPEAKERS = "00:00.000 --> 00:01.000\n<v Ann>Go.\n\n00:01.000 --> 00:02.000\n<v Bo>Up.\n"


@pytest.fixture
def model(tmp_path):
    torch.manual_seed(0)
    config = toy.scaled_config("compact")
    tokenizer = Tokenizer.fit(config.tokens, toy.WORDS)
    saved = SavedConfig.of(config, streams=["v", "a", "av"])
    SavedModel(saved, Model(config, len(tokenizer)), tokenizer).save(tmp_path / "model")
    return tmp_path / "model"


def test_transcripts_are_found_as_editors_save_them(tmp_path):
    for name in ("a.b.MP4", "c.mov", "d.mp4", "._d.mp4", "É.mp4", "f.mp4"):
        (tmp_path / name).touch()
    (tmp_path / "a.b.TXT").write_bytes(b"\xef\xbb\xbfGo\r\nat.\r\n")
    (tmp_path / "c.mov.txt").write_text("up by")
    (tmp_path / "e\u0301.txt").write_text("νερό", "utf-16")
    (tmp_path / "f.en.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\n<i>Go</i> [laughs]\n")
    found = {path.name: text for path, text in find_videos(tmp_path).items()}
    assert found == {
        "a.b.MP4": "Go at.",
        "c.mov": "up by",
        "d.mp4": "",
        "É.mp4": "νερό",
        "f.mp4": "Go",
    }
    assert find_videos(tmp_path / "c.mov") == {tmp_path / "c.mov": "up by"}


def test_no_other_folder_is_overwritten(model, tmp_path):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / ".fingerprint").touch()
    for out in (model, model / "new", tmp_path, tmp_path / "clips", tmp_path / "other"):
        with pytest.raises(UserError, match="choose another --out"):
            adapt(model, tmp_path / "clips", out)
    (earlier := tmp_path / "other").joinpath("adaptation.json").write_text('{"files": []}')
    with pytest.raises(UserError, match="only read"):
        adapt(model, tmp_path / "clips", earlier, teacher=str(earlier))


@pytest.mark.parametrize(
    "text", ["go [inaudible] at", "Paris: a city", "WEBVTT\n\n" + TWO_SPEAKERS]
)
def test_a_transcript_in_doubt_is_not_a_label(tmp_path, text):
    (tmp_path / "a.mp4").touch()
    (tmp_path / ("a.vtt" if "WEBVTT" in text else "a.txt")).write_text(text)
    assert find_videos(tmp_path) == {tmp_path / "a.mp4": ""}


def adapted(model, folder, out, texts, monkeypatch):
    """Adapt on a drawn clip of each text, for one epoch."""
    folder.mkdir()
    for at, text in enumerate(texts):
        (folder / f"secret{at}.mp4").touch()
        (folder / f"secret{at}.txt").write_text(text)

    def read(path, source, text, system):
        yield replace(toy.example(text or texts[0], 0), text=text)

    monkeypatch.setattr(adapt_clips, "FileSource", lambda _: SimpleNamespace(seconds=1))
    monkeypatch.setattr(adapt_clips, "_read", read)
    monkeypatch.setattr(
        Labeller,
        "_transcriber",
        lambda _: lambda clips: [[Word(x, 0, 1, 0.9) for x in texts[0].split()] for _ in clips],
    )
    return adapt(model, folder, out, overrides=["train.epochs=1"], gpus=0)


@pytest.mark.slow
def test_an_earlier_adaptation_is_kept_and_neither_holds_private_data(
    model, tmp_path, monkeypatch, caplog
):
    out = tmp_path / "new"
    (model / "utt2spk").write_text("carol_1 carol\n")
    adapted(model, tmp_path / "ann", out, ["go at", "up by", ""], monkeypatch)
    (out / "notes.txt").write_text("mine")
    first = {path.name: path.read_bytes() for path in out.iterdir()}
    adapted(model, tmp_path / "bob", out, ["go by", "up at"], monkeypatch)
    [kept] = tmp_path.glob("new.2*")
    assert {path.name: path.read_bytes() for path in kept.iterdir()} == first
    assert str(kept) in caplog.text
    for folder, speaker, text in ((kept, "ann", "go at"), (out, "bob", "go by")):
        shared = b"".join(path.read_bytes() for path in folder.iterdir())
        for private in ("secret", "carol", f"{speaker}_", text, tmp_path.name):
            assert private.encode() not in shared
        record = TrainingRecord.read(folder)
        assert record.has_speaker("carol") and record.has_clip(f"{speaker}_secret0")
        assert labels_of(folder, out)[0]["text"] == text
    assert all(x.stat().st_mode & 0o077 == 0 for x in private_folder(out).iterdir())


@pytest.mark.parametrize(
    ("folder", "wers", "stays"),
    [
        ("ann", [50, 30], True),  # the same clips, on which the earlier adaptation scored 20
        ("ann", [50, 10], False),
        ("more", [50, 30, 25], True),  # other clips, on which the earlier model is scored last
        ("bob", [50, 30, 90], False),
    ],
)
def test_the_better_adaptation_takes_the_folder(model, tmp_path, monkeypatch, folder, wers, stays):
    scores, out = iter([50, 20, *wers]), tmp_path / "new"
    monkeypatch.setattr(FineTuner, "train_round", lambda *_: None)
    monkeypatch.setattr(FineTuner, "wer", lambda *_: next(scores))
    adapted(model, tmp_path / "ann", out, ["go at"] * 12, monkeypatch)
    remove(tmp_path / "ann")
    (out / "notes.txt").write_text("mine")
    report = adapted(model, tmp_path / folder, out, ["go at"] * 12, monkeypatch)
    [dated] = tmp_path.glob("new.2*")
    earlier, later = (out, dated) if stays else (dated, out)
    assert (earlier / "notes.txt").exists() and Path(report.model) == later
    assert json.loads((later / "adaptation.json").read_text())["wer_after"] == wers[1]


def labels_of(model, out):
    name = json.loads((model / "adaptation.json").read_text())["private_record"]
    return json.loads((private_folder(out) / name).read_text())["labels"]


def test_a_second_run_at_the_same_time_is_refused(model, tmp_path, monkeypatch):
    with locked(tmp_path / "new", beside=True), pytest.raises(UserError, match="another run"):
        adapted(model, tmp_path / "ann", tmp_path / "new", ["go at"], monkeypatch)


@pytest.mark.parametrize(
    ("trained_on", "text", "has_sound", "expected"),
    [
        ("zwei katzen tot wo", "", True, "de"),  # Whisper labels the clip
        ("zwei katzen tot wo", "2 Katzen", True, "de"),
        ("zwei katzen tot wo", "2 Katzen", False, ""),  # so that it is not learnt as "two katzen"
        ("zwei katzen", "Zwei Katzen!", True, ""),
        ("i lay two cats", "I lay 2 cats.", False, "en"),
        ("καλο νερο", "Καλό νερό!", False, "el"),
    ],
)
def test_the_language_is_detected_where_it_matters(
    monkeypatch, trained_on, text, has_sound, expected
):
    whisper = SimpleNamespace(detect_language=lambda examples: "de")
    monkeypatch.setattr("avsr.recognizers.whisper.WhisperRecognizer", lambda *_: whisper)
    tokenizer = Tokenizer.fit(TokenConfig(kind="character"), [trained_on])
    saved = SimpleNamespace(tokenizer=tokenizer, words=trained_on.split())
    store = SimpleNamespace(
        sounds=["a"] * has_sound, frames={"a": 50}, sound=lambda key: np.ones((50, 640))
    )
    clips = [Utterance("a", "s", text, Path("a.mp4"))]
    assert detect_language(clips, store, saved, "openai/whisper-tiny", 0) == expected


@pytest.mark.parametrize("spelling", ["καλό νερό", "καλο νερο"])
def test_labels_are_spelt_as_the_model_spells(spelling):
    tokenizer = Tokenizer.fit(toy.scaled_config("compact").tokens, [spelling])
    clip, store = (
        Utterance("a", "s", "Καλό νερό!", Path("a.mp4")),
        SimpleNamespace(frames={"a": 50}),
    )
    assert [each.text for each in normalise_labels([clip], tokenizer, "el", store)] == [spelling]


def test_whisper_labels_other_languages_than_english(tmp_path, monkeypatch):
    heard = SimpleNamespace(recognize=lambda examples, view: [[Word("Νερό!", 0, 1, 0.9)]])
    monkeypatch.setattr("avsr.recognizers.whisper.WhisperRecognizer", lambda *_: heard)
    config = toy.scaled_config("compact")
    labels = PseudoLabelConfig(teacher="openai/whisper-tiny", language="el")
    config = config.model_copy(
        update={"train": config.train.model_copy(update={"pseudo_labels": labels})}
    )
    example = replace(toy.example("go at", 0), id="a", text="")
    clips, store = [Utterance("a", "s", "", tmp_path / "a.mp4")], ExampleStore.in_memory([example])
    (labelled,) = pseudo_label(clips, store, SimpleNamespace(grammar=None), config, 0)
    assert labelled.text == "νερό"

    heard.recognize = lambda examples, view: [[Word("ίσως", 0, 1, 0.1)]]
    with pytest.raises(UserError, match="none of its 1 transcripts was kept"):
        pseudo_label(clips, store, SimpleNamespace(grammar=None), config, 0)
    written = replace(clips[0], id="b", text="νερό")
    assert pseudo_label([*clips, written], store, SimpleNamespace(grammar=None), config, 0) == []


def test_a_teacher_is_never_given_crops_of_another_size(model):
    config = toy.scaled_config("compact")
    labels = PseudoLabelConfig(teacher=str(model), streams="v")
    train = config.train.model_copy(update={"pseudo_labels": labels})
    config = config.model_copy(update={"train": train, "crop": CropSpec(height=50, width=100)})
    store = ExampleStore.in_memory([replace(toy.example("go at", 0), id="a")])
    clips = [Utterance("a", "s", "", Path("a.mp4"))]
    with pytest.raises(UserError, match="reads other video input"):
        pseudo_label(clips, store, SimpleNamespace(grammar=None), config, 0)


@pytest.mark.slow
def test_a_speaker_is_learnt_from_transcripts_and_from_the_sound(toy_run, tmp_path, monkeypatch):
    model = toy_run.model("toy", "partial")
    sentences = [f"{verb} {place}" for verb in toy.SLOTS[0] for place in toy.SLOTS[1]]
    # Each round is rotated, or every sixth clip, which is held out, would be the same sentence.
    texts = [sentences[(at + at // 6) % 6] for at in range(18)]
    (folder := tmp_path / "clips").mkdir()
    for at, text in enumerate(texts):
        (folder / f"{at:02}.mp4").touch()
        (folder / f"{at:02}.txt").write_text(f"{text.title()}." if at > 1 else ("", "go home")[at])

    def take(number):
        own = toy.example(texts[number % len(texts)], number)
        return replace(own, arrays=own.arrays | {"video": 255 - own.arrays["video"]})

    def read(path, source, text, system):
        yield replace(take(int(path.stem)), text=text)

    def errors(folder):
        saved, takes = SavedModel.load(folder), [take(number) for number in range(100, 124)]
        found = NeuralRecognizer(saved, saved.config.search, torch.device("cpu")).recognize(
            takes, "v"
        )
        said = [" ".join(each.word for each in words) for words in found]
        return count_word_errors([each.text for each in takes], said).sum(0)[0]

    def hear(examples):
        return [[Word(word, 0, 1, 0.9) for word in texts[0].split()] for _ in examples]

    monkeypatch.setattr(adapt_clips, "FileSource", lambda _: type("Source", (), {"seconds": 1}))
    monkeypatch.setattr(adapt_clips, "_read", read)
    monkeypatch.setattr(Labeller, "_transcriber", lambda _: hear)
    before, out = toy.snapshot(model), tmp_path / "new"
    report = adapt(
        model, folder, out, overrides=["train.epochs=18", "train.learning_rate=0.01"], gpus=0
    )
    assert (report.clips, report.model_labelled, report.held_out) == (17, 1, 3)
    assert report.wer_after < report.wer_before
    assert errors(out) < errors(model) / 2
    first = labels_of(out, out)[0]
    assert first == {"video": "00.mp4", "text": "go at", "model_labelled": True}
    assert SavedModel.load(out).config.streams == ["v", "a", "av"]
    assert not toy.rewritten(model, before)
