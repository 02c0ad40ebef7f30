"""Stage 0 on a user's own folder."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from avsr.config import read_yaml
from avsr.corpora.demo.face import film
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.demo.voice import speak
from avsr.data.directory import read_directory
from avsr.data.manifest import Manifest
from avsr.data.table import read_table
from avsr.media.write import write_clip
from avsr.recipe.experiment import Experiment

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
    assert config.model.classifies_words
    assert config.model.window is None


@pytest.mark.slow
def test_the_recipe_on_one_recording_in_a_script_without_spaces(tmp_path):
    takes, cues, start = plan_clips()[:6], [], 0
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
