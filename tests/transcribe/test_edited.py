"""avsr subtitles, on results that were corrected by hand."""

import json

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.transcribe.edited import parse_result
from avsr.transcribe.formats import render
from avsr.transcribe.paths import FORMATS
from avsr.transcribe.transcript import UNINTELLIGIBLE, Transcript, Unread
from tests.transcribe.stretches import segment

SPEECH = [
    segment("Hello to you all.", 1.0, 0.25),
    Unread("2", 3.0, 4.0, UNINTELLIGIBLE),
    segment("Thanks.", 5.0, 0.5, speaker="2"),
]
RESULT = Transcript(SPEECH, 9.0, name="talk", language="en", has_several_people=True)


@pytest.fixture
def subtitles(avsr, tmp_path):
    def run(text, *options, encoding="utf-8"):
        (tmp_path / "talk.json").write_text(text, encoding)
        return avsr("subtitles", tmp_path / "talk.json", *options)

    return run


@pytest.mark.parametrize("kind", FORMATS)
def test_an_unedited_result_gives_what_transcription_would_have(subtitles, kind):
    assert subtitles(render(RESULT, "json"), "--format", kind).out == render(RESULT, kind)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_edited_text_and_names_replace_the_words(subtitles, encoding):
    text = render(RESULT, "json").replace("to you all.", "to Zoë.").replace('"1"', '"Ann"')
    first, *_ = pysubs2.SSAFile.from_string(subtitles(text, encoding=encoding).out)
    assert (first.start, first.plaintext) == (1000, "Ann: Hello to Zoë.")


def test_a_segment_that_is_typed_in_replaces_unread_speech_and_keeps_its_times(subtitles):
    data = RESULT.as_dict()
    data["segments"].append({"speaker": 2, "start": 3.1, "end": 3.7, "text": "Hi."})
    events = pysubs2.SSAFile.from_string(subtitles(json.dumps(data)).out)
    assert [(x.start, x.end, x.plaintext) for x in events][1] == (3100, 3700, "Speaker 2: Hi.")
    assert len(events) == 3


@given(st.lists(st.sampled_from(["Hello", "to", "you", "all.", "x", "anybody"]), min_size=1))
def test_any_edit_gives_words_that_spell_it_in_order_within_the_segment(words):
    data = RESULT.as_dict()
    data["segments"][0]["text"] = " ".join(words)
    edited = parse_result(data, "talk.json")[0]
    times = [time for word in edited.words for time in (word.start, word.end)]
    assert [word.word for word in edited.words] == words
    assert times == sorted(times) and times[0] >= 1 and times[-1] <= 2


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("Hello to", 'Say "hello" to', "talk.json:7:"),
        ('"start": 5.0,', '"start": "0:05",', "segment 2: 'start' is '0:05'"),
        ('"start": 5.0,', '"start": 8,', "segment 2: ends at 5.5 s"),
        ('"segments"', '"cues"', "'segments' is missing"),
    ],
)
def test_a_mistake_is_named(subtitles, old, new, cause):
    result = subtitles(render(RESULT, "json").replace(old, new, 1))
    assert result.status == 2 and cause in result.err


def test_the_result_itself_is_never_replaced(subtitles, tmp_path):
    text = render(RESULT, "json")
    assert subtitles(text, "--out", tmp_path / "talk.json", "--overwrite").status == 2
    assert subtitles(text, "--out", tmp_path / "talk.vtt").status == 0
    assert (tmp_path / "talk.vtt").read_text().startswith("WEBVTT")
