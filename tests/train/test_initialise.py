import pytest
import torch
from torch import nn

from avsr.errors import UserError
from avsr.models.model import Model
from avsr.models.parts import Head
from avsr.recipe.experiment import Experiment
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import Tokenizer
from avsr.train.initialise import initialise, starting_tokenizer
from tests import toy


@pytest.fixture
def saved(toy_run):
    return SavedModel.load(toy_run.model("toy", "partial"))


def started(saved, *overrides, text="by go at in up", name="compact"):
    config = Experiment.named(str(toy.SCALED / f"{name}.yaml"), overrides).config
    tokenizer = Tokenizer.fit(config.tokens, [text])
    model = Model(config, len(tokenizer))
    if saved:
        initialise(config, model, tokenizer, saved)
    return SavedModel(config, model, tokenizer)


def copied(model, saved):
    theirs = saved.model.state_dict()
    weights = model.named_parameters()
    return {key for key, weight in weights if key in theirs and torch.equal(weight, theirs[key])}


def test_everything_is_copied_by_default(saved):
    model = started(saved, "model.encoder.dropout=0.3").model
    assert copied(model, saved) == dict(model.named_parameters()).keys()


def test_a_named_frontend_comes_with_its_statistics_and_nothing_else(saved):
    model = started(saved, "model.encoder.hidden=8", "train.init_parts=[frontends.audio]").model
    assert {key.split(".")[1] for key in copied(model, saved)} == {"audio"}
    assert torch.equal(model.inputs["audio"].mean, saved.model.inputs["audio"].mean)


def test_a_new_vocabulary_keeps_the_rows_of_shared_words_and_of_the_end():
    name = "resnet_conformer_small"
    old = started(None, "model.heads.decoder.end=3", text="GO UP zzz", name=name)
    new = started(old, text="a b c up", name=name)
    [ours], [theirs] = new.tokenizer.spell("up"), old.tokenizer.spell("UP")
    for head, end in (("ctc", 0), ("decoder", 3)):
        table, source = new.model.heads[head].output.weight, old.model.heads[head].output.weight
        assert torch.equal(table[ours], source[theirs]) and torch.equal(table[0], source[end])


class PlugInHead(Head):
    def __init__(self, input_dim: int, vocabulary: int, *, outputs: int = 0, extra: int = 0):
        super().__init__()
        self.embedding = nn.Embedding(outputs or vocabulary + extra, 2)
        self.output = nn.Linear(input_dim, outputs or vocabulary + extra)


def with_plug_in(saved, option, text):
    head = f"model.heads.own={{name: '{__name__}:PlugInHead', {option}}}"
    return started(saved, head, text=text)


@pytest.mark.parametrize("text", ["go at up by", "by go", "a b c go at up by"])
@pytest.mark.parametrize("outputs", [1, 2, 20])
def test_a_head_whose_outputs_are_not_tokens_is_copied_whole(outputs, text):
    old = with_plug_in(None, f"outputs: {outputs}", "go at up by")
    new = with_plug_in(old, f"outputs: {outputs}", text)
    torch.testing.assert_close(*(each.model.heads["own"].state_dict() for each in (new, old)))


def test_a_head_without_a_blank_keeps_the_rows_of_shared_words():
    old = with_plug_in(None, "extra: -1", "go at up by")
    new = with_plug_in(old, "extra: -1", "a up")
    ours, theirs = (
        each.model.heads["own"].output.weight[each.tokenizer.spell("up")[0] - 1]
        for each in (new, old)
    )
    assert torch.equal(ours, theirs)


def test_a_head_whose_rows_cannot_be_matched_is_named():
    with pytest.raises(UserError, match=r"leave heads\.own out of --init"):
        with_plug_in(with_plug_in(None, "extra: -2", "go at up by"), "extra: -2", "a b up")


@pytest.mark.parametrize(("text", "kept"), [("go at", True), ("go home", False)])
def test_the_vocabulary_is_new_only_if_it_must_be(saved, text, kept):
    fitted = Tokenizer.fit(saved.config.tokens, [text])
    assert starting_tokenizer(fitted, saved, [text]) is (saved.tokenizer if kept else fitted)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.encoder.layers=1", "its encoder is not built as .*layers is 2, not 1"),
        ("video.normalise=[0.4, 0.2]", "video.normalise is None"),
        ("video.size=[32, 32]", "has another shape"),
        ("train.init_parts=[encodr]", "did you mean 'encoder'"),
    ],
)
def test_a_part_that_does_not_fit_is_named(saved, override, message):
    with pytest.raises(UserError, match=message):
        started(saved, override)
