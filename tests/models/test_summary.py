import json
from typing import get_args

import pytest
import torch

from avsr.config import validate
from avsr.models.config import StreamName, SystemConfig
from avsr.models.summary import summarise
from avsr.recipe.experiment import Experiment
from tests import toy


def macs(summary):
    return {each.part: round(each.gmac * 1e9) for each in summary.parts}


def test_lipnet_has_the_published_size_and_the_cost_counted_by_hand():
    summary = summarise(Experiment.named("lipnet").config, "lipnet", frames=10)
    assert summary.parameters == 6_638_844
    convolutions = 32 * 64 * 32 * 3 * 75 + 16 * 32 * 64 * 32 * 75 + 8 * 16 * 96 * 64 * 27
    assert macs(summary) == {
        "video": 0,
        "frontends.video": 10 * convolutions,
        "encoder": 10 * 2 * 3 * 256 * (3072 + 256 + 512 + 256),
        "heads.ctc": 10 * 512 * 28,
    }
    assert [each.output for each in summary.parts][:3] == [[10, 3, 64, 128], [10, 3072], [10, 512]]
    assert "6,638,844" in summary.table()
    assert "10 frames (0.4 s) and 2 tokens" in summary.table()


def test_hlr_net_has_the_published_size_and_shapes():
    summary = summarise(Experiment.named("hlr_net", (), "v").config, "hlr_net", frames=2)
    assert round(summary.parameters / 1e6, 1) == 4.9
    assert [each.output for each in summary.parts] == [[2, 3, 50, 100], [2, 768], [2, 512], [28]]


def test_an_lstm_and_attention_are_counted():
    model = {
        "frontends": {"audio": {"name": "conv_subsampling", "dim": 6}},
        "encoder": {"name": "bilstm", "hidden": 5, "layers": 1, "attention": 8},
        "heads": {"ctc": {"name": "ctc"}},
    }
    summary = summarise(validate(SystemConfig, {"model": model}, "test"), "test", frames=7)
    recurrence, projections, attention = 7 * 2 * 4 * 5 * (6 + 5), 7 * 4 * 10 * 8, 2 * 7 * 7 * 8
    assert macs(summary)["encoder"] == recurrence + projections + attention


def test_a_word_model_is_counted_on_29_frames():
    summary = summarise(Experiment.named("mstcn").config, "mstcn")
    assert (summary.parameters, summary.frames, summary.tokens) == (36_361_396, 29, 1)
    assert "29 frames (1.16 s) and one word" in summary.table()
    stem, first = 44 * 44 * 64 * 245, 4 * 9 * (64 * 22) ** 2
    later = sum(32 * (width * side) ** 2 for width, side in [(128, 11), (256, 6), (512, 3)])
    branches, shortcuts = 15 * 256 * (512 + 7 * 768), 768 * (512 + 3 * 768)
    assert macs(summary) == {
        "video": 0,
        "frontends.video": 29 * (stem + first + later),
        "encoder": 29 * (branches + shortcuts),
        "heads.word": 768 * 500,
    }


def test_a_sentence_model_is_counted_on_75_frames():
    video = {"name": "resnet3d", "widths": [4], "blocks": [1], "kernel": [1, 1, 1], "pool": 1}
    model = {"frontends": {"video": video}, "heads": {"ctc": {"name": "ctc"}}}
    config = validate(SystemConfig, {"video": {"size": [6, 6]}, "model": model}, "test")
    with torch.no_grad():
        summary = summarise(config, "test")
    assert macs(summary)["frontends.video"] == 75 * 3 * 3 * (4 + 2 * 9 * 4 * 4)


def test_landmarks_and_the_word_boundary_are_counted():
    def summary(boundary):
        model = {
            "frontends": {"landmarks": {"name": "landmark_graph"}},
            "word_boundary": boundary,
            "encoder": {"name": "mstcn", "dim": 6, "layers": 1},
            "heads": {"word": {"name": "classifier"}},
        }
        return summarise(validate(SystemConfig, {"model": model}, "test"), "test")

    without, told = summary(False), summary(True)
    assert (told.parts[0].part, told.parts[0].output) == ("landmarks", [29, 33, 2])
    assert macs(told)["encoder"] - macs(without)["encoder"] == 29 * (15 * 2 + 6)


@pytest.mark.parametrize("name", sorted(path.stem for path in toy.SCALED.glob("*.yaml")))
def test_the_parts_of_every_design_add_up(name):
    summary = json.loads(json.dumps(summarise(toy.scaled_config(name), name, 5).as_dict()))
    parts = [each for each in summary["parts"] if each["part"] not in get_args(StreamName)]
    assert sum(each["parameters"] for each in parts) == summary["parameters"]
    # That head only scales and shifts, and products of single values are not counted.
    weighted = [each for each in parts if each["parameters"] and each["name"] != "clean_spectrum"]
    assert all(each["gmac"] > 0 for each in weighted)
