"""Each page's commands and Python, run from top to bottom on the synthetic demo.

A page starts in a copy of `egs/grid` whose recipe has been run. `SMALLER`, `SMALLER_CONFIGS` and
`small` hold all that is changed to keep this short.
"""

import re
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from avsr.cli.main import main
from avsr.corpora.demo import script
from avsr.corpora.lrs import demo as lrs_demo
from avsr.corpora.lrw import demo as lrw_demo
from avsr.recipe.experiment import Experiment
from tests import toy
from tests.docs.checkout import Checkout, as_typed, rewrite_words
from tests.docs.excuses import excused
from tests.docs.pages import PAGES, Step, steps
from tests.docs.parsing import only_names, run_python
from tests.docs.placeholders import PLACEHOLDERS

pytestmark = pytest.mark.slow

SMALLER = {
    r"whisper-(small|base)": "whisper-tiny",
    r"avsr\.load\(\)": 'avsr.load("openai/whisper-tiny")',
    r"avsr (transcribe|corpus build)(?!.*--model)": r"\g<0> --model openai/whisper-tiny",
    r"run\.sh(?= |$)": "run.sh --nj 1",
    r"run\.sh(?= )(?!.*--(snr|noise))": "run.sh --snr clean",
    r"--snr clean,5,0,-5,-10": "--snr 0",
    r"--noise (?!.*--snr)": "--snr 0 --noise ",
    r"(--labelled|--dev-clips) \d+": r"\1 6",
    r"avsr adapt ": r"\g<0>--set train.epochs=1 ",
    r"--clip 3": "--clip 0",
    r"/complete/": "/partial/",
    # Whisper understands little of a synthetic voice.
    r"corpus build": r"\g<0> --min-confidence 0 --max-disagreement 1 --min-agreement -1",
}
LARGE = ["fusionnet", "hlr_net", "lipnet", "mstcn", "resnet_conformer", "wav2vec2_av"]
SMALLER_CONFIGS = {name: str(toy.SCALED / f"{name}.yaml") for name in LARGE} | {
    "demo_lrs": "demo_lrs_teacher"  # which after one epoch has nothing to teach
}
FIRST = "./run.sh --corpus /data/grid --unseen-speakers s2,s3"
# What a page takes for granted besides.
EARLIER = {
    "docs/scoring.md": [
        "./run.sh --stage 3 --stop-stage 3 --seed 1",
        "avsr decode --tag compact_seed1 --seed 0 --snr clean",
        "ln -s . few && ln -s . all",
    ],
    "docs/search.md": ["./run.sh --stage 2 --stop-stage 3 --config resnet_conformer_small"],
}


@pytest.fixture(scope="module")
def small():
    """One epoch under the usual tags, small forms of the large models, and shorter demos."""
    named = Experiment.named

    def briefly(name, overrides=(), *others, **more):
        usual, smaller = named(name, overrides, *others, **more), SMALLER_CONFIGS.get(name, name)
        train, changes = named(smaller, overrides).config.train, ["train.curriculum=[]"]
        changes += ["train.epochs=1"] * (train.epochs != 0)
        changes += ["train.pseudo_labels.confidence=0"] * bool(train.pseudo_labels)
        brief = named(smaller, [*overrides, *changes], *others, **more)
        return replace(brief, tag=usual.tag, full_tag=usual.full_tag, path=usual.path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Experiment, "named", briefly)
        patch.setattr(script, "CAST", [each._replace(clips=4) for each in script.CAST])
        patch.setattr(lrw_demo, "_CLIPS", {"train": 2, "val": 1, "test": 1})
        sets = [(*each[:2], min(each[2], 6), 1, min(each[4], 2)) for each in lrs_demo._SETS]
        patch.setattr(lrs_demo, "_SETS", sets)
        yield


class Reader:
    """Someone who types a page in, and has whatever files it supposes."""

    def __init__(self, top, store):
        self.checkout, self.store = Checkout(top), store

    def follow(self, step):
        folder = self.checkout.folder(step.page)
        text = as_typed(step) if step.kind in ("command", "inline") else step.text
        for pattern, smaller in SMALLER.items():
            text = re.sub(pattern, smaller, text)
        if step.kind == "yaml":
            (folder / "my.yaml").write_text(text)
        elif step.kind == "python":
            for name in re.findall(r'"(\w+\.\w+)"', text):
                self.provide(name, folder)
            with chdir(folder):
                exec(text, variables())
        elif step.kind == "command" or not only_names(as_typed(step)):
            made = re.findall(r"--out (\S+)", text)
            text = rewrite_words(text, lambda x: x if x in made else self.provide(x, folder))
            status, output = self.checkout.type_in(step, text.replace(" ~/", " ./"), execute)
            assert status == 0, f"{text}\n{output}"

    def provide(self, word, folder):
        """Where the file that a word names is, once it is there."""
        make = PLACEHOLDERS.get(word.rstrip("/"))
        if not make:
            return word
        name = f"{word}.mp4" if word == "VIDEO" else Path(word).name
        first = next(Path(key).name for key, each in PLACEHOLDERS.items() if each is make)
        if not (kept := self.store / first).exists():
            make(kept)
        if word.startswith(("/", "~")) or word == "CORPUS":
            return str(kept)
        if not (folder / name).exists():
            (shutil.copytree if kept.is_dir() else shutil.copy)(kept, folder / name)
        return name


def execute(program, arguments):
    if program == "python":
        return run_python(arguments)
    status = main(arguments)
    # So few clips have faults, such as a letter that only the test set holds.
    return 0 if (arguments[0], status) == ("check", 1) else status


def variables():
    """Those that the pages' Python uses without defining them."""
    example = toy.example("go in")
    frames, samples = example.arrays["video"], np.ravel(example.arrays["audio"])
    return {
        "frames": frames,
        "samples": samples,
        "examples": [example],
        "device": torch.device("cpu"),
    }


@pytest.fixture(scope="module")
def trained(small, tmp_path_factory):
    reader = Reader(tmp_path_factory.mktemp("trained"), tmp_path_factory.mktemp("placeholders"))
    reader.follow(Step("README.md", "", "command", FIRST))
    return reader


@pytest.mark.usefixtures("avsr")  # which restores the logger
@pytest.mark.parametrize("page", [x for x in PAGES if not all(map(excused, steps(x)))])
def test_a_page_can_be_followed(page, trained, tmp_path, subtests):
    reader = Reader(tmp_path, trained.store)
    for name in ("data", "dump", "exp"):
        shutil.copytree(trained.checkout.top / "egs/grid" / name, tmp_path / "egs/grid" / name)
    earlier = [Step(page, "", "command", line) for line in EARLIER.get(page, ())]
    for step in earlier + [step for step in steps(page) if not excused(step)]:
        with subtests.test(str(step)):
            reader.follow(step)
    shutil.rmtree(tmp_path)
