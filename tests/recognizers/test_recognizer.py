"""Every kind of model and search, from a saved folder to timed words, on random weights."""

import math
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest
import torch

from avsr.clock import FPS
from avsr.config import validate
from avsr.errors import UserError
from avsr.models.language import LSTMLM, TransformerLM
from avsr.models.model import Model
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.search.config import Method, SearchConfig
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer
from tests import toy

HEADS = {
    "ctc": {"name": "ctc"},
    "decoder": {"name": "transformer_decoder", "heads": 2, "layers": 1, "feedforward": 8},
    "transducer": {"name": "transducer", "dim": 8, "joiner_dim": 8},
}
WORD_HEADS = {"classifier": {"name": "classifier"}, "frames": {"name": "frame_classifier"}}
GRAMMAR = Grammar({"verb": ("go", "up"), "place": ("at", "by", "in")})
CLIPS = [toy.example("go at"), toy.example("up by in", 1)]


def saved_model(*heads, tokens="word", words=toy.WORDS):
    frontends = {"video": toy.scaled_config("compact").model.frontends["video"].model_dump()}
    values = {
        "streams": ["v"],
        "video": {"size": [16, 16]},
        "tokens": {"kind": tokens},
        "model": {
            "frontends": frontends,
            "heads": {name: (HEADS | WORD_HEADS)[name] for name in heads},
        },
    }
    config = validate(SavedConfig, values, "test")
    tokenizer = Tokenizer.fit(config.tokens, words)
    torch.manual_seed(0)
    return SavedModel(config, Model(config, len(tokenizer)), tokenizer, GRAMMAR)


def recognizer(saved, free_speech=False, **search):
    search = SearchConfig(**{"precision": "fp32"} | search)
    return NeuralRecognizer(saved, search, torch.device("cpu")).with_search(search, free_speech)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("heads", ["ctc", "decoder", "ctc decoder", "transducer", "ctc transducer"])
def test_any_model_lists_timed_sentences_of_its_grammar(heads, precision):
    saved = saved_model(*heads.split(), tokens="character")
    size = len(saved.tokenizer)
    saved = replace(saved, lm=LSTMLM(size) if heads == "ctc" else TransformerLM(size, layers=1))
    faceless = replace(CLIPS[0], arrays=CLIPS[0].arrays | {"found": ~CLIPS[0].arrays["found"]})
    model = recognizer(saved, beam=4, nbest=2, precision=precision)
    nothing, *found = model.recognize_nbest([faceless, *CLIPS], "v")
    assert nothing == []
    for clip, (best, second) in zip(CLIPS, found, strict=True):
        assert GRAMMAR.accepts(best.text) and GRAMMAR.accepts(second.text)
        assert best.text != second.text and best.score >= second.score
        assert all(a.start <= b.start for a, b in pairwise(best.words))
        for word in best.words:
            assert 0 <= word.start < word.end <= len(clip) / FPS and 0 < word.confidence <= 1


@pytest.mark.parametrize(
    ("known", "nbest", "listed"), [(0, 1, 0), (4, 1, 4), (30, 1, 10), (30, 12, 12)]
)
def test_a_word_model_lists_its_best_words_whatever_else_it_has(known, nbest, listed):
    saved = saved_model("ctc", "frames", "classifier", words=[f"w{n}" for n in range(known)])
    saved.model.heads["frames"].trained.fill_(True)
    model = recognizer(saved, True, beam=nbest, nbest=nbest, spelling=True)
    expected = saved.model.heads["classifier"](model.encode(model.embed(CLIPS, ["video"]), "v"))
    for clip, found, row in zip(CLIPS, model.recognize_nbest(CLIPS, "v"), expected, strict=True):
        assert [x.score for x in found] == row.sort(descending=True).values[:listed].tolist()
        for [word], score in found:
            assert row[saved.tokenizer.spell(word.word)] == score
            assert (word.start, word.end) == (0, len(clip) / FPS)
            assert word.confidence == pytest.approx(math.exp(score), abs=1e-4)


def test_a_hypothesis_too_long_for_a_ctc_path_still_gets_a_frame_for_each_word():
    saved = saved_model("ctc", "decoder")
    saved.model.heads["decoder"].output.bias.data[1] = 30
    [words] = recognizer(saved, grammar=False, ctc_weight=0).recognize(CLIPS[:1], "v")
    frames = range(len(CLIPS[0]))
    assert [(w.start, w.end, w.confidence) for w in words] == [
        (frame / FPS, (frame + 1) / FPS, 1) for frame in frames
    ]


@pytest.mark.parametrize("beam", [1, 3])
def test_only_free_speech_may_be_silent(beam):
    saved = saved_model("ctc")
    saved.model.heads["ctc"].output.bias.data[0] = 30
    assert recognizer(saved, True, beam=beam).recognize(CLIPS, "v") == [[], []]
    assert [len(x) for x in recognizer(saved, beam=beam).recognize(CLIPS, "v")] == [2, 2]


@pytest.mark.parametrize("head", HEADS)
def test_max_tokens_holds_for_every_search(head):
    saved = saved_model(head)
    saved.model.heads[head].output.bias.data[0] = -30
    found = recognizer(saved, grammar=False, max_tokens=1).recognize(CLIPS, "v")
    assert [len(words) for words in found] == [1, 1]


def test_spelling_takes_the_saved_training_words(tmp_path):
    saved = saved_model("ctc")
    saved.model.heads["ctc"].output.bias.data[saved.tokenizer.spell("go")] = 30
    with pytest.raises(UserError, match=r"has no words\.txt"):
        recognizer(saved, grammar=False, spelling=True)
    replace(saved, words=Counter(so=1, no=3)).save(tmp_path)
    model = recognizer(SavedModel.load(tmp_path), grammar=False, spelling=True)
    assert model.recognize(CLIPS, "v")[0][0].word == "no"


def test_loading_draws_no_random_numbers_and_survives_saving_over_it(tmp_path):
    saved = saved_model("ctc", "decoder", "transducer")
    saved.save(tmp_path)
    before = torch.get_rng_state()
    loaded = SavedModel.load(tmp_path)
    assert torch.get_rng_state().equal(before)
    assert loaded.config.readers == ("ctc", "decoder", "transducer")
    saved_model("ctc").save(tmp_path)
    torch.testing.assert_close(loaded.model.state_dict(), saved.model.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("heads", "settings", "name"),
    [
        ("ctc", {"lm_weight": 0}, "grammar"),
        ("ctc", {"lm_weight": 0, "grammar": False}, "greedy"),
        ("ctc", {}, "prefix+grammar+lm"),
        ("ctc decoder", {"grammar": False}, "joint+lm"),
        ("ctc decoder", {"ctc_weight": 0, "lm_weight": 0}, "attention+grammar"),
        ("ctc decoder", {"ctc_weight": 1, "lm_weight": 0}, "grammar"),
        ("decoder", {"ctc_weight": 1}, "attention+grammar+lm"),
        ("ctc transducer", {}, "transducer+grammar"),
        ("ctc classifier", {"ctc_weight": 1}, "classifier"),
    ],
)
def test_a_search_is_named_by_what_it_uses(heads, settings, name):
    assert Method.of(SearchConfig(**settings), heads.split(), True, True).name == name


@pytest.mark.parametrize(("clips", "in_frontend"), [(1, 1), (100, 2)])
def test_small_work_takes_one_thread_and_the_hosts_count_is_restored(clips, in_frontend):
    model, seen, own = recognizer(saved_model("ctc")), [], torch.get_num_threads()
    for part in (model.model.frontends["video"], model.model.heads["ctc"]):
        part.register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    torch.set_num_threads(2)
    try:
        model.recognize(CLIPS[:1] * clips, "v")
        assert (seen[0], seen[-1], torch.get_num_threads()) == (in_frontend, 1, 2)
    finally:
        torch.set_num_threads(own)


def test_another_search_shares_the_network_and_leaves_the_first_as_it_was():
    saved = saved_model("ctc", "decoder")
    first, search = recognizer(saved), SearchConfig(precision="fp32", grammar=False, beam=3)
    before, second = first.recognize_nbest(CLIPS, "v"), first.with_search(search)
    expected = recognizer(saved, grammar=False, beam=3).recognize_nbest(CLIPS, "v")
    assert second.model is first.model and second.recognize_nbest(CLIPS, "v") == expected
    assert first.recognize_nbest(CLIPS, "v") == before != expected


def test_a_list_longer_than_the_beam_is_refused():
    with pytest.raises(UserError, match="raise beam"):
        validate(SearchConfig, {"nbest": 2}, "test")
