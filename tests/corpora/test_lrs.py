"""LRS2 and LRS3, as distributed and as Auto-AVSR prepares them."""

import shutil

import numpy as np
import pytest

from avsr.corpora.lrs import demo
from avsr.corpora.lrs.corpus import Lrs3
from avsr.corpora.lrs.transcripts import HEADER
from avsr.data.directory import read_directory
from avsr.errors import UserError
from avsr.io.cache import stored_fingerprint
from avsr.media.write import write_clip
from avsr.recipe.prepare import prepare


def put(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def laid_out(folder, layout, saved=lambda text: text):
    """The demo's text files, beside empty videos."""
    takes, texts = demo.plan(layout)
    for name, text in {**{f"{take.clip}.mp4": "" for take in takes}, **texts}.items():
        put(folder / name, saved(text))
    return folder


def prepared(name, corpus, out, **options):
    [split] = prepare(name, out, corpus=corpus, **options).splits
    return split, {x.name: read_directory(x) for x in (out / "data" / split.name).iterdir()}


def talks(members):
    return {each.speaker for each in members}


def texts(sets):
    return {name: [(x.id, x.text, x.words, x.segment) for x in own] for name, own in sets.items()}


@pytest.fixture
def lrs3(tmp_path):
    return laid_out(tmp_path / "lrs3", demo.LRS3)


@pytest.fixture
def lrs2(tmp_path):
    return laid_out(tmp_path / "lrs2", demo.LRS2)


@pytest.mark.parametrize("dev_clips", [None, 1, 30])
def test_no_talk_is_in_two_sets(lrs3, tmp_path, dev_clips, caplog):
    shutil.copytree(lrs3 / "pretrain/demoTalk000", lrs3 / "pretrain/demoTalk014")
    _, sets = prepared("lrs3", lrs3, tmp_path / "out", dev_clips=dev_clips)
    assert sum(len(talks(own)) for own in sets.values()) == 18
    assert 0 <= len(sets["dev"]) - (dev_clips or 8) < 4
    assert {each.video.parts[-3] for each in sets["dev"]} == {"trainval"}
    assert "their talk is in val or test too" in caplog.text
    assert set(read_directory(tmp_path / "out/data/all")) == {x for y in sets.values() for x in y}


def test_long_clips_become_timed_segments(lrs2, tmp_path):
    _, sets = prepared("lrs2", lrs2, tmp_path / "out")
    video = lrs2 / "mvlrs_v1/pretrain" / demo.LRS2.talk.format(0) / "00001.mp4"
    rows = [x.split() for x in video.with_suffix(".txt").read_text().splitlines()[4:]]
    pieces = [each for each in sets["train"] if each.video == video]
    found = [(y.word, round(y.start + x.segment.start, 2)) for x in pieces for y in x.words]
    assert len(pieces) == 2 and found == [(x[0], float(x[1])) for x in rows if x[0] != "{LG}"]
    assert [len(sets[name]) for name in ("dev", "test_official")] == [8, 16]


def test_lrs2_is_the_same_however_it_was_saved(lrs2, tmp_path):
    other = laid_out(tmp_path / "b", demo.LRS2, lambda x: "\ufeff" + x.replace("\n", " \r\n"))
    for name in ("test", "val", "train", "pretrain"):
        (other / f"{name}.txt").rename(other / "mvlrs_v1" / f"Filelist_{name}")
    put(other / "mvlrs_v1/pretrain" / demo.LRS2.talk.format(0) / "._00001.mp4")
    clean = texts(prepared("lrs2", lrs2 / "mvlrs_v1", tmp_path / "x")[1])
    assert texts(prepared("lrs2", other, tmp_path / "y")[1]) == clean


def test_only_the_complete_test_set_is_comparable(lrs3, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Lrs3, "test_clips", 16)
    split, sets = prepared("lrs3", lrs3 / "test", tmp_path / "out")
    assert split.comparable and not sets["train"] and not sets["dev"]
    (lrs3 / "test/demoTalk014/00001.txt").unlink()
    put(lrs3 / "test/demoTalk014/00002.txt", "Text:  {LG}\nConf:  1\n")
    split, _ = prepared("lrs3", lrs3, tmp_path / "out")
    assert not split.comparable and "these are 14 test clips" in split.note
    assert "missing or unreadable" in caplog.text and "has no words" in caplog.text


def test_a_pretraining_clip_is_never_labelled_with_a_part_of_its_words(lrs3):
    put(lrs3 / "pretrain/demoTalk000/00001.txt", "Text:  " + "SO " * 99)
    put(lrs3 / "pretrain/demoTalk001/00001.txt", f"Text:  SO ON\n\n{HEADER}\nSO 0 1 5\n")
    found = {each.id: each for each in Lrs3().read(lrs3) if "pretrain" in each.id}
    assert "demoTalk000" not in talks(found.values())
    assert found["demoTalk001_pretrain_00001@1"].segment[1:] == (0, 1)


def test_a_corrected_time_is_noticed(lrs3, tmp_path):
    stamps = []
    for end in (1, 1, 2):
        put(lrs3 / "pretrain/new/00001.txt", f"Text:  SO\n\n{HEADER}\nSO 0 {end} 5\n")
        put(lrs3 / "pretrain/new/00001.mp4")
        prepare("lrs3", tmp_path / "out", corpus=lrs3)
        stamps.append(stored_fingerprint(tmp_path / "out/data"))
    assert stamps[0] == stamps[1] != stamps[2]


@pytest.mark.parametrize(
    ("name", "removed", "options", "message"),
    [
        ("lrs2", "test.txt", {}, "has no test.txt"),
        ("lrs2", "x", {"dev_clips": 3}, "has a val set"),
        ("lrs3", "test", {}, "has no test clip"),
        ("lrs3", "x", {"dev_clips": 56}, "can be spared"),
        ("lrs3", "x", {"unseen_speakers": "a"}, "has its own test set"),
    ],
)
def test_mistakes_are_named(request, tmp_path, name, removed, options, message):
    corpus = request.getfixturevalue(name)
    if (corpus / removed).exists():
        (corpus / removed).rename(tmp_path / "aside")
    with pytest.raises(UserError, match=message):
        prepare(name, tmp_path / "out", corpus=corpus, **options)


def test_long_unlabelled_videos_are_cut_and_held_out_talks_left_out(lrs3, tmp_path):
    put(tmp_path / "more/demoTalk014.mp4")
    for name, frames in (("long", 901), ("short", 20)):
        pictures = np.zeros((frames, 16, 16, 3), np.uint8)
        write_clip(tmp_path / f"more/{name}.mp4", pictures, np.zeros(16_000))
    pieces = prepared("lrs3", lrs3, tmp_path / "out", unlabelled=tmp_path / "more")[1]["unlabelled"]
    spans = sorted((each.video.stem, *each.segment[1:]) for each in pieces)
    assert spans[:3] == [("long", 0, 12), ("long", 12, 24), ("long", 24, 36.04)]
    assert spans[3:] == [("short", 0, pytest.approx(0.9, abs=0.15))]  # whole, as one segment


@pytest.fixture
def crops(tmp_path):
    clips = [
        ("test", "test/c/00001", "IT'S SO", "2 3 4"),
        ("train", "trainval/a/50001", "SO LG", "4 5"),
        ("train", "trainval/b/50001", "SO", "4"),
        ("train", "pretrain/a/00001_00", "SO {LG} IT", "4 6 1 7 1 2"),
        ("train", "pretrain/b/00001_00", "SO {LG} IT", "4 6 1 7 1 2"),
    ]
    root = tmp_path / "crops"
    for subset, name, text, ids in clips:
        put(root / f"lrs3/lrs3_video_seg16s/{name}.mp4")
        put(root / f"lrs3/lrs3_text_seg16s/{name}.txt", text)
        (root / "labels").mkdir(exist_ok=True)
        with (root / f"labels/lrs3_{subset}_transcript_lengths_seg16s.csv").open("a") as labels:
            labels.write(f"lrs3,lrs3_video_seg16s/{name}.mp4,50,{ids}\r\n")
    put(root / "lrs3/lrs3_video_seg16s/test/c/00001.wav")
    return root


@pytest.mark.parametrize("given", ["", "labels", "lrs3", "lrs3/lrs3_video_seg16s"])
def test_prepared_crops_are_found_from_any_of_their_folders(crops, tmp_path, given):
    _, sets = prepared("lrs3", crops / given, tmp_path / "out")
    [test], [dev], [piece, sentence] = sets["test_official"], sets["dev"], sets["train"]
    assert (test.id, test.text, test.audio.suffix) == ("c_test_00001", "IT'S SO", ".wav")
    assert (dev.text, piece.text, piece.audio) == ("SO", "SO IT", None)
    assert piece.speaker == sentence.speaker != dev.speaker
    assert all(each.cropped for own in sets.values() for each in own)


def test_token_ids_give_the_same_text(crops):
    expected = Lrs3().read(crops)
    shutil.rmtree(crops / "lrs3/lrs3_text_seg16s")
    with pytest.raises(UserError, match=r"unigram5000_units\.txt"):
        Lrs3().read(crops)
    put(crops / "labels/x_units.txt", "<unk> 1\n▁IT 2\n'S 3\n▁SO 4\n▁LG 5\n▁ 6\nLG 7\n")
    assert Lrs3().read(crops) == expected
    put(crops / "labels/x_units.txt", "<unk> 1\n")
    with pytest.raises(UserError, match="a token id that the list of units lacks"):
        Lrs3().read(crops)


def test_unmerged_lists_are_joined_and_a_bad_line_is_named(crops):
    expected, merged = Lrs3().read(crops), next(crops.glob("labels/*train*"))
    for number, line in enumerate(merged.read_text().splitlines()):
        put(merged.with_suffix(f".4.{number}.csv"), line)
    merged.unlink()
    assert Lrs3().read(crops) == expected
    put(merged, "\nlrs3;a.mp4\n")
    with pytest.raises(UserError, match=r"seg16s\.csv:2: expected"):
        Lrs3().read(crops)
