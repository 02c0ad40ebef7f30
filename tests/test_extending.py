"""The examples of docs/extending.md, run as the page gives them."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
import torch

from avsr import ClipDataset, UserError, build_model
from avsr.clock import FPS, SAMPLE_RATE
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.grid.corpus import Grid
from avsr.corpora.grid.demo import generate_demo
from avsr.models.config import HeadConfig
from avsr.models.hypothesis import Hypothesis
from avsr.models.model import Model
from avsr.search.searcher import Searcher
from tests import toy
from tests.egs.test_grid import ROOT, environment

PAGE = (ROOT / "docs/extending.md").read_text("utf-8")
SET_UP, STAGES, RECIPE, FUSION, HEAD = re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)
BRIEFLY = ["--set", "train.epochs=1", "--tag", "compact"]  # a later --tag replaces this one
SMALL = toy.SCALED / "compact.yaml"
TAGGER_ONLY = [*toy.SETTINGS, "model.heads.ctc=null"]


@pytest.fixture
def run(avsr, tmp_path, monkeypatch):
    """Runs a block's commands in a folder that holds the page's Python files."""
    files = re.findall(r"```python\n(# (\w+)\.py\n.*?)```", PAGE, re.DOTALL)
    for code, module in files:
        (tmp_path / f"{module}.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def commands(block, training=BRIEFLY):
        for _, command, *words in map(shlex.split, block.splitlines()):
            result = avsr(command, *training * (command == "train"), *words)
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
def test_the_head_learns_its_own_targets_and_decodes_them(run, avsr, tmp_path):
    toy.prepared(tmp_path / "work")
    run(HEAD, ["--config", SMALL, *(word for each in TAGGER_ONLY for word in ("--set", each))])
    model = Path("work/exp/tagger/partial/model")
    assert json.loads((model / "history.json").read_text())[-1]["dev_wer_av"] <= 25
    assert {row["search"] for row in results("tagger")} == {"custom"}
    assert all(row["wer"] <= 25 for row in results("tagger") if row["streams"] == "av")

    clip = toy.example("up by")
    soundfile.write("clip.wav", clip.arrays["audio"].ravel(), SAMPLE_RATE)
    transcript = avsr(
        "transcribe", "clip.wav", "--model", model, "--allow-plugins", "--format", "json"
    )
    [segment] = json.loads(transcript.out)["segments"]
    assert segment["text"] == "up by"
    starts = [each.start / FPS for each in clip.words]
    assert [each["start"] for each in segment["words"]] == pytest.approx(starts, abs=0.1)
    fusion = avsr("fuse", "tagger", "tagger", "--tag", "fused", "--out", "work", "--allow-plugins")
    assert "decodes its own output" in fusion.err


def test_the_head_gets_its_targets_in_a_users_own_loop(run, tmp_path):
    clips = ClipDataset.from_directory(toy.prepared(tmp_path).data / "partial/dev", SMALL)
    model = build_model(SMALL, clips, "model.heads.tagger.name=tagger:Tagger")
    batch = model.collate([clips[0], clips[1]])
    word, start, _ = clips[1].words[0]
    assert [batch.targets_of("tagger").own[1, start]] == model.tokenizer.spell(word)
    model(batch).backward()
    assert model.network.heads["tagger"].output.weight.grad.any()

    model.network.heads["tagger"].make_targets = lambda clip, _: {"dev0": torch.ones(1)}.get(
        clip.id
    )
    with pytest.raises(UserError, match="tagger: make_targets returned None for only some clips"):
        model.collate([clips[0], clips[1]])


def test_a_head_that_gives_no_times_for_its_tokens_is_refused(run):
    config = toy.scaled_config("compact")
    config.model.heads["tagger"] = HeadConfig(name="tagger:Tagger")
    model = Model(config, 3)
    model.heads["tagger"].decode = lambda stream, nbest: [[Hypothesis([1], 0)]]
    with pytest.raises(UserError, match="one TokenSpan for each token"):
        Searcher(config.search, model, 3)(None, None)


@pytest.mark.slow
def test_the_corpus_goes_through_the_stages_and_its_recipe_finds_them_done(run, tmp_path):
    folder = tmp_path / "recordings"
    generate_demo(folder, plan_clips()[:10], 1)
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
