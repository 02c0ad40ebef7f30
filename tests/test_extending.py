"""The examples of docs/extending.md, run as the page gives them."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from avsr.corpora.demo.script import plan_takes
from avsr.corpora.grid.corpus import Grid
from avsr.corpora.grid.demo import generate_demo
from tests import toy
from tests.egs.test_grid import ROOT, environment

PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
SET_UP, STAGES, RECIPE, FUSION = re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)
BRIEFLY = ["--set", "train.epochs=1", "--tag", "compact"]  # a later --tag replaces this one


@pytest.fixture
def run(avsr, tmp_path, monkeypatch):
    """Runs a block's commands in a folder that holds the page's Python files."""
    files = re.findall(r"```python\n(# (\w+)\.py\n.*?)```", PAGE, re.DOTALL)
    for code, module in files:
        (tmp_path / f"{module}.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def commands(block):
        for _, command, *words in map(shlex.split, block.splitlines()):
            result = avsr(command, *BRIEFLY * (command == "train"), *words)
            assert result.status == 0, result.err

    yield commands
    for _, module in files:
        sys.modules.pop(module, None)


def results(tag):
    return json.loads(Path(f"work/exp/{tag}/results.json").read_text())


def test_the_fusion_block_trains_and_decodes(run, tmp_path):
    toy.prepared(tmp_path / "work", no_face=["overlapped0"])
    run(FUSION)
    assert {row["streams"] for row in results("trust")} == {"v", "a", "av"}
    assert "trust:Trust" in Path("work/exp/trust/partial/model/config.yaml").read_text()


@pytest.mark.slow
def test_the_corpus_goes_through_the_stages_and_its_recipe_finds_them_done(run, tmp_path):
    folder = tmp_path / "recordings"
    generate_demo(folder, plan_takes()[:10], 1)
    rows = [
        f"{each.video.relative_to(folder)},ann,{'test' if number < 2 else 'train'},{each.text}\n"
        for number, each in enumerate(Grid().read(folder))
    ]
    (folder / "clips.csv").write_text("file,speaker,set,text\n" + "".join(rows), "utf-8-sig")
    run(STAGES)
    found = results("compact")
    assert {(row["protocol"], row["utterances"], row["failed"]) for row in found} == {
        ("test", 2, 0)
    }

    before = toy.snapshot(tmp_path / "work/exp/compact/main")
    script = f"{SET_UP}{RECIPE.rstrip()} {shlex.join(BRIEFLY)}"
    env = environment() | {"AVSR": str(ROOT)}
    recipe = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert recipe.returncode == 0, recipe.stderr
    assert "avsr prepare clinic:Clinic" in recipe.stderr
    assert not toy.rewritten(tmp_path / "work/exp/compact/main", before)
    assert results("compact") == found
