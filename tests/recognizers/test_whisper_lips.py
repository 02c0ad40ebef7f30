"""Whisper with a lip model: how given sentences are scored, and which words win."""

from collections import Counter

import numpy as np
import pytest
import torch

import avsr as package
from avsr.recognizers.base import Segment
from avsr.recognizers.chunk import Chunk
from avsr.recognizers.whisper import WhisperRecognizer
from avsr.recognizers.whisper_lips import WhisperWithLips
from avsr.search.word_times import Word
from tests import published, toy
from tools.benchmarks.studies.whisper_lips import NoisySource

EXAMPLE = toy.example("up by", 99)


class ScriptedWhisper:
    """Writes `text`, and gives each sentence that is not in `scores` a log-probability of -40."""

    def __init__(self, text, confidence, scores):
        self.words = [Word(x, 0.2 + at / 4, 0.4 + at / 4, confidence) for at, x in enumerate(text)]
        self.scores = scores

    def transcribe(self, chunks, view, languages):
        return [[Segment.of(self.words, "a", False)] if self.words else []]

    def with_grammar(self, grammar):
        return None

    def scorer(self, example, language):
        is_heard = example.arrays["audio"].any()
        return lambda texts: np.array([self.scores.get(x, -40) * is_heard for x in texts])


@pytest.fixture(scope="module")
def lips(toy_run):
    return package.load(toy_run.model("toy", "partial")).prepare()


def read(whisper, lips, view="av", **arrays):
    speech = np.ones(len(EXAMPLE), bool)
    chunk = Chunk(0, EXAMPLE.arrays | arrays, speech, speech, range(len(EXAMPLE)))
    [segments] = WhisperWithLips(whisper, lips).transcribe([chunk], view, Counter())
    return [(each.text, each.streams) for each in segments]


@pytest.mark.parametrize(
    ("text", "confidence", "scores", "expected"),
    [
        (["Thank", "you."], 0.3, {"Thank you": -30}, ("up by", "v")),
        ([], 0, {}, ("up by", "v")),
        (["Thank", "you."], 0.8, {"Thank you": -1}, ("Thank you.", "a")),
        (["Thank", "you."], 0.95, {}, ("Thank you.", "a")),
        (["Cup", "in"], 0.5, {"Cup in": -10, "Up in": -1}, ("up in", "av")),
    ],
    ids=["unsure", "deaf", "fairly sure", "sure", "a word from each"],
)
def test_the_surer_model_decides(lips, text, confidence, scores, expected):
    assert read(ScriptedWhisper(text, confidence, scores), lips) == [expected]


def test_without_sound_the_lips_carry_on_alone(lips):
    assert read(ScriptedWhisper(["Thanks."], 1, {}), lips, "v") == [("up by", "v")]
    muted = np.zeros_like(EXAMPLE.arrays["audio"])
    assert read(ScriptedWhisper([], 0, {}), lips, audio=muted) == [("up by", "v")]


def test_the_lips_score_given_sentences_as_ctc_does(lips):
    sentences = [("up", "by"), ("go",), ("go", "in", "up", "at"), ("up", "unknown")]
    *found, unknown = lips.hypotheses(EXAMPLE, "v")[1](sentences)
    output = lips.encode(lips.embed([EXAMPLE], ["video"]), "v")
    with lips.inference():
        [log_probs] = lips.searcher.ctc_log_probs(output)
    for sentence, score in zip(sentences, found, strict=False):
        tokens = torch.tensor(lips.tokenizer.encode(" ".join(sentence)))
        loss = torch.nn.functional.ctc_loss(
            log_probs, tokens, [len(EXAMPLE)], [len(tokens)], 0, "sum"
        )
        assert score == pytest.approx(-loss.item(), abs=0.01)
    assert unknown == -np.inf


def test_whisper_scores_a_sentence_alike_alone_and_among_others(tmp_path):
    scorer = WhisperRecognizer(published.whisper(tmp_path), precision="fp32").scorer(EXAMPLE, "en")
    texts = ["Go", "Up by the hill", "In"]
    together = scorer(texts)
    np.testing.assert_allclose(together, [scorer([each])[0] for each in texts], atol=1e-3)
    assert together[1] < together[0] < 0


@pytest.mark.parametrize(
    "options", [{"lips": "openai/whisper-tiny"}, {"model": "grid", "lips": "grid"}]
)
def test_the_wrong_kind_of_model_is_refused(options):
    with pytest.raises(package.UserError, match="--lips"):
        package.load(**options)


@pytest.mark.slow
def test_lips_mend_grid_in_babble_and_leave_a_clean_talk_alone(real_data):
    alone, helped = (package.load("openai/whisper-tiny", lips=x) for x in (None, "grid"))
    talks = sorted((real_data / "wild/clips").glob("*.mp4"))
    noisy = NoisySource(real_data / "awkward/source.mpg", talks, 0, 0)
    assert [each.text.lower() for each in helped.transcribe(noisy)] == ["place red by j six please"]
    for talk in talks[:4]:
        assert [x.text for x in helped.transcribe(talk)] == [x.text for x in alone.transcribe(talk)]
