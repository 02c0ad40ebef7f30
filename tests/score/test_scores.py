import random
import unicodedata

import jiwer
import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from avsr.score import counts
from avsr.score.counts import count, label_of
from avsr.score.scores import format_interval, score
from tests.score.experiment import garble, sentence

PIECES = [*"ab3.,-' ", " ", " ", "A", "é", "e\u0301", "語", "٣", "&amp;", "<skipped>", "\t", "\xa0"]
texts = st.one_of(
    st.lists(st.sampled_from(["a", "b", "c"]), max_size=12).map(" ".join),
    st.lists(st.sampled_from(PIECES), max_size=25).map("".join),
    st.text(max_size=12),
)
pairs = st.one_of(
    st.tuples(texts, texts),
    st.tuples(texts, texts, texts).map(lambda t: (t[0] + t[1], t[2] + t[0])),
)


def scores_of(references, hypotheses):
    return score(count(references, hypotheses))


def noisy_corpus(size, rate, seed=0):
    rng = random.Random(seed)
    references = [sentence(rng) for _ in range(size)]
    return references, [garble(text, rate, rng) for text in references]


def assert_equals_peers(references, hypotheses):
    ours = scores_of(references, hypotheses)
    references, hypotheses = (
        [" ".join(unicodedata.normalize("NFC", text).split()) for text in side]
        for side in (references, hypotheses)
    )
    words = jiwer.process_words(references, hypotheses)
    bleu = sacrebleu.corpus_bleu(hypotheses, [references], force=True)
    assert ours.wer == pytest.approx(100 * words.wer)
    assert ours.cer == pytest.approx(100 * jiwer.cer(references, hypotheses))
    assert ours.bleu == pytest.approx(bleu.score)
    assert ours.unigram_precision == pytest.approx(bleu.precisions[0])
    assert ours.substitutions == words.substitutions
    assert (ours.deletions, ours.insertions) == (words.deletions, words.insertions)
    for name in ("wer", "cer", "bleu", "unigram_precision"):
        low, high = getattr(ours, f"{name}_interval")
        assert 0 <= low <= getattr(ours, name) <= high


@settings(max_examples=300)
@given(st.lists(pairs, min_size=1, max_size=6))
def test_scores_equal_jiwers_and_sacrebleus(corpus):
    assert_equals_peers(*zip(*corpus, strict=True))


@settings(max_examples=50)
@given(st.lists(pairs, min_size=1, max_size=6), st.booleans())
def test_sacrebleu_gives_the_same_bleu_under_the_same_signature(corpus, unspaced):
    references, hypotheses = ([*map(label_of, side)] for side in zip(*corpus, strict=True))
    ours = score(count(references, hypotheses, unspaced), unspaced)
    metric = sacrebleu.BLEU(tokenize="char" if unspaced else None, force=True)
    assert ours.bleu == pytest.approx(metric.corpus_score(hypotheses, [references]).score)
    assert str(metric.get_signature()).startswith(f"{ours.bleu_signature}|version:")


def test_batches_do_not_change_the_scores(monkeypatch):
    monkeypatch.setattr(counts, "_BATCH_CHARACTERS", 300)
    assert_equals_peers(*noisy_corpus(200, 0.3))


def test_a_long_utterance():
    assert_equals_peers(*([" ".join(side)] for side in noisy_corpus(500, 0.3)))


def test_no_errors_does_not_claim_certainty():
    references, _ = noisy_corpus(255, 0)
    perfect = scores_of(references, references)
    assert (perfect.wer, perfect.bleu) == (0, 100)
    assert perfect.wer_interval == pytest.approx((0, 0.25), abs=0.005)
    assert perfect.cer_interval[1] > 0
    assert perfect.bleu_interval[0] < 100
    one_error = scores_of(references, ["x" + references[0], *references[1:]])
    assert one_error.wer_interval[1] > perfect.wer_interval[1]


def test_intervals_are_rounded_outwards():
    assert format_interval((0, 0.004), 1) == "(0.0-0.1)"
    assert format_interval((1.1, 2.3), 2) == "(1.10-2.30)"


@pytest.mark.parametrize("size", [400, 6000])
def test_interval_equals_a_plain_bootstrap_over_utterances(size):
    """Errors come a sentence at a time, so resampling words would be far too narrow."""
    references, _ = noisy_corpus(size, 0)
    wrong = np.arange(size) < size // 5
    hypotheses = ["" if lost else text for text, lost in zip(references, wrong, strict=True)]
    rng = np.random.default_rng(5)
    rates = [100 * rng.choice(wrong, size).mean() for _ in range(2000)]
    expected = np.percentile(rates, [2.5, 97.5])
    interval = scores_of(references, hypotheses).wer_interval
    assert interval == pytest.approx(expected, abs=0.08 * np.ptp(expected))


def test_intervals_cover_the_true_rates():
    population = count(*noisy_corpus(5000, 0.05))
    truth, rng = score(population), np.random.default_rng(0)
    samples = [score(rng.choice(population, 255)) for _ in range(300)]
    for name in ("wer", "cer", "bleu"):
        intervals = (getattr(sample, f"{name}_interval") for sample in samples)
        covered = np.mean([low <= getattr(truth, name) <= high for low, high in intervals])
        assert 0.92 <= covered <= 0.99
