import shutil
from pathlib import Path

import pytest

from avsr.corpora.base import Corpus
from avsr.corpora.protocols import hold_back
from avsr.data.directory import Segment, Utterance, read_directory
from avsr.errors import UserError
from avsr.recipe.prepare import prepare
from tests.corpora.builders import put, utterances


@pytest.fixture
def corpus(tmp_path):
    for each in utterances(s1=40, s2=6):
        put(tmp_path / "grid", f"{each.speaker}/{each.video}", each.id)
    return tmp_path / "grid"


def sets(out, split="partial"):
    return {folder.name: read_directory(folder) for folder in (out / "data" / split).iterdir()}


def videos(members):
    return {each.video for each in members}


def test_withheld_clips_have_no_text_and_only_opaque_ids(corpus, tmp_path, avsr):
    prepare("grid", tmp_path / "a", corpus=corpus, dev_clips=3)
    flags = ("--corpus", corpus, "--out", tmp_path / "b", "--dev-clips", 3, "--labelled", 5)
    result = avsr("prepare", "grid", *flags)
    whole, few = sets(tmp_path / "a"), sets(tmp_path / "b")
    assert "Only 5 of the 27 training clips" in result.err
    assert [len(few[name]) for name in ("train", "dev", "unlabelled")] == [5, 3, 22]
    assert all(few[name] == whole[name] for name in whole.keys() - {"train"})
    assert videos(few["train"] + few["unlabelled"]) == videos(whole["train"])
    for each in few["unlabelled"]:
        assert (each.text, each.words, each.speaker) == ("", (), "s1")
        assert each.video.stem not in each.id
    everything = read_directory(tmp_path / "b/data/all")
    assert set(everything) == {each for members in few.values() for each in members}
    assert len(everything) == 46


class Twice(Corpus):
    def read(self, folder):
        return utterances(s1=40)

    def partition(self, clips, hold_out):
        tests = {"a": clips[:10], "b": clips[10:20]}
        return [hold_back(name, clips, {"t": test}, "", True) for name, test in tests.items()]


def test_a_clip_that_one_split_tests_on_keeps_its_text_there(tmp_path):
    manifest = prepare(f"{__name__}:Twice", tmp_path / "out", corpus=Path(__file__).parent)
    assert all(split.comparable for split in manifest.splits)
    options = {"corpus": Path(__file__).parent, "labelled": 2}
    manifest = prepare(f"{__name__}:Twice", tmp_path / "out", **options)
    assert all(not s.comparable and "not comparable" in s.note for s in manifest.splits)
    a, b = sets(tmp_path / "out", "a"), sets(tmp_path / "out", "b")
    assert {each.video.name for each in a["unlabelled"]} & {u.video.name for u in b["test_t"]}
    listed = {each.id: each.text for each in read_directory(tmp_path / "out/data/all")}
    assert listed == {u.id: u.text for own in (*a.values(), *b.values()) for u in own}


def test_dev_and_test_material_never_joins_the_unlabelled_videos(corpus, tmp_path, caplog):
    out, more = tmp_path / "out", tmp_path / "more"
    prepare("grid", out, corpus=corpus)
    before = sets(out)
    new = {put(more, name, name) for name in ("a b.MOV", "deep/er/a b.MOV")}
    put(more, "notes.txt")
    shutil.copy(before["dev"][0].video, more / "copy.mpg")
    (more / "link.mpg").symlink_to(before["test_overlapped"][0].video)
    put(more, f"s1/{before['test_overlapped'][1].video.stem}.mp4", "converted")
    put(more, "s2/interview.mp4", "an unseen speaker")
    prepare("grid", out, corpus=corpus, unlabelled=more)
    after = sets(out)
    assert videos(after.pop("unlabelled")) == new and after == before
    assert new <= videos(read_directory(out / "data/all"))
    assert "4 unlabelled videos left out" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labelled": 23}, "has 22 training clips"),
        ({"dev_clips": 30}, "has 30 clips"),
        ({"unlabelled": Path("absent")}, "no such folder"),
        ({"unlabelled": Path("empty")}, "holds no videos"),
        ({"unlabelled": Path("grid/s2")}, "only dev and test clips"),
    ],
)
def test_an_option_that_cannot_be_met_is_refused(corpus, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    Path("empty").mkdir()
    with pytest.raises(UserError, match=message):
        prepare("grid", Path("out"), corpus=corpus, **options)
    assert not Path("out/data").exists()


class Talks(Corpus):
    def read(self, folder):
        return [
            Utterance(f"{n}_{k}", "ann", "yes", folder / f"{n}.mp4", segment=Segment(f"{n}", k, 9))
            for n in range(15)
            for k in range(7)
        ]


def test_draws_take_recordings_whole(corpus, tmp_path):
    prepare(f"{__name__}:Talks", tmp_path / "out", corpus=corpus, labelled=20)
    sizes = {name: len(members) for name, members in sets(tmp_path / "out", "main").items()}
    assert sizes == {"train": 21, "dev": 14, "test_overlapped": 14, "unlabelled": 56}
