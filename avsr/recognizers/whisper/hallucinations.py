"""Filters out Whisper's hallucinations: the words that it invents for music and noise."""

from collections.abc import Callable, Iterator, Sequence
from statistics import geometric_mean

import numpy as np

from avsr.search.word_times import Word, ends_sentence

# The score that a sentence needs falls linearly from 0.35 to 0.06 as the speech probability from
# the voice activity detector (VAD) rises from 0.2 to 0.8.
_VOICES, _NEEDED_SCORES = (0.2, 0.8), (0.35, 0.06)
_CERTAIN = 0.7  # where the VAD is sure, this confidence overrules Whisper's no-speech probability
# Invented text has few distinct words. A window with _MANY_WORDS of them and _TALK_SCORE counts as
# speech whatever the VAD says, except for its sentences of up to _STOCK_PHRASE words.
_MANY_WORDS, _TALK_SCORE, _STOCK_PHRASE = 15, 0.15, 4
_REPEATS = 4  # from this many repetitions of a phrase, Whisper may have miscounted them
_MOST_WORDS_A_SECOND = 7


def spoken_sentences(
    words: list[Word], no_speech: float, voice_during: Callable[[Sequence[Word]], float]
) -> Iterator[list[Word]]:
    """The sentences that were probably said, among the words of one window of up to 30 s.

    `no_speech` is Whisper's no-speech probability, and `voice_during` gives the VAD's speech
    probability for a sentence. The lower that is, the surer Whisper must be. Whole sentences are
    judged, since only the start of an invented one is unlikely: "you" surely follows "Thank".
    """
    window_confidence = _confidence(words) if words else 0.0
    # Single letters are not counted, since each character of Chinese is a word here.
    distinct = {plain for plain in map(_plain, words) if len(plain) > 1}
    is_talk = len(distinct) >= _MANY_WORDS and window_confidence * (1 - no_speech) >= _TALK_SCORE
    for sentence in _sentences(words):
        voice, confidence = voice_during(sentence), _confidence(sentence)
        if is_talk and len(sentence) > _STOCK_PHRASE:
            voice = max(voice, _VOICES[-1])
        elif voice < _VOICES[-1]:  # one invented sentence makes the next likely
            confidence = min(confidence, window_confidence)
        brevity = len(sentence) / (len(sentence) + 1)  # most invented sentences are short
        score = confidence * (1 - no_speech) * brevity
        certain = voice >= _VOICES[-1] and confidence >= _CERTAIN
        if certain or score >= np.interp(voice, _VOICES, _NEEDED_SCORES):
            yield sentence


def repeats_itself(words: list[Word]) -> bool:
    """Whether a word or a phrase comes several times in a row."""
    plain = list(map(_plain, words))
    return any(
        plain[at : at + size] * _REPEATS == plain[at : at + size * _REPEATS]
        for size in range(1, len(plain) // _REPEATS + 1)
        for at in range(len(plain) - size * _REPEATS + 1)
    )


def is_too_fast(words: list[Word], seconds: float) -> bool:
    """Whether nobody could say so many words in this time. Single letters are not counted."""
    return sum(len(_plain(each)) > 1 for each in words) > _MOST_WORDS_A_SECOND * max(seconds, 1)


def _sentences(words: list[Word]) -> Iterator[list[Word]]:
    start = 0
    for end, word in enumerate(words, 1):
        if end == len(words) or ends_sentence(word.word):
            yield words[start:end]
            start = end


def _confidence(words: list[Word]) -> float:
    """The geometric mean over the first use of each word; Whisper is sure of any repetition."""
    first_uses = {_plain(each): each.confidence for each in reversed(words)}
    return geometric_mean(max(each, 1e-4) for each in first_uses.values())


def _plain(word: Word) -> str:
    return "".join(filter(str.isalnum, word.word.lower()))
