"""A recipe that is killed or meets another. The long form is in tools/benchmarks/studies."""

import os
import random
import signal

import pytest

from avsr.config import dump_yaml
from avsr.files import write_text
from avsr.recipe.experiment import Experiment
from tests import toy
from tests.egs import tiny
from tests.slurm import until
from tools.benchmarks.studies.interruptions import Run, killed


@pytest.mark.slow
def test_a_killed_recipe_keeps_its_results_and_ends_the_same(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    recipe = [*tiny.make_recipe(tmp_path, real_data), "--set=train.epochs=4"]
    undisturbed, run = Run(recipe, tmp_path / "a"), Run(recipe, tmp_path / "b")
    assert killed(run, [1, 3, 4], undisturbed.complete(), random.Random(0))
    assert run.results() == undisturbed.results() != {}


def test_a_recipe_holds_its_folder_between_its_stages(avsr, tmp_path):
    out, launcher = tmp_path / "out", "cpu_cmd=(sh -c 'echo between; exec sleep 600')\n"
    toy.prepared(out)
    command = [*tiny.recipe_in(tmp_path, launcher), "--out", out, "--stage=1"]
    record = dump_yaml(Experiment.named("compact").config)  # spares the plan its import of torch
    write_text(out / "exp/compact/config.yaml", record)
    with tiny.started(command) as first:
        assert first.stdout.readline() == "between\n"
        with tiny.started(command) as second:
            assert "another run holds it" in second.communicate()[1] and second.returncode == 2
        assert "another run holds it" in avsr("report", "--out", out).err
    until(lambda: "nothing is decoded" in avsr("report", "--out", out).err, 30)


@pytest.mark.slow
def test_ctrl_c_lets_the_stage_clean_up_and_starts_no_other(tmp_path):
    out = toy.prepared(tmp_path / "out").out
    launcher = """cpu_cmd=(sh -c 'trap "sleep 1; touch $0; exit 130" INT; echo begun
        while :; do sleep 0.1; done' "$recipe/cleaned")\n"""
    with tiny.started([*tiny.recipe_in(tmp_path, launcher), "--out", out, "--stage=1"]) as process:
        assert process.stdout.readline() == "begun\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130 and (tmp_path / "cleaned").exists()
        assert "stage 2" not in process.communicate()[1]
