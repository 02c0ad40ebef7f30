import pytest
import torch

from avsr.errors import UserError
from avsr.models.model import Model
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.train.initialise import initialise
from avsr.workflows.experiment import Experiment
from tests import toy


@pytest.fixture
def saved(toy_run):
    return SavedModel.load(toy_run.model("toy", "partial"))


def fresh(*overrides, text="by go at in up"):
    config = Experiment.named(str(toy.SCALED / "compact.yaml"), overrides).config
    tokenizer = Tokenizer.fit(config.tokens, [text])
    return Model(config, len(tokenizer)), tokenizer


def copied(model, saved):
    theirs = saved.model.state_dict()
    weights = model.named_parameters()
    return {key for key, weight in weights if key in theirs and torch.equal(weight, theirs[key])}


def test_everything_is_copied_by_default(saved):
    model, tokenizer = fresh()
    initialise(model, tokenizer, saved, (), "start")
    assert copied(model, saved) == dict(model.named_parameters()).keys()


def test_a_named_frontend_comes_with_its_statistics_and_nothing_else(saved):
    model, tokenizer = fresh("model.encoder.hidden=8")
    initialise(model, tokenizer, saved, ["frontends.audio"], "start")
    assert {key.split(".")[1] for key in copied(model, saved)} == {"audio"}
    assert torch.equal(model.inputs["audio"].mean, saved.model.inputs["audio"].mean)


def test_a_new_vocabulary_keeps_the_rows_of_shared_words(saved):
    model, tokenizer = fresh(text="aardvark up zoo")
    initialise(model, tokenizer, saved, (), "start")
    [ours], [theirs] = tokenizer.spell("up"), saved.tokenizer.spell("up")
    assert ours != theirs
    table, old = model.heads["ctc"].output.weight, saved.model.heads["ctc"].output.weight
    assert torch.equal(table[ours], old[theirs]) and torch.equal(table[0], old[0])


@pytest.mark.parametrize(
    ("overrides", "parts", "message"),
    [
        (["model.encoder.hidden=8"], (), "its encoder is not built as"),
        (["model.encoder.layers=1"], (), "its encoder is not built as"),
        ([], ["encodr"], "did you mean 'encoder'"),
    ],
)
def test_a_part_that_does_not_fit_is_named(saved, overrides, parts, message):
    with pytest.raises(UserError, match=message):
        initialise(*fresh(*overrides), saved, parts, "start")
