from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.config import AugmentConfig
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.recipe.training_run import fit_model
from avsr.recipe.training_sets import TrainingSets
from avsr.train.config import TrainConfig
from avsr.train.distributed import Ranks
from avsr.train.units import cepstra, cluster_frames, layer_features, stored_units
from tests import toy
from tests.data.clips import make_clips, write_store
from tests.models.small import build


def test_frames_that_sound_alike_share_a_unit_in_any_clip(tmp_path):
    time = np.arange(20 * SAMPLES_PER_FRAME)
    tones = [(8000 * np.sin(time * rate)).astype(np.int16) for rate in (0.2, 1.5)]
    sounds = {"clip0": np.concatenate(tones), "clip2": np.concatenate(tones[::-1])}
    mouths = {f"clip{number}": np.zeros((40, 1, 3), np.uint8) for number in range(3)}
    store, clips = write_store(tmp_path, mouths, sounds), Utterances.of(make_clips(3, 0)[0])
    units = cluster_frames(store, clips[:2], clips[2:], cepstra, 2, seed=0)
    low, high = units["clip0"][[10, 30]]
    assert low != high and list(units) == list(sounds)
    assert units["clip2"][2:18].tolist() == [high] * 16
    assert units["clip2"][22:38].tolist() == [low] * 16
    with pytest.raises(UserError, match="too little sound for 41 units"):
        cluster_frames(store, clips[:2], clips[2:], cepstra, 41, seed=0)


def test_a_later_iteration_clusters_the_layer_that_is_named():
    model, [example, *_], tokenizer, _ = build("av_hubert_base")
    store, clip = ExampleStore.in_memory([example]), Utterance(example.id, "a", "", Path())
    found = layer_features(model, "encoder.1", "av", torch.device("cpu"))(store, clip)
    encoded = model(model.collate([store.load(clip)], tokenizer).streams, ["av"])
    np.testing.assert_allclose(found, encoded["encoder.1"].x[0].detach(), atol=1e-5)
    with pytest.raises(UserError, match=r"has no 'encoder\.9'"):
        layer_features(model, "encoder.9", "av", torch.device("cpu"))


def pretrain(tmp_path, load_features=None):
    """Train a toy model for one epoch, and say whether its head learnt."""
    config, (model, examples, tokenizer, views) = toy.scaled_config("pretrain"), build("pretrain")
    examples = [toy.example(each.text, key=f"clip{at}") for at, each in enumerate(examples)]
    clips = Utterances.of([Utterance(each.id, "a", each.text, tmp_path) for each in examples])
    config = config.model_copy(update={"train": TrainConfig(epochs=1), "augment": AugmentConfig()})
    before = model.heads["units"].predict.bias.clone()
    data = TrainingSets(clips, clips[:0], clips[:0]), ExampleStore.in_memory(examples)
    paths = tmp_path / "last.ckpt", tmp_path / "logs"
    ranks = Ranks(torch.device("cpu"))
    fit_model(model, tokenizer, config, views, *data, ranks, *paths, load_features=load_features)
    return not torch.equal(model.heads["units"].predict.bias, before)


def test_fine_tuning_in_memory_makes_the_targets_of_a_masked_units_head(tmp_path):
    assert pretrain(tmp_path)


def test_the_initial_model_is_loaded_once_for_a_run_that_is_resumed(tmp_path, monkeypatch):
    load_features = Mock(return_value=cepstra)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("avsr.train.loop.fit", Mock(side_effect=KeyboardInterrupt))
        pretrain(tmp_path, load_features)
    assert pretrain(tmp_path, load_features)
    load_features.assert_called_once()


def test_a_resumed_run_has_the_units_of_the_interrupted_one(tmp_path):
    path = tmp_path / "checkpoints" / "units.npz"
    first = {"b": np.array([3, 1], np.int16), "é": np.array([2], np.int16)}
    with pytest.raises(KeyboardInterrupt), stored_units(path, lambda: first):
        raise KeyboardInterrupt
    with stored_units(path, lambda: pytest.fail("clustered again")) as units:
        assert {key: each.tolist() for key, each in units.items()} == {"b": [3, 1], "é": [2]}
    assert not path.parent.exists()
