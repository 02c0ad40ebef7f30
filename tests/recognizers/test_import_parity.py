"""Seeded full-size checkpoints, imported, beside what Auto-AVSR's own code computes from them."""

import json
import runpy
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from avsr.data.batch import collate_streams
from avsr.data.example import Example, framed
from avsr.models.model import Model
from avsr.recipe.experiment import Experiment
from avsr.recognizers.importing.importer import import_checkpoint
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["video", "audio"])
def seeded(request, real_data):
    name, reference = request.param, real_data.parent / "reference"
    with tempfile.TemporaryDirectory() as scratch:  # 2 GB
        folder = Path(scratch)
        runpy.run_path(str(reference / "seeded_checkpoint.py"))["main"](name, 0, folder)
        import_checkpoint(folder / "model.pth", folder / "units.txt", folder / "out")
        saved, clip = SavedModel.load(folder / "out"), dict(np.load(folder / "crops.npz"))
    sound = framed(clip["audio"], len(clip["found"]))
    example = Example("clip", {"video": clip["mouth"], "found": clip["found"], "audio": sound})
    expected = json.loads((reference / f"{name}_seed0.json").read_text())
    return SimpleNamespace(name=name, saved=saved, example=example, expected=expected)


def test_every_part_gives_the_originals_outputs(seeded):
    model, name = seeded.saved.model, seeded.name
    with torch.inference_mode():
        frontend = model.frontends[name](
            model.inputs[name](collate_streams([seeded.example])[name])
        )
        encoded = model.stream_encoders[name](frontend)
        logits = model.heads["decoder"](encoded, torch.tensor([seeded.expected["decoder_prefix"]]))
        outputs = {
            "frontend": frontend.x[0, ::10],
            "encoder": encoded.x[0, ::10],
            "ctc_log_probs": model.heads["ctc"](encoded)[0, ::10],
            "decoder_log_probs": logits[0].log_softmax(-1),
        }
    for key, output in outputs.items():
        np.testing.assert_allclose(output[:, :8], seeded.expected[key], 0, 1e-3, err_msg=key)


def test_the_search_finds_the_originals_best_hypotheses(seeded):
    changes = {"nbest": 3, "max_tokens": 8, "precision": "fp32"}
    search, best = seeded.saved.config.search.model_copy(update=changes), seeded.expected["best"]
    recognizer = NeuralRecognizer(seeded.saved, search, torch.device("cpu"))
    [found] = recognizer.recognize_nbest([seeded.example], seeded.name[0])
    texts = [" ".join(f"T{token}" for token in each["tokens"]) for each in best]
    assert [each.text for each in found] == texts
    assert [each.score for each in found] == pytest.approx([x["score"] for x in best], abs=1e-3)


def test_the_shipped_config_is_the_imported_network(seeded):
    config, imported = Experiment.named(f"auto_avsr_{seeded.name}").config, seeded.saved.config
    with torch.device("meta"):
        shipped = Model(config, 5049).config.model_dump()
    shipped["heads"]["decoder"]["end"] = 5048
    assert shipped == imported.model.model_dump()
    assert (config.video, config.audio) == (imported.video, imported.audio)
    assert (config.crop, config.search) == (imported.crop, imported.search)
