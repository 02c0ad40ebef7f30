import subprocess
import sys
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from avsr.corpora.base import Corpus
from avsr.data.directory import Utterance, read_directory
from avsr.data.manifest import Manifest
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.io.cache import stored_fingerprint
from avsr.io.locks import locked
from avsr.recipe.prepare import prepare
from tests.corpora.builders import ALIGNMENT, put, snapshot, tree


@pytest.fixture
def corpus(tmp_path):
    root = tree(tmp_path / "my grid", s1=39, s2=6, s3=8)
    put(root, "s1/bbaf2n.mpg")
    put(root, "align/bbaf2n.align", ALIGNMENT)
    return root


def sizes(split):
    return {folder.name: len(read_table(folder / "text")) for folder in split.iterdir()}


def test_a_partial_copy_gives_both_protocols_from_one_split(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = snapshot(corpus)
    manifest = prepare("grid", Path("my out"), corpus=Path("my grid"))
    data = tmp_path / "my out/data"
    assert manifest == Manifest.read(data)
    assert not manifest.synthetic and len(manifest.slots) == 6 and len(manifest.published) == 10
    expected = {"train": 28, "dev": 8, "test_unseen": 6, "test_overlapped": 12}
    assert sizes(data / "partial") == expected
    assert read_table(data / "all/video.scp")["s1_bbaf2n"] == str(corpus / "s1/bbaf2n.mpg")
    assert "s1_bbaf2n 1 0.950 0.230 bin\n" in (data / "all/ctm").read_text()
    assert snapshot(corpus) == before


def test_only_a_change_rewrites_the_data(corpus, tmp_path):
    out = tmp_path / "out"

    def stamp(**options):
        prepare("grid", out, corpus=corpus, **options)
        return stored_fingerprint(out / "data")

    stamps, before = [stamp()], snapshot(out)
    assert stamp() == stamp(unseen_speakers="s2") == stamps[0]
    assert snapshot(out) == before
    stamps.append(stamp(unseen_speakers="s2, s3"))
    stamps.append(stamp(overlapped_list=put(tmp_path, "list", "s1/bbaf2n")))
    put(corpus, "align/bbaf2n.align", ALIGNMENT.replace("23750", "23000"))
    stamps.append(stamp())
    put(corpus, "s3/bbaf3s.mp4")
    stamps.append(stamp())
    assert len(set(stamps)) == 5


def test_data_are_not_replaced_under_another_run(corpus, tmp_path):
    with locked(tmp_path / "out"), pytest.raises(UserError, match="another run"):
        prepare("grid", tmp_path / "out", corpus=corpus)


def test_no_heavy_library_is_imported(corpus, tmp_path):
    script = (
        "import sys, pathlib; from avsr.recipe.prepare import prepare;"
        "prepare('grid', pathlib.Path(sys.argv[1]), corpus=pathlib.Path(sys.argv[2]));"
        "print({'av', 'cv2', 'requests', 'torch'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", script, tmp_path / "out", corpus]
    assert subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"corpus": Path("absent")}, "no such folder"),
        ({"corpus": Path("list")}, "not a folder"),
        ({"corpus": Path("my grid/align")}, "holds no GRID videos"),
        ({"corpus": Path("tiny")}, "left for training"),
        ({"corpus": Path("two\nlines")}, "not one line"),
        ({"corpus": Path("out/data/grid")}, "which stage 0 replaces"),
        ({"out": Path("my grid/exp")}, "lies in the corpus folder"),
        ({"out": Path("link/exp")}, "lies in the corpus folder"),
        ({"out": Path("list")}, "not a folder"),
        ({"unseen_speakers": "s2,s9"}, "no clips of 's9'; choose from s1, s2, s3"),
        ({"unseen_speakers": "s1,s2,s3"}, "no speaker is left"),
        ({"unseen_speakers": ","}, "names no speaker"),
        ({"overlapped_list": Path("absent")}, "No such file"),
        ({"overlapped_list": Path("list"), "unseen_speakers": "s1"}, "names no clip"),
        ({"name": "gird"}, "did you mean 'grid'"),
        ({"name": "os:getcwd"}, "not a corpus"),
    ],
)
def test_a_mistake_gives_one_line_and_no_files(corpus, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    put(tmp_path, "list", "s1/bbaf2n")
    Path("link").symlink_to(corpus)
    for folder, clips in (("tiny", 2), ("two\nlines", 9), ("out/data/grid", 9)):
        tree(tmp_path / folder, s1=clips)
    before = snapshot(tmp_path)
    with pytest.raises(UserError, match=message) as caught:
        prepare(**{"name": "grid", "out": Path("out"), "corpus": corpus} | options)
    assert "\n" not in str(caught.value)
    assert snapshot(tmp_path) == before


class Clinic(Corpus):
    def read(self, folder):
        return [
            Utterance(f"{video.parent.name}_{video.stem}", video.parent.name, "καλημέρα", video)
            for video in folder.glob("*/*.mp4")
        ]


def test_a_corpus_from_outside_needs_only_a_reader(tmp_path):
    name, out, folder = f"{__name__}:Clinic", tmp_path / "out", tmp_path / "clinic"
    for number in range(30):
        put(folder, f"{'ann' if number < 20 else 'bo'}/{number}.mp4")
    prepare(name, out, corpus=folder)
    expected = {"train": 10, "dev": 8, "test_unseen": 10, "test_overlapped": 2}
    assert sizes(out / "data/main") == expected
    with pytest.raises(UserError, match="has no demo"):
        prepare(name, out)
    put(folder, "ann/take 2.mp4")
    with pytest.raises(UserError, match="one word each"):
        prepare(name, out, corpus=folder)


def test_the_benchmark_copy(real_data, tmp_path):
    grid = real_data / "grid"
    options = {"overlapped_list": grid / "splits/lipnet_overlapped.json"}
    prepare("grid", tmp_path, corpus=grid / "corpus", unseen_speakers="s2,s3", **options)
    assert [len(each.words) for each in read_directory(tmp_path / "data/all")] == [6] * 1170
    test = read_table(tmp_path / "data/partial/test_overlapped/utt2spk")
    assert Counter(test.values())["s1"] == 255
    assert sizes(tmp_path / "data/partial")["test_unseen"] == 44


@pytest.mark.slow
def test_the_complete_corpus_has_the_published_counts(real_data, tmp_path):
    grid, root, out = real_data / "grid", tmp_path / "grid", tmp_path / "out"
    with tarfile.open(grid / "all_alignments.tar.xz") as archive:
        for member in archive:
            if member.isfile():
                speaker, name = Path(member.name).parts[0], Path(member.name).stem
                content = archive.extractfile(member).read().decode()
                put(root, f"{speaker}/align/{name}.align", content)
                if speaker != "s21":
                    (root / speaker / f"{name}.mpg").symlink_to(grid / "corpus/s1/bbaf2n.mpg")
    lipnet = grid / "splits/lipnet_overlapped.json"
    manifest = prepare("grid", out, corpus=root, overlapped_list=lipnet)
    assert [(s.name, s.comparable) for s in manifest.splits] == [
        ("unseen", True),
        ("overlapped", True),
    ]
    assert sizes(out / "data/unseen") == {"train": 28_500, "dev": 500, "test_unseen": 4000}
    assert sizes(out / "data/overlapped") == {"train": 24_085, "dev": 500, "test_overlapped": 8415}
    assert (out / "data/all/ctm").read_text().count("\n") == 6 * 33_000
