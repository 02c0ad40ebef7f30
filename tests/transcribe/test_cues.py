import json
import re
from itertools import pairwise

import numpy as np
import pysubs2
from hypothesis import given
from hypothesis import strategies as st

from avsr.face.scene import Scene
from avsr.search.word_times import Word
from avsr.transcribe.cues import Caption, Captioner, cues
from avsr.transcribe.segment import OFF_SCREEN, Segment, Stretch, spaced
from avsr.transcribe.writers import FORMATS


def segment(text, start=0.0, pace=0.3, speaker="1", uncertain=False):
    texts = text.split(" ") if isinstance(text, str) else text
    words = [Word(x, start + at * pace, start + (at + 1) * pace, 1) for at, x in enumerate(texts)]
    return Segment(speaker, start, words[-1].end, spaced(words), words, "a", uncertain)


def said(*segments, faces=()):
    scenes = [Scene(0, False, dict.fromkeys(faces))]
    return Captioner()(Stretch(0, scenes, np.zeros((1, 640)), None, list(segments)))


@st.composite
def conversations(draw):
    texts = st.lists(st.text("xy.,\u4e2d\n", min_size=1, max_size=60), min_size=1, max_size=20)
    segments, time = [], 0.0
    for _ in range(draw(st.integers(1, 6))):
        pace, speaker = draw(st.sampled_from([0.04, 0.3, 2, 9])), draw(st.sampled_from("12"))
        segments.append(segment(draw(texts), time, pace, speaker, draw(st.booleans())))
        time = segments[-1].end + draw(st.sampled_from([0, 0.2, 5]))
    return segments


@given(conversations())
def test_cues_are_readable_in_order_and_lose_no_letter(segments):
    found = list(cues(said(*segments)))
    for start, end, lines in found:
        assert 1000 <= end - start <= 7000
        assert len(lines) in (1, 2) and all(0 < len(x) <= 42 and "\n" not in x for x in lines)
    assert all(before.end <= after.start for before, after in pairwise(found))
    letters = re.compile("[xy.,\u4e2d]")
    written = "".join(line for cue in found for line in cue.lines)
    assert letters.findall(written) == letters.findall("".join(x.text for x in segments))


def test_cues_end_with_sentences_and_start_with_their_first_word():
    first, second = (
        "We left the house early in the morning, well before dawn.",
        "It was cold, and nobody spoke.",
    )
    found = list(cues(said(segment(f"{first} {second}", 2))))
    assert [" ".join(cue.lines) for cue in found] == [first, second]
    assert found[0].lines[0].endswith("morning,")
    assert [cue.start for cue in found] == [2000, 5300]


def test_speakers_are_named_where_they_change_and_only_among_several():
    turns = segment("a"), segment("b", 3), segment("c", 6, speaker=OFF_SCREEN, uncertain=True)
    lines = [cue.lines[0] for cue in cues(said(*turns, faces=[1, 2]))]
    assert lines == ["Speaker 1: a", "b", "Off-screen: [?] c"]
    assert FORMATS["txt"].text(said(*turns[:2], faces=[1])) == "a\nb\n"


def test_a_quick_answer_shares_the_cue_of_its_question():
    [cue] = cues(said(segment("Ready?"), segment("Yes.", 0.5, speaker="2"), faces=[1, 2]))
    assert cue.lines == ("Speaker 1: Ready?", "Speaker 2: Yes.")


def test_text_stays_text_in_every_format():
    text = r"<b> --> & {\an8} \N"
    one = [Caption(segment(text, 3599.5), "")]
    escaped = r"&lt;b&gt; --&gt; &amp; {\an8} \N"
    assert FORMATS["vtt"].text(one) == f"WEBVTT\n\n00:59:59.500 --> 01:00:01.000\n{escaped}\n\n"
    [event] = pysubs2.SSAFile.from_string(FORMATS["srt"].text(one))
    assert (event.start, event.end) == (3599500, 3601000)
    assert not re.search(r"<b|-->|{\\|\\N", event.text)
    assert event.text.replace("\u2060", "") == text
    assert json.loads(FORMATS["json"].text(one))["segments"][0]["text"] == text
