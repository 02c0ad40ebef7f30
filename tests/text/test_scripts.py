import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.text.normalise import normalise
from avsr.text.scripts import is_unspaced, language_code
from avsr.text.tokenizer import TokenConfig, Tokenizer

LANGUAGES = ["", "en", "ar", "el", "fa", "tr"]


@pytest.mark.parametrize(
    ("language", "written", "expected"),
    [
        ("", "Καλημέρα, ΚΟΣΜΟΣ!", "καλημέρα κοσμος"),
        ("el", "Καΐκι; ΚΌΣΜΟΣ ᾠδή café", "καικι κοσμοσ ωδη café"),
        ("", "أَهْلاً،", "أَهْلاً"),
        ("ar", "أَهْلاً، إلى المـدرسة؟ سؤال", "اهلا الي المدرسه سؤال"),
        ("ar", "\ufefb", "لا"),
        ("tr", "ISPARTA İzmir", "ısparta izmir"),
        ("", "İzmir Straße", "izmir straße"),
        ("", "你好，\n世界。ＯＫ", "你好世界 ok"),
        ("", "co\u00adop\u200f \ufb01ne 👩\u200d💻", "coop fine"),
    ],
)
def test_spelling(language, written, expected):
    assert normalise(written, language) == expected


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    "word", ["किताब", "क्\u200dष", "น้ำ", "ไม่", "việt", "ılık", "が", "й", "한국"]
)
def test_marks_that_change_a_word_stay(language, word):
    assert normalise(unicodedata.normalize("NFD", word), language) == word


def test_the_persian_half_space_stays():
    assert normalise("می\u200cروم", "fa") == "می\u200cروم"


@given(st.text("aÉİIΣάςأَةـ你 が,'\u200c", max_size=12), st.sampled_from(LANGUAGES))
def test_either_normal_form_gives_one_result(text, language):
    assert normalise(unicodedata.normalize("NFD", text), language) == normalise(text, language)


def test_scripts_without_spaces_are_known():
    assert all(is_unspaced([each]) for each in ("你好 ok", "こんにちは", "สวัสดี"))
    assert not any(
        is_unspaced([each]) for each in ("hello", "안녕하세요", "नमस्ते", "to 北京 by train")
    )


def test_a_language_is_a_code():
    assert [language_code(each) for each in (None, "EL-gr", "ara")] == ["", "el", "ar"]
    with pytest.raises(UserError, match="not a language code"):
        language_code("Greek")


def test_a_phrase_is_one_token():
    tokenizer = Tokenizer.fit(TokenConfig(phrases=True), ["good night", "good"])
    assert len(tokens := tokenizer.encode("good  night")) == 1
    assert tokenizer.decode(tokens) == "good night"
