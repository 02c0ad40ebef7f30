from avsr.text.phonemes import VISEMES, visemes_of
from tests.score.experiment import SLOTS


def test_twelve_classes_that_share_no_phoneme():
    phonemes = " ".join(VISEMES.values()).split()
    assert len(VISEMES) == 12
    assert len(phonemes) == len(set(phonemes)) == 42


def test_every_grid_word_is_known():
    assert all(visemes_of(word) for words in SLOTS.values() for word in words)


def test_words_that_look_alike():
    assert visemes_of("b") == visemes_of("P") == ["E", "V4"]
    assert visemes_of("b") != visemes_of("v")
    assert visemes_of("zebra") is None
