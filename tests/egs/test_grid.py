"""The recipe as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import avsr
from avsr.data.table import read_table
from tests import toy

ROOT = Path(__file__).parents[2]


def environment():
    """One in which this Python's avsr is active."""
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def run(*arguments, cwd, script=ROOT / "egs/grid/run.sh", env=None):
    command = [script, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=env or environment(), capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--stge 0", "unknown option '--stge'"),
        ("0", "unknown option '0'"),
        ("--stage", "--stage needs a value"),
        ("--corpus --stage 0", "--corpus needs a value"),
        ("--stage six", "the stages are 0 to 5"),
        ("--stage 4 --stop_stage 2", "comes after"),
        ("--nj 0", "--nj 0"),
        ("--model m --config compact", "leave out --config"),
        ("--model nowhere --stage 4", "nowhere: not a saved model"),
        ("--corpus nowhere", "nowhere: no such folder"),
        ("--overlapped-list nowhere", "nowhere: no such file"),
        ("--set train.epoch=3", "did you mean 'epochs'"),
        ("--snr=loud", "--snr loud"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, arguments, message):
    result = run("--out", "out", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.fixture
def recorded(tmp_path):
    """Runs a copy of the recipe over a stand-in for avsr, and gives the last command's words."""
    for folder in ("egs/grid", "tools"):
        (tmp_path / folder).mkdir(parents=True)
        for script in (ROOT / folder).glob("*.sh"):
            shutil.copy(script, tmp_path / folder)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/avsr").write_text(
        '#!/bin/sh\necho "$@" >"$0.last"\n'
        'case $1 in plan) echo "$3" | tr , "\\n" ;; prepare) mkdir -p "$4/data" ;; esac\n'
    )
    (tmp_path / "bin/nvidia-smi").write_text("#!/bin/sh\n")
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def recipe(*arguments):
        result = run(*arguments, cwd=tmp_path / "egs/grid", script="./run.sh", env=env)
        return result.stderr if result.returncode else (tmp_path / "bin/avsr.last").read_text()

    return recipe


def test_later_stages_follow_the_last_stage_0_and_the_demo_keeps_apart(recorded, tmp_path):
    assert "--out ./demo " in recorded("--stage", 0)
    assert "--out ./demo --tag demo --tag demo_conformer" in recorded("--stage", 3)
    assert recorded("--stage", 3, "--set", "model.encoder.hidden=8").endswith("--tag demo\n")
    assert "--out . " in recorded("--corpus", tmp_path / "bin")
    assert "--out . " in recorded("--stage", 3)
    assert "--out . " in recorded("--stage", 3, "--corpus", "../../bin")
    assert "stage 0 ran without this" in recorded("--stage", 3, "--unseen-speakers", "s9")

    out = tmp_path / "real"
    recorded("--corpus", tmp_path / "bin", "--out", out)
    (out / "data/corpus.json").write_text('{\n  "synthetic": false\n}')
    assert f"--out {out}/demo " in recorded("--out", out)


def test_the_complete_corpus_on_a_gpu_gets_the_larger_model(recorded, tmp_path):
    corpus = ("--corpus", tmp_path / "bin")
    assert "--tag compact" in recorded(*corpus)
    (tmp_path / "egs/grid/data/unseen").mkdir()
    assert "--tag resnet_conformer" in recorded(*corpus)
    assert "--tag resnet_conformer" in recorded("--stage", 5, "--ngpu", 0)
    assert "--tag lipnet" in recorded("--stage", 3, "--config", "lipnet")
    assert "--tag compact" in recorded(*corpus, "--ngpu", 0)
    assert "--tag compact" in recorded("--stage", 5)


def test_each_stage_gets_its_options_from_cmd_sh(recorded, tmp_path):
    def stage(number, *options):
        return recorded("--stage", number, "--stop-stage", number, "--nj", 3, *options)

    cmd = tmp_path / "egs/grid/cmd.sh"
    cmd.write_text("cpu_cmd=(nice) train_cmd=()\n")  # as that of 0.2.0
    assert stage(1, "--compress").endswith("--nj 3 --compress\n")
    assert "--allow-plugins" in stage(4) and "--allow-plugins" not in stage(4, "--model", "m")
    cmd.write_text("backend=slurm cpu_sbatch=--c train_sbatch='--t --u' decode_sbatch=--d\n")
    assert all("--nj 3 --slurm --c" in stage(number) for number in (1, 2))
    assert stage(3, "--num-nodes", 2).endswith("--slurm --t --u\n")
    assert "--ngpu 4 --nj 3 --slurm --d" in stage(4, "--ngpu", 4)
    cmd.write_text("backend=pbs\n")
    assert "set it to local or slurm" in stage(1)


@pytest.mark.slow
def test_nothing_is_written_for_an_out_in_the_corpus(tmp_path):
    result = run("--corpus", tmp_path, "--out", "a/b", cwd=tmp_path)
    assert "lies in the corpus" in result.stderr and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_demo_learns_and_a_rerun_redoes_nothing(tmp_path):
    out = tmp_path / "my results"
    result = run("--stage", 0, "--out", out.name, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "SYNTHETIC" in result.stdout and "--download" in result.stderr
    for tag, search in (("demo_conformer", "joint+grammar"), ("demo", "grammar")):
        results = out / "exp" / tag / "results.json"
        rows = json.loads(results.read_text())
        assert all(row["synthetic"] and not row["comparable"] for row in rows)
        key = ("overlapped", "av", None)
        fused = next(row for row in rows if (row["protocol"], row["streams"], row["snr"]) == key)
        assert fused["wer"] < 20 and (fused["failed"], fused["search"]) == (0, search)

    before = toy.snapshot(out)
    assert run("--stage", 0, "--out", out, cwd=ROOT).stdout == result.stdout
    assert toy.rewritten(out, before) == set()

    model = results.parent / fused["model"]
    decoded = read_table(model.parent / "decode/overlapped_av_clean_grammar/text")
    key, video = next(iter(read_table(out / "data/partial/test_overlapped/video.scp").items()))
    assert " ".join(each.text for each in avsr.load(model).transcribe(video)) == decoded[key]


@pytest.mark.slow
def test_real_clips_with_a_bad_one_give_the_same_table_with_any_workers(real_data, tmp_path):
    source, corpus = real_data / "grid/corpus", tmp_path / "the corpus"
    for speaker, count in (("s1", 36), ("s2", 4)):
        (corpus / speaker).mkdir(parents=True)
        for video in sorted((source / speaker).iterdir())[:count]:
            (corpus / speaker / video.name).symlink_to(video)
    (corpus / "alignments").symlink_to(source / "alignments")
    (corpus / "s2/swwz9s.mpg").write_text("not a video")
    before, tables, crops = toy.snapshot(corpus), [], []
    configs = f"{toy.SCALED}/compact.yaml,{toy.SCALED}/hlr_net.yaml"
    for jobs in (1, 2):
        out = tmp_path / f"out{jobs}"
        options = ("--unseen-speakers", "s2", "--set", "train.epochs=2", "--snr", "clean,0")
        result = run(
            "--corpus",
            corpus,
            "--out",
            out,
            "--nj",
            jobs,
            "--config",
            configs,
            *options,
            cwd=tmp_path,
        )
        assert result.returncode == 0, result.stderr
        tables.append(result.stdout)
        crops.append(
            [path.read_bytes() for path in sorted(out.glob("dump/crops*/shards/*/mouth.ark"))]
        )
    assert tables[0] == tables[1] and crops[0] == crops[1] and toy.snapshot(corpus) == before
    for results in out.glob("exp/*/results.json"):
        assert {
            r["failed"] for r in json.loads(results.read_text()) if r["protocol"] == "unseen"
        } == {1}
    assert len(list(out.glob("exp/*/report.html"))) == 2
