import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from avsr.data.directory import Utterance
from avsr.errors import UserError
from avsr.files import remove
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.recognizer import Recognizer
from avsr.recognizers.saved import SavedModel
from avsr.score.counts import count_word_errors
from avsr.search.word_times import Word
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import PseudoLabelConfig
from avsr.workflows.adaptation import clips as adapt_clips
from avsr.workflows.adaptation.adapt import adapt
from avsr.workflows.adaptation.clips import find_videos
from avsr.workflows.adaptation.labels import heard_by_teacher, writable
from avsr.workflows.layout import Layout
from avsr.workflows.pseudo_labels import PseudoLabelling
from tests import toy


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
    (earlier / "notes.txt").touch()
    with pytest.raises(UserError, match=r"holds notes\.txt"):
        adapt(model, tmp_path / "clips", earlier)


@pytest.mark.parametrize("spelling", ["καλό νερό", "καλο νερο"])
def test_labels_are_spelt_as_the_model_spells(spelling):
    tokenizer = Tokenizer.fit(toy.scaled_config("compact").tokens, [spelling])
    clip, store = (
        Utterance("a", "s", "Καλό νερό!", Path("a.mp4")),
        SimpleNamespace(frames={"a": 50}),
    )
    assert [each.text for each in writable([clip], tokenizer, "el", store)] == [spelling]


def test_whisper_labels_other_languages_than_english(tmp_path, monkeypatch):
    heard = SimpleNamespace(recognize=lambda examples, view: [[Word("Νερό!", 0, 1, 0.9)]])
    monkeypatch.setattr("avsr.recognizers.whisper.WhisperRecognizer", lambda *_: heard)
    config, layout = toy.scaled_config("compact"), Layout(tmp_path)
    labels = PseudoLabelConfig(teacher="openai/whisper-tiny", language="el")
    config = config.model_copy(
        update={"train": config.train.model_copy(update={"pseudo_labels": labels})}
    )
    example = replace(toy.example("go at", 0), id="a", text="")
    clips = adapt_clips.store_clips([(tmp_path / "a.mp4", example)], config, layout)
    (labelled,) = heard_by_teacher(clips, layout, SimpleNamespace(grammar=None), config, 0)
    assert labelled.text == "νερό"

    heard.recognize = lambda examples, view: [[Word("ίσως", 0, 1, 0.1)]]
    remove(layout.data / "labelled")
    with pytest.raises(UserError, match="none of its 1 transcripts was kept"):
        heard_by_teacher(clips, layout, SimpleNamespace(grammar=None), config, 0)
    written = replace(clips[0], id="b", text="νερό")
    assert (
        heard_by_teacher([*clips, written], layout, SimpleNamespace(grammar=None), config, 0) == []
    )


@pytest.mark.slow
def test_a_speaker_is_learnt_from_transcripts_and_from_the_sound(toy_run, tmp_path, monkeypatch):
    model = toy_run.model("toy", "partial")
    texts = 3 * [f"{verb} {place}" for verb in toy.SLOTS[0] for place in toy.SLOTS[1]]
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
        found = Recognizer(saved, saved.config.search, torch.device("cpu")).recognize(takes, "v")
        said = [" ".join(each.word for each in words) for words in found]
        return count_word_errors([each.text for each in takes], said).sum(0)[0]

    def hear(examples):
        return [[Word(word, 0, 1, 0.9) for word in texts[0].split()] for _ in examples]

    monkeypatch.setattr(adapt_clips, "FileSource", lambda _: type("Source", (), {"seconds": 1}))
    monkeypatch.setattr(adapt_clips, "_read", read)
    monkeypatch.setattr(PseudoLabelling, "_transcriber", lambda _: hear)
    before, out = toy.snapshot(model), tmp_path / "new"
    report = adapt(
        model, folder, out, overrides=["train.epochs=12", "train.learning_rate=0.01"], gpus=0
    )
    assert (report.clips, report.model_labelled, report.held_out) == (17, 1, 3)
    assert report.wer_after < report.wer_before
    assert errors(out) < errors(model) / 2
    first = json.loads((out / "adaptation.json").read_text())["labels"][0]
    assert first == {"video": "00.mp4", "text": "go at", "model_labelled": True}
    assert SavedModel.load(out).config.streams == ["v", "a", "av"]
    assert not toy.rewritten(model, before)
