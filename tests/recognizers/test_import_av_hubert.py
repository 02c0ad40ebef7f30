"""Importing small random checkpoints with AV-HuBERT's keys."""

import json

import pytest
import torch
from safetensors.torch import save_file

from avsr.errors import UserError
from avsr.models.model import Model
from avsr.recipe.experiment import Experiment
from avsr.recognizers.importing.importer import import_checkpoint
from avsr.recognizers.saved import SavedModel
from avsr.train.config import ExperimentConfig
from avsr.train.initialise import initialise
from tests import toy
from tests.recognizers.av_hubert_checkpoints import fine_tuned, ported, pretrained, save
from tests.recognizers.checkpoints import UNITS

CLIP = toy.example("go at")


@pytest.fixture
def imported(tmp_path):
    def run(content):
        save(content, tmp_path / "model.pt")
        import_checkpoint(tmp_path / "model.pt", None, tmp_path / "out")
        return SavedModel.load(tmp_path / "out")

    return run


@torch.no_grad()
def encoded(saved, view):
    return saved.model(saved.model.collate([CLIP], saved.tokenizer).streams, [view])["output"]


@pytest.mark.parametrize(("size", "millions"), [("base", 103), ("large", 325)])
def test_the_encoders_have_the_published_sizes(size, millions):
    with torch.device("meta"):
        model = Model(Experiment.named(f"av_hubert_{size}").config, 1000)
    del model.heads
    assert sum(x.numel() for x in model.parameters()) / 1e6 == pytest.approx(millions, abs=1)


def test_a_fine_tuned_checkpoint_gives_the_originals_log_probabilities(imported):
    saved = imported(fine_tuned())
    assert saved.config.streams == ["av"] and saved.tokenizer.decode([4, 5, 6]) == "go ups"
    logits = saved.model.heads["decoder"](encoded(saved, "av"), torch.tensor([[2, 5, 4]]))
    # From facebookresearch/av_hubert, with the same weights and clip.
    expected = [-3.4322, -6.89, -2.8908, -5.1362, -3.7813, -0.6582, -1.0088]
    assert logits[0, -1].log_softmax(0).tolist() == pytest.approx(expected, abs=1e-3)


def test_a_pretrained_checkpoint_starts_a_model_of_the_lips_alone(imported):
    saved = imported(pretrained())
    parts = saved.config.model.restricted_to({"video"}).model_dump()
    config = ExperimentConfig(model=parts | {"heads": {"ctc": {"name": "ctc"}}})
    model = Model(config, 1).eval()
    initialise(config, model, saved.tokenizer, saved)
    started = SavedModel(saved.config, model, saved.tokenizer)
    torch.testing.assert_close(encoded(started, "v"), encoded(saved, "v"))


def test_the_port_gives_the_same_encoder(imported, tmp_path):
    save_file(ported(), tmp_path / "model.safetensors")
    (tmp_path / "units.txt").write_bytes(UNITS.encode())
    files = tmp_path / "model.safetensors", tmp_path / "units.txt", tmp_path / "port"
    with pytest.raises(UserError, match=r"put its config\.json beside it"):
        import_checkpoint(*files)
    (tmp_path / "config.json").write_text(json.dumps({"num_attention_heads": 2, "dheads": 2}))
    import_checkpoint(*files)
    port, original = SavedModel.load(tmp_path / "port"), imported(pretrained())
    torch.testing.assert_close(encoded(port, "av"), encoded(original, "av"))


def test_a_setting_that_would_change_the_output_is_refused(imported):
    content = pretrained()
    content["cfg"]["model"]["layer_norm_first"] = False
    with pytest.raises(UserError, match="layer_norm_first is false"):
        imported(content)


def test_a_function_that_a_checkpoint_names_is_not_called(imported, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    assert imported(fine_tuned() | {"task_state": {"other": MakesAFile()}})
    assert not (tmp_path / "made").exists()
