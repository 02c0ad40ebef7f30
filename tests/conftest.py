import logging
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Converted models go to a folder of the test run, and not to the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AVSR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder with grid/, awkward/, faces/ and noise/."""
    root = os.environ.get("AVSR_TEST_DATA")
    if not root:
        pytest.skip("needs real video: set AVSR_TEST_DATA to the folder that holds data/")
    return Path(root).resolve() / "data"


@pytest.fixture
def avsr(capsys):
    """Runs the command in this process, and gives its status, output and error output."""
    from avsr.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    logger = logging.getLogger("avsr")
    before = logger.handlers, logger.propagate, logger.level
    yield run
    logger.handlers, logger.propagate, logger.level = before


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory):
    """A toy corpus with a trained model, tagged `toy`. Copy it before changing it."""
    from avsr.recipe.experiment import Experiment
    from avsr.recipe.train import train
    from tests import toy

    out = tmp_path_factory.mktemp("toy")
    layout = toy.prepared(out, no_face=["overlapped0", "unseen0"], no_sound=["overlapped0"])
    experiment = Experiment.named(str(toy.SCALED / "compact.yaml"), toy.SETTINGS, tag="toy")
    train(layout, experiment, out / "grammar.txt", gpus=0)
    return layout


@pytest.fixture
def two_threads(monkeypatch):
    """Torch believes that it has two cores, so a small model trains in two processes."""
    import torch

    monkeypatch.setattr("avsr.train.launch.usable_cores", lambda: 2)
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)
