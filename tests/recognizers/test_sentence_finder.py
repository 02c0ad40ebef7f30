import numpy as np
import pytest

from avsr.recognizers.chunk import Chunk
from avsr.recognizers.neural.sentence_finder import SentenceFinder
from avsr.search.word_times import Word

SIZE, PACE = 6, 7


def spoken(chunk):
    """Each frame holds the number of its word, or -1."""
    numbers, confidence = chunk.arrays["numbers"], chunk.arrays["clarity"][0]
    return [
        Word(str(number), (chunk.start + at[0]) / 25, (chunk.start + at[-1] + 1) / 25, confidence)
        for number in np.unique(numbers[numbers >= 0])
        if len(at := np.flatnonzero(numbers == number)) > PACE // 2
    ]


def held(chunk):
    """Like a model of single sentences: it completes a part of one, and garbles several."""
    words = spoken(chunk)
    if len(words) > SIZE + 2:
        return [Word("garbled", x.start, x.end, 0.5) for x in words[:SIZE]]
    if not words:
        return []
    whole = words[:SIZE] if int(words[0].word) % SIZE == 0 else words[:1]
    return whole + [Word("invented", words[-1].end, words[-1].end, 0)] * (SIZE - len(whole))


def read(*sentences, pause=0, clarity=0.99):
    """From the number of words that each sentence has."""
    numbers = np.concatenate(
        [
            np.r_[(SIZE * at + np.arange(count)).repeat(PACE), [-1] * pause].astype(int)
            for at, count in enumerate(sentences)
        ]
    )
    arrays = {"numbers": numbers, "clarity": np.full(len(numbers), clarity)}
    speech = np.ones(len(numbers), bool)
    chunk = Chunk(50, arrays, speech, speech, range(50, 50 + len(numbers)))
    finder = SentenceFinder(SIZE, lambda x: list(map(held, x)), lambda x: list(map(spoken, x)), "v")
    [segments] = finder.transcribe([chunk])
    return [(each.text, each.uncertain) for each in segments]


@pytest.mark.parametrize("pause", [0, 10, 45, 100])
def test_sentences_whose_pauses_were_not_detected_are_read_one_by_one(pause):
    expected = [(" ".join(map(str, range(at, at + SIZE))), False) for at in (0, 6, 12)]
    assert read(6, 6, 6, pause=pause) == expected


def test_a_sentence_that_is_cut_short_gains_no_words():
    assert read(4) == [("0 1 2 3", True)]
    assert read(6, 3) == [("0 1 2 3 4 5", False), ("6 7 8", True)]


def test_other_speech_is_uncertain_and_a_stray_word_is_dropped():
    assert read(6, clarity=0.6) == [("0 1 2 3 4 5", True)]
    assert read(1) == []
