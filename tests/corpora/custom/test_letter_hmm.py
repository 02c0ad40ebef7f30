from itertools import product

import numpy as np

from avsr.corpora.custom import letter_hmm
from avsr.corpora.custom.letter_hmm import LetterHmm, Speech
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.demo.voice import speak


def test_words_are_timed_and_a_clip_too_short_for_its_text_is_not():
    takes = plan_clips()[20:45]
    clips = [Speech.of(speak(x), " ".join(each.word for each in x.words)) for x in takes]
    model = LetterHmm(clips)
    *found, short = model.align([*clips, clips[0]._replace(words=["новое"] * 99)])
    pairs = [
        pair
        for x, own in zip(takes, found, strict=True)
        for pair in zip(x.words, own, strict=False)
    ]
    assert len(pairs) > 0.9 * 6 * len(takes)
    assert np.median([np.abs(np.subtract(a[1:], b[1:])) for a, b in pairs]) < 0.05
    assert short == ()


def test_posteriors_equal_a_sum_over_every_path():
    states = np.array([0, 1, 2, 0, 3, 4, 0])
    scores = np.random.default_rng(0).normal(size=(6, len(states)))
    pause = letter_hmm._PAUSE**0.5
    moves = {(2, 3): pause, (3, 4): pause, (2, 4): 1}
    expected = np.zeros_like(scores)
    for first, *steps in product((0, 1), *[(0, 1, 2)] * 5):
        path = np.cumsum([first, *steps])
        if path[-1] in (5, 6):
            sequences = [
                moves.get((a, a + step), step < 2) for a, step in zip(path, steps, strict=False)
            ]
            expected[range(6), path] += np.prod(sequences) * np.exp(scores[range(6), path].sum())
    graphs = [letter_hmm._Graph(None, each) for each in (states, states[:4])]
    found, _ = letter_hmm._posteriors(graphs, [scores, np.zeros((9, 4))], 1)
    np.testing.assert_allclose(found, expected / expected.sum(1, keepdims=True), atol=1e-12)
