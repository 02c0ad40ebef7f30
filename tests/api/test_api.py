import pickle

import pytest
import torch
from torch.utils.data import DataLoader

import avsr
from avsr.search.best_path import greedy
from tests import toy

CONFIG = toy.SCALED / "compact.yaml"


@pytest.fixture
def dataset(tmp_path):
    layout = toy.prepared(tmp_path, no_face=["train0", "train1"], no_sound=["train0"])
    return avsr.ClipDataset.from_directory(layout.data / "partial/train", CONFIG)


def test_every_exported_name_can_be_had():
    assert all(getattr(avsr, name).__doc__ for name in avsr.__all__)
    assert not hasattr(avsr, "no_such_name")


def test_a_dataset_has_the_readable_clips_with_the_streams_that_each_has(dataset):
    clips = {each.id: each for each in pickle.loads(pickle.dumps(dataset))}
    assert len(clips) == len(dataset) == 23 and "train0" not in clips
    assert clips["train1"].arrays.keys() == {"audio"}
    assert clips["train2"].arrays["video"].shape == (len(clips["train2"]), 96, 96)


def test_a_plain_training_loop_lowers_the_loss_and_its_model_is_saved_whole(dataset, tmp_path):
    torch.manual_seed(0)
    model, losses = avsr.build_model(CONFIG, dataset), []
    batch = next(iter(DataLoader(dataset, batch_size=6, collate_fn=model.collate)))
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)
    for _ in range(8):
        optimizer.zero_grad()
        losses.append(loss := model(batch))
        loss.backward()
        optimizer.step()
    assert losses[-1] < 0.8 * losses[0]
    model.save(tmp_path / "mine")
    clips, loaded = [dataset[2], dataset[3]], avsr.load_model(tmp_path / "mine")
    torch.testing.assert_close(loaded.log_probs(clips), model.eval().log_probs(clips))
    with pytest.raises(avsr.UserError, match="not a saved model"):
        model.save(tmp_path / "data")
    with pytest.raises(avsr.UserError, match="cannot write 'down'"):
        model.collate([toy.Example("x", {}, "go down")])


@pytest.mark.parametrize("streams", ["v", "a", "av"])
def test_a_saved_models_log_probabilities_spell_what_is_said(toy_run, streams):
    model, clip = avsr.load_model(toy_run.model("toy", "partial")), toy.example("up by", 99)
    [log_probs] = model.log_probs([clip], streams).detach()
    assert model.tokenizer.decode(greedy(log_probs.numpy()).tokens) == "up by"
    features = model.encode([clip, toy.example("go at in")], streams)
    assert features.lengths[0] == len(clip) and features.x.shape[2] == model.network.dims["output"]


def test_texts_are_scored_or_refused():
    scores = avsr.score_texts(["bin blue at f", "set red"], ["bin blue in f", "set"])
    assert (scores.errors, scores.words, scores.wer) == (2, 6, pytest.approx(100 / 3))
    for references, hypotheses in (("ab", "ab"), (["a"], []), ([""], ["a"])):
        with pytest.raises(avsr.UserError):
            avsr.score_texts(references, hypotheses)
