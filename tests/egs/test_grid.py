"""The recipe as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import avsr
from avsr.data.table import read_table
from tests import toy
from tests.egs import tiny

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
        ("--model nowhere --stage 4", "nowhere: not a saved model"),
        ("--corpus nowhere", "nowhere: no such folder"),
        ("--set train.epoch=3", "did you mean 'epochs'"),
        ("--snr=loud", "--snr loud"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, arguments, message):
    result = run("--out", "out", *arguments.split(), cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr
    assert not list(tmp_path.iterdir())


def test_help_needs_no_installation(tmp_path):
    (tmp_path / "avsr").write_text("#!/bin/sh\ntouch called\n")
    (tmp_path / "avsr").chmod(0o755)
    env = environment() | {"PATH": f"{tmp_path}{os.pathsep}{environment()['PATH']}"}
    result = run("--stage", 1, "--help", cwd=tmp_path, env=env)
    assert "--unseen-speakers" in result.stdout and not (tmp_path / "called").exists()


def test_cmd_sh_chooses_the_backend_and_the_launchers(tmp_path):
    toy.prepared(tmp_path / "out")
    (tmp_path / "bin").mkdir()
    (stand_in := tmp_path / "bin/avsr").write_text(
        f'#!/bin/sh\n[ "$1" != run ] || exec {Path(sys.executable).with_name("avsr")} "$@"\n'
        'if [ "$1" = plan ]; then echo tag; else echo "$LAUNCHER" "$@"; fi\n'
    )
    stand_in.chmod(0o755)
    cmd = "cpu_cmd=(env LAUNCHER=cpu) train_cmd=(env LAUNCHER=gpu)\n"
    cmd += "backend=slurm cpu_sbatch=--c train_sbatch='--t --u' decode_sbatch=--d\n"
    _, script = tiny.recipe_in(tmp_path, cmd)
    (tmp_path / "path.sh").write_text(f"PATH='{stand_in.parent}':$PATH\n")
    result = run(script, "--stage=1", "--out=out", cwd=tmp_path, script="bash")
    assert result.stdout.replace(str(tmp_path), ".").splitlines() == [
        "cpu roi --out out --config compact --slurm --c",
        "cpu features --out out --config compact --slurm --c",
        "gpu train --out out --config compact --grammar ./conf/grammar.txt --slurm --t --u",
        "gpu decode --out out --tag tag --allow-plugins --slurm --d",
        " report --out out --tag tag",
    ]
    (tmp_path / "cmd.sh").write_text("cpu_cmd=(sh -c 'exit 7')\n")
    result = run(script, "--stage=1", "--out=out", cwd=tmp_path, script="bash")
    assert result.returncode == 7 and "stage 2" not in result.stderr
    (tmp_path / "cmd.sh").write_text("backend=pbs\n")
    assert "set it to local or slurm" in run(script, cwd=tmp_path, script="bash").stderr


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
    assert toy.rewritten(out, before) <= {".run_lock"}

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
