import random

import pytest

from avsr.text.equivalents import normalise_for_scoring
from avsr.text.normalise import normalise


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        (" Bin blue at F2, now.", "BIN BLUE AT F TWO NOW"),
        ("Mr. and Mrs. Smith met Dr. Jones", "mister and missus smith met doctor jones"),
        ("Mr. Smith", "mr smith"),
        ("It\u2019s a well-known fact\u2014OK?", "it's a well known fact okay"),
        ("105 people", "a hundred and five people"),
        ("105 people", "one hundred five people"),
        ("between 100 and 200", "between a hundred and two hundred"),
        ("1,000,000", "a million"),
        ("in 1999", "in nineteen ninety nine"),
        ("in 1905", "in nineteen oh five"),
        ("in 1905", "in nineteen hundred and five"),
        ("in 2005", "in two thousand and five"),
        ("in 2016", "in two thousand and sixteen"),
        ("in 2016", "in twenty sixteen"),
        ("1500 or 1,500", "one thousand five hundred or fifteen hundred"),
        ("2,500", "twenty five hundred"),
        ("1234", "one thousand two hundred and thirty four"),
        ("the '90s, the 1980's", "the nineties the nineteen eighties"),
        ("the 21st and the 101st", "the twenty first and the one hundred and first"),
        ("25% or 0.5%", "twenty five per cent or point five percent"),
        ("3.05", "three point oh five"),
        ("$5.50, $0.99", "five dollars and fifty cents ninety nine cents"),
        ("a $2 billion deal", "a two billion dollar deal"),
        ("£1", "one pound"),
        ("at 9:30 a.m. in the U.S.", "at nine thirty am in the u s"),
        ("[Music] Hello (I think)", "hello <unk> i think {NS}"),
    ],
)
def test_ways_of_writing_the_same_words_become_equal(written, spoken):
    assert normalise_for_scoring(written) == normalise_for_scoring(spoken)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("15", "fifty"),
        ("we're", "were"),
        ("$5", "five pounds"),
        ("21st", "twenty one"),
        ("-5", "5"),
    ],
)
def test_other_words_stay_different(one, other):
    assert normalise_for_scoring(one) != normalise_for_scoring(other)


def test_plain_words_are_unchanged():
    text = "and he said a drum is the point of an okay band"
    assert normalise_for_scoring(text) == text


def test_each_number_has_one_form_of_its_own():
    numbers = {*range(130), *random.Random(0).sample(range(12_000), 400), *range(1995, 2030)}
    forms = {number: normalise_for_scoring(str(number)) for number in numbers}
    assert len(set(forms.values())) == len(numbers)
    for number, form in forms.items():
        assert normalise_for_scoring(normalise(f"{number:,}")) == form


@pytest.mark.parametrize(
    ("language", "written", "spoken"),
    [
        ("de", "Es sind 21 Äpfel.", "es sind einundzwanzig äpfel"),
        ("fr", "J\u2019ai 1\u202f000 ans !", "j'ai mille ans"),
        ("zh", "我有25个。", "我有二十五个"),
        ("tr", "ILIK", "\u0131l\u0131k"),
        ("xx", "Ab 21.", "ab 21"),
    ],
)
def test_other_languages(language, written, spoken):
    assert normalise_for_scoring(written, language) == spoken
