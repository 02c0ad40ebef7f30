from dataclasses import replace

import numpy as np
import pytest

from avsr.data.directory import Segment, Utterance, read_directory, write_directory
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.media.write import write_clip
from avsr.recipe import features, roi
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.text.tokenizer import TokenConfig, Tokenizer
from tests import toy

TIME, DOWN, RIGHT = np.indices((10, 96, 96))
FRAMES = (20 + 5 * TIME + DOWN + RIGHT // 2).astype(np.uint8)
RAW_BYTES = 2 * FRAMES.size


def prepare(out, frames=FRAMES, **changes):
    write_clip(out / "a.mp4", frames[..., None].repeat(3, -1), np.zeros(6400))
    clips = [Utterance(key, "s1", "bin", out / "a.mp4", cropped=True) for key in "ab"]
    write_directory(out / "data/all", [replace(each, **changes) for each in clips])
    return Layout(out)


def cropped(layout, compress=None, spec=toy.STANDARD):
    roi.crop_corpus(layout, spec, 1, compress=compress)
    size = sum(path.stat().st_size for path in layout.crops(spec).glob("shards/*/mouth.ark"))
    return "raw" if size > RAW_BYTES else "compressed", Dump.of(layout, spec, {"video"})


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("compress", [False, True])
def test_prepared_crops_are_taken_as_they_are(tmp_path, compress, colour):
    layout = prepare(tmp_path)
    dump = cropped(layout, compress, CropSpec(colour=colour))[1]
    arrays = dump.store.load(read_directory(layout.data / "all")[1]).arrays
    assert arrays["found"].tolist() == [True] * 10
    assert np.abs(arrays["video"].T.astype(int) - FRAMES.T).mean() < 1.5


def test_prepared_crops_give_no_other_crop_and_no_landmarks(tmp_path):
    layout = prepare(tmp_path, FRAMES[:, :88, :88])
    with pytest.raises(UserError, match="choose a config with the standard crop"):
        roi.crop_corpus(layout, CropSpec(height=50, width=100))
    with pytest.raises(UserError, match="choose a config without landmarks"):
        Dump.of(layout, toy.STANDARD, {"landmarks"})
    with pytest.raises(UserError, match="is 88x88, and a prepared mouth crop is 96x96"):
        cropped(layout)


def test_a_folder_keeps_its_form_until_another_is_asked_for(tmp_path, monkeypatch):
    layout = prepare(tmp_path)
    form, dump = cropped(layout)
    raw_fingerprints, before = dump.fingerprints, toy.snapshot(tmp_path)
    monkeypatch.setattr(roi, "_LARGE_RECORDINGS", 1)
    assert form == cropped(layout)[0] == "raw" and toy.snapshot(tmp_path) == before
    monkeypatch.undo()
    assert cropped(layout, True)[0] == "compressed" and dump.fingerprints != raw_fingerprints
    before = toy.snapshot(tmp_path)
    assert cropped(layout)[0] == "compressed" and toy.snapshot(tmp_path) == before
    assert (
        cropped(layout, False)[0] == cropped(layout)[0] == "raw"
        and dump.fingerprints == raw_fingerprints
    )


@pytest.mark.parametrize(
    ("limit", "segment"), [("RECORDINGS", None), ("HOURS", Segment("a", 0, 3000))]
)
def test_a_large_corpus_is_compressed(tmp_path, monkeypatch, limit, segment):
    monkeypatch.setattr(roi, f"_LARGE_{limit}", 1)
    monkeypatch.setattr(roi, "write_contact_sheet", lambda *_: None)
    layout = prepare(tmp_path, segment=segment)
    cropped(layout)
    assert "JPG" in str(next(tmp_path.glob("dump/crops*/shards/*/mouth.ark")).read_bytes()[:5])


def test_a_sample_of_the_text_gives_tokens_for_all_of_it(monkeypatch):
    monkeypatch.setattr(features, "_MANY_SENTENCES", 5)
    config = TokenConfig(kind="sentencepiece", size=30)
    sentences = ["bin blue", "ñ zq", *["bin blue"] * 50]
    sample = features._token_sample(config, sentences)
    tokenizer = Tokenizer.fit(config, sample)
    assert len(sample) < 10 and tokenizer.decode(tokenizer.encode("ñ zq")) == "ñ zq"
