import shutil
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pytest

from avsr.corpora.lrw import demo
from avsr.corpora.lrw.corpus import Lrw, LrwAr
from avsr.corpora.lrw.reader import DURATION, TABLE
from avsr.corpora.protocols import HoldOut
from avsr.data.directory import TimedWord, Utterance, read_directory
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.recipe.dump import Dump
from avsr.recipe.layout import Layout
from avsr.recipe.prepare import prepare
from avsr.recipe.roi import crop_file
from tests.corpora.builders import put, snapshot

WORD = "الأمن"  # its hamza is a letter of its own in NFD
HEADER = "confidence,end,start,word\n"


def lrw(root):
    for word in ("ABOUT", "TRAIN"):
        for part, count in (("train", 3), ("val", 1), ("test", 2)):
            for number in range(1, count + 1):
                stem = f"lipread_mp4/{word}/{part}/{word}_{number:05}"
                put(root, f"{stem}.mp4")
                put(root, f"{stem}.txt", "Clip start: 9.14 seconds\nDuration: 0.40 seconds\n")
    return root


def lrw_ar(root, pattern="{part}/{word}", folders="NFC", videos="NFC", tables="NFC"):
    for word in (WORD, "رئيس"):
        for part in ("train", "val", "test"):
            folder = root / normalize(folders, pattern.format(part=part, word=word))
            put(folder, normalize(videos, f"07_{word}.mp4"))
            put(
                folder,
                *(normalize(tables, x) for x in (f"07_{word}.csv", f"{HEADER}1,.8,.3,{word}")),
            )
    return root


def test_lrw_keeps_its_own_sets_from_either_folder(tmp_path):
    root, data = lrw(tmp_path / "lrw"), tmp_path / "out/data"
    put(root, "lipread_mp4/ABOUT/test/._ABOUT_00001.mp4")
    manifest = prepare("lrw", tmp_path / "out", corpus=root)
    before = snapshot(data)
    prepare("lrw", tmp_path / "out", corpus=root / "lipread_mp4")
    assert snapshot(data) == before
    assert manifest.task == "words" and not manifest.synthetic
    assert not manifest.splits[0].comparable and "12 clips of 2 words" in manifest.splits[0].note
    sizes = {folder.name: len(read_table(folder / "text")) for folder in data.glob("partial/*")}
    assert sizes == {"train": 6, "dev": 2, "test_official": 4}
    video = root / "lipread_mp4/TRAIN/val/TRAIN_00001.mp4"
    said = (TimedWord("TRAIN", 0.38, 0.78),)
    expected = Utterance("val_TRAIN_00001", "unknown", "TRAIN", video, said)
    assert read_directory(data / "partial/dev")[1] == expected


@pytest.mark.parametrize("pattern", ["{part}/{word}", "LRW-AR/{word}/{part}"])
@pytest.mark.parametrize("forms", ["CCC", "DDD", "DCC", "CDC", "CCD"])
def test_either_layout_and_unicode_form_gives_the_same_clips(tmp_path, caplog, pattern, forms):
    clips = LrwAr().read(lrw_ar(tmp_path, pattern, *(f"NF{form}" for form in forms)))
    assert all(each.video.is_file() for each in clips) and not caplog.text
    assert {(each.id, each.text, each.words) for each in clips} == {
        (f"{part}_{word}_07", word, (TimedWord(word, 0.3, 0.8),))
        for word in (WORD, "رئيس")
        for part in ("train", "val", "test")
    }


def test_a_missing_or_broken_file_is_named_and_costs_only_its_timings(tmp_path, caplog):
    folder = lrw(tmp_path) / "lipread_mp4/ABOUT/train"
    whole = Lrw().read(tmp_path)
    for harm in (lambda path: path.write_text("Duration:"), Path.unlink):
        caplog.clear()
        harm(folder / "ABOUT_00002.txt")
        assert Lrw().read(tmp_path) == [
            replace(each, words=()) if each.id == "train_ABOUT_00002" else each for each in whole
        ]
        assert str(folder / "ABOUT_00002.txt") in caplog.text
    (folder / "ABOUT_00003.mp4").unlink()
    assert len(Lrw().read(tmp_path)) == 11 and str(folder / "ABOUT_00003.txt") in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeffconfidence,end,start,word\r\n1,0.8,0.3,{WORD}\r\n,,,\r\n",
        f"sep=;\nConfidence; End; Start; Word\n1; 0,8; 0,3; {WORD}",
        f'A title\n\n,"word","start","end"\n0,"{WORD}","0,3","0,8"\n',
        f"end\tstart\tword\r0.8\t0.3\t{WORD}\r",
        f"{HEADER}1,0.2,0,{WORD}\n1,0.3,0.2,في\n1,0.8,0.3,{WORD}\n1,7.2,6.9,{WORD}\n",
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    assert TABLE.read(put(tmp_path, "a.csv", text), WORD) == (WORD, 0.3, 0.8)


@pytest.mark.parametrize(
    ("line", "span"),
    [
        ("\ufeffDuration: 0.25 seconds\r\n", (0.455, 0.705)),
        ("duration :\t0,25", (0.455, 0.705)),
        ("Duration: 1.30 seconds", (0, 1.16)),
    ],
)
def test_a_duration_is_centred_in_the_clip(tmp_path, line, span):
    assert DURATION.read(put(tmp_path, "a.txt", line), "ABOUT") == ("ABOUT", *span)


@pytest.mark.parametrize(
    ("rows", "span"),
    [([(312.5, 312.9), (313.2, 313.3)], (0.4, 0.8)), ([(7, 8.5)], (0, 1.2))],
)
def test_times_outside_the_clip_give_a_centred_duration(tmp_path, rows, span):
    text = HEADER + "".join(f"1,{end},{start},{WORD}\n" for start, end in rows)
    assert TABLE.read(put(tmp_path, "a.csv", text), WORD) == (WORD, *span)


@pytest.mark.parametrize(
    ("sidecar", "text", "cause"),
    [
        (TABLE, f"1,0.8,0.3,{WORD}", "no header"),
        (TABLE, f"{HEADER}1,0.8,0.3,?????", "no row"),
        (TABLE, f"{HEADER}1,800,300,{WORD}", "not a start and an end in seconds"),
        (TABLE, f"{HEADER}1,0.3,0.8,{WORD}", "not a start and an end in seconds"),
        (TABLE, f"{HEADER}1,,0.3,{WORD}", "table of seconds"),
        (DURATION, "Duration: 250 ms", "no line"),
    ],
)
def test_a_sidecar_that_cannot_be_trusted_gives_no_timings(tmp_path, sidecar, text, cause):
    with pytest.raises(UserError, match=f"clip.x: .*{cause}"):
        sidecar.read(put(tmp_path, "clip.x", text), WORD)


def test_mistakes_are_refused_by_name(tmp_path):
    root = lrw_ar(tmp_path / "ar")

    def refused(message, **options):
        with pytest.raises(UserError, match=message):
            prepare("lrw_ar", tmp_path / "out", **{"corpus": root} | options)

    refused("dev set of its own", dev_clips=2)
    refused("--unseen-speakers: LRW-AR has its own", unseen_speakers="s1")
    refused("no clips in a 'val' folder", corpus=root / "train")
    refused("holds no videos in folders", corpus=put(tmp_path, "flat/a.mp4").parent)
    shutil.copytree(root / "train", root / "copy/train")
    refused(r"\.mp4: is the same clip as .*\.mp4")
    assert not (tmp_path / "out/data").exists()


@pytest.mark.parametrize(
    ("words", "tests", "complete"), [(100, 2000, True), (100, 1900, False), (99, 2000, False)]
)
def test_only_the_complete_corpus_is_comparable(words, tests, complete):
    video = Path("/a/b/c.mp4")
    clips = [
        Utterance(f"{part}_{n}", "unknown", f"w{n % words}", video)
        for part, count in (("train", 16_000), ("val", 2000), ("test", tests))
        for n in range(count)
    ]
    [partition] = LrwAr().partition(clips, HoldOut())
    assert partition.split.comparable == (partition.split.name == "complete") == complete


@pytest.mark.slow
@pytest.mark.parametrize(("name", "corpus"), [("lrw", Lrw), ("lrw_ar", LrwAr)])
def test_the_demo_goes_through_the_real_reader_to_every_stream(tmp_path, monkeypatch, name, corpus):
    lexicon = dict(list(corpus.demo.lexicon.items())[:1])
    monkeypatch.setattr(corpus, "demo", replace(corpus.demo, lexicon=lexicon))
    monkeypatch.setattr(demo, "_CLIPS", {"train": 1, "val": 1, "test": 1})
    assert prepare(name, tmp_path, jobs=1).synthetic
    layout = Layout(tmp_path)
    store = Dump.of(layout, CropSpec(), {"video", "audio", "landmarks"}).store
    for clip in read_directory(layout.data / "all"):
        example = store.load(clip)
        [span], arrays = example.words, example.arrays
        assert {len(each) for each in arrays.values()} == {corpus.demo.frames}
        assert arrays["found"].all() and arrays["landmarks"].shape[1:] == (68, 2)
        energy = np.square(arrays["audio"]).sum(1)
        assert energy[span.start - 1 : span.end + 1].sum() > 0.98 * energy.sum()
    before = snapshot(tmp_path)
    prepare(name, tmp_path, jobs=1)
    alone = Dump.of(layout, CropSpec(), {"landmarks"}).store.load(clip)
    assert alone.arrays.keys() == {"landmarks", "found"} and snapshot(tmp_path) == before
    assert prepare(name, tmp_path / "again", corpus=tmp_path / "demo_corpus").synthetic
    crop_file(clip.video, tmp_path / "clip.npz", CropSpec(), points=True)
    assert np.allclose(np.load(tmp_path / "clip.npz")["points"], alone.arrays["landmarks"])
