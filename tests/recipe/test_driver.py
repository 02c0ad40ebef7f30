"""Which folder, config and options each stage of a recipe gets. No stage really runs."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.manifest import Manifest, Split
from avsr.errors import UserError
from avsr.recipe import driver
from avsr.recipe.run_options import RunOptions

RECIPE = driver.Recipe(
    script=Path("recipe.sh"),
    folder=Path(),
    corpus_name="grid",
    config="small",
    gpu_config="large",
    demo_config="demo,demo_conformer",
    grammar="",
    after_demo="",
    slurm=(),
)
OWN_OPTIONS = ["--download", "--overlapped-list", "--unseen-speakers"]


def write_manifest(out, synthetic, split="partial"):
    splits = [Split(name=split, protocols=[], comparable=False, note="")]
    Manifest(corpus="grid", synthetic=synthetic, splits=splits).write(out / "data")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a recipe in `tmp_path`, and gives its last stage's folder and arguments."""
    monkeypatch.chdir(tmp_path)
    for name in ("part", "whole"):
        (tmp_path / name).mkdir()

    def run(arguments, **settings):
        stages = []

        def run_stage(recipe, stage, out, arguments, environment):
            stages.append(" ".join([str(out), *arguments]))
            if stage == 0:
                split = "unseen" if "whole" in arguments else "partial"
                write_manifest(out, "--corpus" not in arguments, split)

        monkeypatch.setattr(driver, "_run_stage", run_stage)
        monkeypatch.setattr(driver, "_plan", lambda *given: given[-1].split(","))
        options = RunOptions.parse(arguments.split(), OWN_OPTIONS)
        driver.run_recipe(replace(RECIPE, folder=tmp_path, **settings), options)
        return stages[-1]

    return run


def test_later_stages_follow_the_last_stage_0_and_the_demo_keeps_apart(run):
    assert run("--stage 0") == run("--stage 3") == "demo --tag demo --tag demo_conformer"
    for option in ("--set model.encoder.hidden=8", "--tag t", "--init m"):
        assert run(f"--stage 3 {option}") == "demo --tag demo"
    assert run("--corpus part") == run("--stage 3") == ". --tag small"
    assert run("--stage 3 --corpus whole/../part") == ". --tag small"
    with pytest.raises(UserError, match="--unseen-speakers s9: stage 0 ran without this"):
        run("--stage 3 --unseen-speakers s9")

    assert run("").startswith("demo ") and run("--stage 3").startswith("demo ")
    assert run("--stage 3 --corpus part") == ". --tag small"


def test_the_demo_takes_a_given_out_unless_that_holds_a_real_corpus(run):
    assert run("--out results").startswith("results ")
    assert run("--out results --corpus part") == "results --tag small"
    assert run("--out results").startswith("results/demo ")


def test_the_complete_corpus_on_a_gpu_gets_its_own_default(run, monkeypatch):
    slurm = ["--c", "--t", "--d"]
    assert run("--corpus part", slurm=slurm) == ". --tag small"
    assert run("--corpus whole", slurm=slurm) == run("--stage 5 --ngpu 0") == ". --tag large"
    assert run("--stage 3 --config lipnet") == ". --tag lipnet"
    assert run("--corpus whole --ngpu 0", slurm=slurm) == run("--stage 5") == ". --tag small"

    monkeypatch.setattr(shutil, "which", lambda name: name)
    for device, config in (("cuda", "large"), ("cpu", "small")):  # with the CPU, it is unusable
        chosen = type("Device", (), {"type": device})
        monkeypatch.setattr("avsr.models.device.choose_device", chosen)
        assert run("--corpus whole") == f". --tag {config}"


def test_a_folder_of_release_0_4_0_continues(run, tmp_path):
    write_manifest(tmp_path, False, "unseen")
    (tmp_path / ".default_config").write_text("resnet_conformer")
    assert run("--stage 3") == run("--stage 3 --corpus whole") == ". --tag resnet_conformer"
    write_manifest(tmp_path / "demo", True)
    (tmp_path / "demo/.default_config").write_text("demo,demo_conformer")
    (tmp_path / ".use_demo").touch()
    assert run("--stage 3") == "demo --tag demo --tag demo_conformer"
    assert run("--corpus part") == run("--stage 3") == ". --tag small"


def test_the_config_that_stage_0_writes_is_used_after_it(run):
    assert run("--corpus part --out o", config="custom") == "o --tag o/data/custom.yaml"


def test_each_stage_gets_its_options(run):
    run("--corpus part")
    options = "--nj 3 --compress --seed=1 --streams v --snr -5,0 --num_nodes 2"
    assert [run(f"--stage {n} --stop-stage {n} {options}") for n in (1, 2, 3, 4)] == [
        ". --config small --nj 3 --compress --streams v",
        ". --config small --nj 3 --streams v",
        ". --config small --seed 1 --streams v --num-nodes 2",
        ". --tag small --nj 3 --seed 1 --streams v --snr -5,0 --num-nodes 2 --allow-plugins",
    ]
    assert run("--stage 4 --stop-stage 4 --model m") == ". --tag small --model m"
    assert RunOptions.parse(["--model", "m"]).stages == [0, 4, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("0", "unknown option '0'"),
        ("--language en", "unknown option '--language'"),
        ("--stage", "--stage needs a value"),
        ("--corpus --stage 0", "--corpus needs a value"),
        ("--compress=no", "takes no value"),
        ("--stage six", "the stages are 0 to 5"),
        ("--stage 4 --stop_stage 2", "comes after"),
        ("--nj 0", "--nj 0: give a whole number from 1"),
        ("--model m --config compact", "leave out --config"),
        ("--model m --stage 1 --stop-stage 3", "skips stages 1 to 3"),
        ("--overlapped-list nowhere", "nowhere: no such file"),
        ("--stage 3 --out nowhere", "run stage 0"),
        ("--corpus part --out part/a/b", "lies in the corpus"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(run, tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        run(arguments)
    assert {path.name for path in tmp_path.rglob("*")} == {"part", "whole"}


@given(st.text(min_size=1).filter(lambda value: not value.startswith(("--", "~/"))))
def test_a_value_reaches_its_stage_unchanged_in_either_spelling(value):
    for words in (["--set", value], [f"--set={value}"]):
        assert RunOptions.parse(words).of_stage(3) == ["--set", value]
