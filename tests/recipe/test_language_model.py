import json
import math
import shutil

import pytest
import torch

from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.recipe.language_model import encode_sentences, train_language_model, without_sentences
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import TokenConfig, Tokenizer
from avsr.train.config import LMConfig
from tests import toy

PARTS = {
    "transformer": {"name": "transformer", "dim": 16, "layers": 1, "feedforward": 16, "dropout": 0},
    "lstm": {"name": "lstm", "dim": 16, "layers": 1, "dropout": 0},
}
TOKENIZER = Tokenizer.fit(TokenConfig(), toy.WORDS)


@pytest.fixture
def out(toy_run, tmp_path):
    return shutil.copytree(toy_run.out, tmp_path / "run")


@pytest.fixture
def model(out):
    return out / "exp/toy/partial/model"


def train(model, texts, dev=("go by",), part="lstm", **settings):
    defaults = {"model": PARTS[part], "epochs": 4, "batch_size": 2, "learning_rate": 0.03}
    train_language_model(LMConfig(**defaults | settings), model, texts, dev, 0, 0)
    return json.loads((model / "lm/history.json").read_text())


def perplexity(model, text):
    saved = SavedModel.load(model)
    tokens = torch.tensor([0, *saved.tokenizer.encode(text), 0])
    logits = saved.lm(None, tokens[None, :-1])[0].detach()
    return math.exp(torch.nn.functional.cross_entropy(logits, tokens[1:]))


@pytest.mark.parametrize("part", PARTS)
def test_it_learns_and_keeps_the_epoch_with_the_lowest_dev_perplexity(model, part):
    history = train(model, ["go at"] * 12, ["up by"], part)
    figures = [each["dev_perplexity"] for each in history]
    assert min(figures) < figures[-1]
    assert perplexity(model, "up by") == pytest.approx(min(figures), rel=0.02)
    train(model, ["go at", "up by in"] * 8, ["go at", "up by in"], part, epochs=10)
    assert perplexity(model, "up by in") < 1.5


def test_it_is_trained_again_only_when_its_text_changes(model, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("go at\nup by\n")
    train(model, [], text=str(text), epochs=1)
    before = toy.snapshot(model)
    text.write_bytes(b"\xef\xbb\xbfgo  at \r\n\r\nup\tby")
    train(model, ["ignored"], text=str(text), epochs=1)
    assert toy.rewritten(model, before) == set()
    text.write_text("go in\n")
    train(model, [], text=str(text), epochs=1)
    assert {name.split("/")[0] for name in toy.rewritten(model, before)} == {"lm"}


def test_decodings_follow_the_language_model(avsr, out, model):
    def decode(*settings):
        options = [x for each in settings for x in ("--set", f"search.{each}")]
        command = ["decode", "--out", out, "--tag", "toy", "--streams", "v", "--ngpu", 0]
        assert avsr(*command, *options).status == 0

    def searches():
        return {each.name.partition("clean_")[2] for each in model.with_name("decode").iterdir()}

    train(model, ["up in"] * 16, ["up in"])
    decode("beam=3", "nbest=2", "lm_weight=100")
    decode("lm_weight=0")
    folder = model.with_name("decode") / "unseen_v_clean_prefix+lm_beam=3_lm_weight=100.0_nbest=2"
    assert set(read_table(folder / "text").values()) == {"", "up in"}
    first, second, *_ = (x.split(" ", 3) for x in (folder / "nbest").read_text().splitlines())
    assert (first[:2], first[3], second[:2]) == (["unseen1", "1"], "up in", ["unseen1", "2"])
    train(model, ["go at"], epochs=1)
    assert searches() == {"grammar_lm_weight=0.0", "greedy_lm_weight=0.0"}
    decode()
    assert "prefix+grammar+lm" in searches()
    train_language_model(None, model, [], [], 0, 0)
    assert SavedModel.load(model).lm is None and not any("+lm" in x for x in searches())


def test_a_users_text_may_differ_in_case_and_have_a_few_unknown_words(caplog):
    sentences = encode_sentences(["Go AT", "", "go home", "up"], TOKENIZER, "file")
    assert [TOKENIZER.decode(each) for each in sentences] == ["go at", "up"]
    assert "1 of 3 sentences" in caplog.text and "'home' in line 3" in caplog.text


@pytest.mark.parametrize(
    ("lines", "cause"),
    [([" "], "no words"), (["go at."], "'at.' in line 1"), (["go " * 1001], "one sentence a line")],
)
def test_a_text_that_cannot_be_learnt_is_refused(lines, cause):
    with pytest.raises(UserError, match=cause):
        encode_sentences(lines, TOKENIZER, "file")


def test_lines_that_hold_a_test_sentence_are_left_out():
    lines = ["BIN blue at F two now.", "he said: bin blue at f two now please", "bin blue at f two"]
    lines += ["Thank you!", "thank you very much"]
    kept = without_sentences(lines, ["bin blue at f two now", "thank you", ""], "text")
    assert kept == ["", "", "bin blue at f two", "", "thank you very much"]
