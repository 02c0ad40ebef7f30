"""Joining timed words into text."""

import pytest

from avsr.search.word_times import Word, spaced


@pytest.mark.parametrize(
    "text", ["It's 5, isn't it?", "你|好。|我|用 Python 写", "ที่|ดี", "안녕 하세요", ""]
)
def test_words_are_spaced_as_their_script_is(text):
    words = [Word(each, 0, 0, 1) for each in text.replace("|", " ").split()]
    assert spaced(words) == text.replace("|", "")
