import json
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from avsr.recognizers.base import Segment
from avsr.search.word_times import Word
from avsr.transcribe.formats import render
from avsr.transcribe.style import Style
from avsr.transcribe.subtitles import cues
from avsr.transcribe.transcript import (
    NO_STREAM,
    OFF_SCREEN,
    OTHER_SPEAKER,
    UNINTELLIGIBLE,
    Transcript,
    Unread,
)
from tests.transcribe.stretches import segment


def transcript(*speech, faces=(), seconds=4000):
    in_order = sorted(speech, key=lambda each: each.start)
    return Transcript(in_order, seconds, has_several_people=len(faces) > 1)


def cues_of(*speech, faces=(), seconds=4000, **style):
    return cues(transcript(*speech, faces=faces, seconds=seconds), Style(**style))


@st.composite
def conversations(draw):
    texts = st.lists(st.text("xy.,\u4e2d\n", min_size=1, max_size=60), min_size=1, max_size=12)
    segments, time = [], 0.0
    for _ in range(draw(st.integers(1, 6))):
        pace, speaker = draw(st.sampled_from([0, 0.04, 0.3, 2, 9])), draw(st.sampled_from("12"))
        segments.append(segment(draw(texts), time, pace, speaker, draw(st.booleans())))
        time = max(segments[-1].end + draw(st.sampled_from([-0.2, 0, 0.2, 5])), time)
    return segments


@given(conversations())
def test_cues_fit_never_overlap_and_lose_no_letter(segments):
    seconds = max(2, np.ceil(segments[-1].end))
    found = cues_of(*segments, seconds=seconds)
    for start, end, lines in found:
        assert 0 <= start < end <= min(start + 7000, 1000 * seconds)
        assert len(lines) in (1, 2) and all(0 < cell_len(x) <= 42 and "\n" not in x for x in lines)
    for before, after in pairwise(found):
        assert min(before.start + 1000, after.start) <= before.end <= after.start
    letters = re.compile("[xy.,\u4e2d]")
    written = "".join(line for cue in found for line in cue.lines)
    assert letters.findall(written) == letters.findall("".join(x.text for x in segments))


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 12), st.integers(0, 20)), min_size=1))
def test_every_cue_starts_with_its_first_word_however_quick_the_exchange(turns):
    segments, frame = [], 0
    for number, (words, pace, pause) in enumerate(turns):
        texts = [f"at{frame + pace * word}" for word in range(words)]
        segments.append(segment(texts, frame / 25, pace / 25, "12"[number % 2]))
        frame += words * pace + pause
    found = cues_of(*segments, seconds=frame / 25)
    for cue in found:
        assert cue.start == 40 * int(re.search(r"at(\d+)", " ".join(cue.lines))[1])
    assert all(before.end <= after.start for before, after in pairwise(found))
    assert found[-1].end <= 40 * frame


@pytest.mark.parametrize("kind", ["srt", "vtt", "ass"])
def test_the_last_cue_ends_within_a_video_that_is_no_whole_number_of_frames(kind):
    whole = Transcript([segment("Goodbye.", 17.2)], 17.507)
    [event] = pysubs2.SSAFile.from_string(render(whole, kind))
    assert (event.start, event.end) == (17_200, 17_500)


def test_cues_end_with_sentences_and_start_with_their_first_word():
    first, second = (
        "We left the house early in the morning, well before dawn.",
        "It was cold, and nobody spoke.",
    )
    found = cues_of(segment(f"{first} {second}", 2))
    assert [" ".join(cue.lines) for cue in found] == [first, second]
    assert found[0].lines[0].endswith("morning,")
    assert [cue.start for cue in found] == [2000, 5300]


@pytest.mark.parametrize("size", [1, 1000], ids=["characters", "one word"])
@pytest.mark.parametrize(
    "text",
    [
        "今天我们要讨论的是语音识别系统在嘈杂环境中的表现，以及为什么唇读能够帮助我们"
        "更准确地理解说话人的意思。他说：「这个方法非常有效」，大家都同意。",
        "今日はコンピューターによる音声認識について、ちょっとだけお話ししたいと思います。"
        "雑音の多い場所では「唇の動き」がとっても大切なインフォメーションになります。",
    ],
    ids=["Chinese", "Japanese"],
)
def test_wide_characters_count_twice_and_punctuation_stays_with_its_words(text, size):
    words = [text[at : at + size] for at in range(0, len(text), size)]
    lines = [x for cue in cues_of(segment(words, pace=12 / len(words))) for x in cue.lines]
    assert "".join(lines) == text
    assert max(map(len, lines)) <= 21
    assert not any(line[0] in "，。、：」っょーュョ" or line[-1] == "「" for line in lines)
    assert sum(line[-1] in "，。、：" for line in lines) >= 3


def test_reading_time_goes_by_display_columns():
    [narrow], [wide] = cues_of(segment("x" * 17)), cues_of(segment("中" * 17))
    assert (narrow.end, wide.end) == (1000, 2000)


def test_speakers_are_named_where_they_change_and_only_among_several():
    turns = segment("a"), segment("b", 3), segment("c", 6, speaker=OFF_SCREEN, uncertain=True)
    lines = [cue.lines[0] for cue in cues_of(*turns, faces=[1, 2])]
    assert lines == ["Speaker 1: a", "b", "Off-screen: [?] c"]
    assert render(transcript(*turns[:2], faces=[1]), "txt") == "a\nb\n"


def test_a_quick_answer_shares_the_cue_of_its_question():
    [cue] = cues_of(segment("Ready?"), segment("Yes.", 0.5, speaker="2"), faces=[1, 2])
    assert cue.lines == ("Speaker 1: Ready?", "Speaker 2: Yes.")


def test_a_segment_without_word_times_is_shown_for_its_whole_length():
    assert cues_of(Segment("1", 2, 5, "no times", [], "v")) == [(2000, 5000, ("no times",))]


def test_speech_that_was_not_read_shows_in_every_format():
    unread = [
        Unread("1", 0, 2, UNINTELLIGIBLE),
        Unread(OFF_SCREEN, 6, 16, NO_STREAM),
        Unread("2", 20, 22, OTHER_SPEAKER),
    ]
    whole = transcript(segment("Hello.", 3), *unread, faces=[1])
    assert render(whole, "txt") == "[unintelligible]\nHello.\n[speech not read]\n"
    for kind in ("srt", "vtt", "ass"):
        events = pysubs2.SSAFile.from_string(render(whole, kind))
        assert [(x.start, x.end, x.plaintext) for x in events] == [
            (0, 2000, "[unintelligible]"),
            (3000, 4000, "Hello."),
            (6000, 11_000, "[speech not read]"),
            (11_000, 16_000, "[speech not read]"),
        ]
    result = json.loads(render(whole, "json"))
    assert [each["text"] for each in result["segments"]] == ["Hello."]
    assert result["segments"][0]["words"] == [vars(Word("Hello.", 3, 3.3, 1))]
    assert [Unread(**each) for each in result["unread"]] == unread


def test_text_stays_text_in_every_format():
    text = r"<b> --> & {\an8} \N"
    one = transcript(segment(text, 3599.5))
    escaped = r"&lt;b&gt; --&gt; &amp; {\an8} \N"
    assert (
        render(one, "vtt").replace("\u2060", "")
        == f"WEBVTT\n\n1\n00:59:59.500 --> 01:00:01.000\n{escaped}\n\n"
    )
    [event] = pysubs2.SSAFile.from_string(render(one, "srt"))
    assert (event.start, event.end) == (3599500, 3601000)
    assert not re.search(r"<b|-->|{\\|\\N", event.text)
    assert event.text.replace("\u2060", "") == text
    [event] = pysubs2.SSAFile.from_string(render(one, "ass"), "ass")
    assert event.plaintext.replace("\u2060", "") == text.replace("{", "｛").replace("}", "｝")
    assert json.loads(render(one, "json"))["segments"][0]["text"] == text


@given(conversations(), st.integers(10, 60), st.integers(1, 2), st.sampled_from([1, 3, 20]))
def test_cues_keep_to_the_limits_that_are_set(segments, columns, lines, longest):
    style = {"line_length": columns, "max_lines": lines, "max_duration": longest}
    for cue in cues_of(*segments, **style):
        assert 0 < cue.end - cue.start <= 1000 * longest and len(cue.lines) <= lines
        assert all(cell_len(each) <= columns for each in cue.lines)


def test_labels_and_marks_can_be_turned_on_and_off():
    one = transcript(replace(segment("a", uncertain=True), speaker_uncertain=True))
    assert render(one, "txt") == "[?] a\n"
    assert render(one, "txt", Style(labels=True)) == "Speaker 1 (?): [?] a\n"
    assert render(one, "txt", Style(labels=True, marks=False)) == "Speaker 1: a\n"
    assert render(transcript(segment("a"), faces=[1, 2]), "txt", Style(labels=False)) == "a\n"


def test_rttm_has_ten_fields_whatever_the_names():
    whole = transcript(segment("a b", 1, speaker="Ann Lee"), Unread("2", 3, 4, UNINTELLIGIBLE))
    whole.name = "my talk"
    assert render(whole, "rttm").splitlines() == [
        "SPEAKER my_talk 1 1.000 0.600 <NA> <NA> Ann_Lee <NA> <NA>",
        "SPEAKER my_talk 1 3.000 1.000 <NA> <NA> 2 <NA> <NA>",
    ]
