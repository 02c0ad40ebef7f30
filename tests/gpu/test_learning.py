"""Stages 3 and 4 on the best device that there is, with loader workers and noise."""

import json

import pytest

from avsr.data.table import read_table
from tests import toy


@pytest.mark.slow
@pytest.mark.parametrize("name", ["compact", "resnet_conformer"])
def test_a_short_training_reaches_its_known_loss_and_reads_every_word(name, tmp_path, avsr):
    layout = toy.prepared(tmp_path)
    settings = [word for each in [*toy.SETTINGS, "augment.babble=0.3"] for word in ("--set", each)]
    options = "--out", tmp_path, "--tag", "toy"
    trained = avsr("train", *options, "--config", toy.SCALED / f"{name}.yaml", *settings)
    assert trained.status == 0, trained.err
    history = json.loads((layout.model("toy", "partial") / "history.json").read_text())
    assert history[-1]["dev_loss"] < history[0]["dev_loss"] / 3
    assert history[-1]["dev_loss"] < 1.5  # label smoothing alone costs about 1
    assert avsr("decode", *options, "--snr", "clean", "--streams", "av").status == 0
    [decoded] = tmp_path.glob("exp/toy/partial/decode/overlapped_av_clean_*/text")
    assert read_table(decoded) == read_table(layout.test_set("partial", "overlapped") / "text")
