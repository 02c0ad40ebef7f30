"""Stage 0 and `avsr check` on a user's own folder."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from avsr.config import read_yaml
from avsr.corpora.demo.face import film
from avsr.corpora.demo.script import plan_takes
from avsr.corpora.demo.voice import speak
from avsr.data.directory import read_directory
from avsr.data.manifest import Manifest
from avsr.data.table import read_table
from avsr.media.write import write_clip
from avsr.workflows.checking import characters
from avsr.workflows.checking.check import _sheet_path
from avsr.workflows.experiment import Experiment

RUN = Path(__file__).parents[2] / "egs" / "custom" / "run.sh"


def blank(path, seed, seconds=1, loudness=0.1):
    path.parent.mkdir(parents=True, exist_ok=True)
    sound = np.random.default_rng(seed).normal(0, loudness, 16000 * seconds).astype(np.float32)
    write_clip(path, np.full((25 * seconds, 16, 16, 3), 9 * seed, np.uint8), sound)


def contents(folder):
    return {x: (x.stat().st_mtime_ns, x.is_file() and x.read_bytes()) for x in folder.rglob("*")}


@pytest.fixture
def prepare(avsr, tmp_path):
    def run(*options):
        own, out = tmp_path / "own", tmp_path / "out"
        before = contents(own)
        result = avsr("prepare", "custom", "--corpus", own, "--out", out, "--nj", 1, *options)
        assert result.status == 0, result.err
        assert contents(own) == before
        return out / "data", result.err

    return run


def test_names_in_any_script_copies_and_given_timings(prepare, tmp_path):
    rows = ["path;text;speaker;timings"]
    for number, speaker in enumerate(["Ann Lee", "ann lee", "Ann Lee", "Ann Lee", "李 明"]):
        blank(tmp_path / f"own/a@b {number}.mp4", number)
        rows.append(f"a@b {number}.mp4;<b>Ναί</b>, {number}!;{speaker};0,1-0,4 0,4-0,8")
    shutil.copy(tmp_path / "own/a@b 4.mp4", tmp_path / "own/copy.mp4")
    rows.append("copy.mp4;other;Ann Lee;0-1")
    (tmp_path / "own/clips.csv").write_text("\n".join(rows))
    data, _ = prepare("--language", "el", "--unseen-speakers", "李 明")
    assert set(read_table(data / "all/spk2utt")) == {"Ann_Lee", "李_明"}
    (unseen,) = read_directory(data / "main/test_unseen")
    assert unseen.words == (("ναι", 0.1, 0.4), ("4", 0.4, 0.8))
    assert "Ann_Lee_copy" in read_table(data / "main/test_overlapped/text")
    assert "up to date" in prepare("--language", "el", "--unseen-speakers", "李 明")[1]


def test_one_silent_recording_with_subtitles(prepare, tmp_path):
    blank(tmp_path / "own/talk.mp4", 0, seconds=12, loudness=0)
    cues = (f"00:00:{n:02},0 --> 00:00:{n + 1:02},0\n你好 {chr(0x4E00 + n)}\n\n" for n in range(14))
    (tmp_path / "own/talk.srt").write_text("".join(cues))
    data, log = prepare()
    manifest = Manifest.read(data)
    assert manifest.unspaced
    assert manifest.splits[0].shares_recordings
    assert "2 clips that lie outside their video" in log
    assert [x.segment for x in read_directory(data / "main/test_overlapped")] == [("talk", 11, 12)]
    experiment = Experiment.named(str(data / "custom.yaml"))
    assert (experiment.views, experiment.config.tokens.kind) == (["v"], "character")


def test_folders_of_phrases_get_a_classifier(prepare, tmp_path):
    for number in range(6):
        blank(tmp_path / "own" / ("Good night", "Water")[number % 2] / f"{number}.mp4", number, 2)
    data, _ = prepare()
    config = Experiment.named(str(data / "custom.yaml")).config
    assert Manifest.read(data).task == "words"
    assert config.tokens.phrases
    assert config.model.has_head("classifier")
    assert config.model.window is None


def test_unknown_characters():
    texts = {"a:1": "set blue at seven again please", "a:2": "l\u0430y red"}
    assert [each[:15] for each in characters.strangers(texts)] == ["a:2: '\u0430' (U+043"]
    assert not list(
        characters.strangers(
            {"a": "今日はとても天気がいいですからみんなで一緒に公園へ行きましょうコーヒー"}
        )
    )
    assert len(list(characters.symbols({"a": "5 € & more, ok?"}, ""))) == 2
    assert not list(characters.symbols({"a": "$5 & more"}, "en"))


@pytest.mark.slow
def test_check_finds_each_fault_and_none_in_a_clean_folder(avsr, prepare, tmp_path, monkeypatch):
    own, takes = tmp_path / "own", plan_takes()[:3]
    for take, part in zip(takes, ["train", "train", "test"], strict=True):
        (own / part).mkdir(parents=True, exist_ok=True)
        write_clip(own / part / f"{take.clip}.mp4", film(take), speak(take))
        (own / part / f"{take.clip}.txt").write_text("bin blue")
    monkeypatch.chdir(tmp_path)
    assert avsr("check", own, "--nj", 1).status == 0
    assert (tmp_path / "avsr_check.png").is_file()
    data, _ = prepare()
    assert avsr("check", data.parent, "--nj", 1).status == 0
    shutil.rmtree(data / "main/dev")
    shutil.copytree(data / "main/train", data / "main/dev")
    assert "is in train and dev" in avsr("check", data, "--nj", 1).out

    write_clip(own / "test/converted.mp4", (x // 8 * 8 for x in film(takes[0])), speak(takes[0]))
    blank(own / "test/wall.mp4", 1)
    blank(own / "train/wordy.mp4", 2)
    (own / "train/broken.mp4").write_text("no video")
    texts = {"test/converted": "bin blue", "test/wall": "biz", "train/wordy": "bin " * 20}
    for name, text in (texts | {"train/broken": "bin"}).items():
        (own / f"{name}.txt").write_text(text)
    before = contents(own)
    monkeypatch.chdir(own)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = avsr("check", ".", "--nj", 1)
    assert (result.status, contents(own)) == (1, before)
    for case in (
        "broken.mp4: not a",
        "wall.mp4: a face",
        "wordy.txt: 60",
        "'z'",
        "converted.txt (test)",
    ):
        assert case in result.out


@pytest.mark.slow
def test_the_recipe_on_one_recording_in_a_script_without_spaces(tmp_path):
    takes, cues, start = plan_takes()[:6], [], 0
    for number, take in enumerate(takes):
        end = start + take.frames / 25
        cues.append(f"{start:.2f} --> {end:.2f}\n你好世界{chr(0x4E00 + number)}\n\n")
        start = end
    (own := tmp_path / "my talk").mkdir()
    pictures = (picture for take in takes for picture in film(take))
    write_clip(own / "talk.mp4", pictures, np.concatenate([speak(take) for take in takes]))
    (own / "talk.srt").write_text("".join(cues))
    out = tmp_path / "a, b"
    options = ["--set", "train.epochs=1", "--tag", "t", "--snr", "clean,0", "--nj", "1"]
    done = subprocess.run(
        [RUN, "--corpus", own, "--out", out, *options], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "custom: CER (%) by noise" in done.stdout
    assert "WER" not in done.stdout
    assert read_yaml(out / "exp/t/config.yaml")["tokens"]["kind"] == "character"
    assert all(row["unspaced"] for row in json.loads((out / "exp/t/results.json").read_text()))


def test_the_contact_sheet_is_not_put_beside_a_table(tmp_path, monkeypatch):
    (own := tmp_path / "own").mkdir()
    (own / "clips.csv").touch()
    monkeypatch.chdir(own)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert not _sheet_path(None, Path("clips.csv")).resolve().is_relative_to(own)
