import pytest

from avsr.recognizers.whisper.hallucinations import is_too_fast, repeats_itself, spoken_sentences
from avsr.search.word_times import Word

TALK = "We are not there yet, my friends. So what can anybody here do about it now? Thank you."


def words_of(text, first=0.9, rest=0.9):
    return [Word(x, at, at + 1, rest if at else first) for at, x in enumerate(text.split())]


def kept(words, no_speech, voice):
    sentences = spoken_sentences(words, no_speech, lambda _: voice)
    return " ".join(word.word for sentence in sentences for word in sentence)


@pytest.mark.parametrize("text", ["Thank you.", "Thank you for watching!", "Thank you. " * 3])
def test_a_stock_phrase_for_music_is_dropped_though_its_end_is_sure(text):
    assert kept(words_of(text, first=0.05, rest=0.95), no_speech=0.4, voice=0.1) == ""


def test_sure_words_need_no_voice():
    assert kept(words_of("Maybe it wasn't."), no_speech=0.1, voice=0) == "Maybe it wasn't."


def test_sure_words_of_a_voice_overrule_the_probability_of_no_speech():
    assert kept(words_of("Yes."), no_speech=0.95, voice=0.9) == "Yes."
    assert kept(words_of("Yes.", first=0.3), no_speech=0.95, voice=0.9) == ""


def test_many_distinct_words_are_speech_but_do_not_vouch_for_a_stock_phrase():
    words = words_of(TALK, first=0.35, rest=0.35)
    assert kept(words, no_speech=0.2, voice=0.1) == TALK.removesuffix(" Thank you.")
    assert kept(words[:7], no_speech=0.2, voice=0.1) == ""


@pytest.mark.parametrize(
    ("text", "repeats"),
    [("", False), ("No, no, no.", False), ("Oh no, no, no, no!", True), ("Go on. " * 4, True)],
)
def test_repetition_is_found_whatever_the_punctuation(text, repeats):
    assert repeats_itself(words_of(text)) == repeats


def test_more_words_than_anybody_can_say_are_noticed():
    assert is_too_fast(words_of(TALK), seconds=2) and not is_too_fast(words_of(TALK), seconds=4)
