import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.search.word_times import Word
from avsr.text.normalise import normalise, normalise_words


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (" Bin blue at F2, now.", "bin blue at f two now"),
        ("'Don\u2019t,' said the dogs' well-known owner", "don't said the dogs well known owner"),
        ("0 007 42 1,200", "zero zero zero seven forty two one thousand two hundred"),
        ("1,2,3 4-5", "one two three four five"),
        ("-3.14", "minus three point one four"),
        ("the 21st, 1999", "the twenty first nineteen ninety nine"),
        ("1980s, 6s", "nineteen eighties sixes"),
        ("10:05 or 09:00", "ten oh five or nine"),
        ("$1.25 Million", "one point two five million dollars"),
        ("£1bn, €50K or $5 more", "one billion pounds fifty thousand euros or five dollars more"),
        ("$1250m", "one thousand two hundred fifty million dollars"),
        ("$2 million dollars in Q3$2m", "two million dollars in q three two million dollars"),
        ("-$5m, $5, million", "minus five million dollars five dollars million"),
        ("a $2-billion deal", "a two billion dollars deal"),
        ("$1 & £5.50 is 3%", "one dollar and five pounds fifty is three percent"),
        ("4 seats", "four seats"),
        ("1" * 5000, " ".join(["one"] * 5000)),
        ("हिन्दी। مَرْحَبًا، CAFE\u0301", "हिन्दी مَرْحَبًا café"),
        ("می\u200cروم", "می\u200cروم"),
        ("... ♪", ""),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_english_is_brought_to_a_corpus(written, spoken):
    assert normalise(written) == spoken


def test_other_languages_keep_their_digits():
    assert normalise("J'ai 20 ans !", "fr") == "j'ai 20 ans"


@given(st.text() | st.text("aZ019$%'.,:- sth\u0301"))
def test_any_text_is_left_with_plain_words_and_its_marks(text):
    def marks(text):
        found = (x for x in unicodedata.normalize("NFD", text) if unicodedata.category(x)[0] == "M")
        return sum(not unicodedata.name(x).startswith("VARIATION SELECTOR") for x in found)

    result = normalise(text)
    assert normalise(result) == result
    assert not set(result) & set("0123456789.,$")
    assert all(word == word.strip("'") for word in result.split())
    assert marks(result) >= marks("".join(x for x in text if unicodedata.category(x)[0] in "LM"))


def test_a_split_word_shares_its_time_and_keeps_its_confidence():
    words = [Word("F2,", 1, 2, 0.5), Word("-", 2, 2.5, 1), Word("Now.", 2.5, 3, 0.9)]
    expected = [Word("f", 1, 1.5, 0.5), Word("two", 1.5, 2, 0.5), Word("now", 2.5, 3, 0.9)]
    assert normalise_words(words) == expected


def test_a_sum_of_two_words_ends_with_its_currency():
    found = normalise_words([Word("\uff04\uff12", 0, 1, 0.5), Word(" Million,", 1, 2, 1)])
    assert found == [Word("two", 0, 1, 0.5), Word("million", 1, 1.5, 1), Word("dollars", 1.5, 2, 1)]


@pytest.mark.parametrize("mark", "'\u2018\u2019\u00b4`")
def test_an_apostrophe_is_one_however_it_was_typed(mark):
    assert normalise(f"{mark}Don{mark}t{mark}", "") == "don't"
