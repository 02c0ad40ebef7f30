from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.corpora.build.first_pass import ResumedSource, TranscribedChunk
from avsr.corpora.build.prompt import choose_prompt
from avsr.corpora.build.second_pass import align_subtitles
from avsr.corpora.build.text import sentences, spoken, variants
from avsr.corpora.build.videos import read_audio_spans
from avsr.corpora.custom.cues import SubtitleCue
from avsr.data.example import framed
from avsr.media.source import ArraySource
from avsr.search.word_times import Word
from avsr.transcribe.speakers import Turn

SOUND = np.random.default_rng(0).uniform(-0.5, 0.5, 70_000).astype(np.float32)


def said(text, confidence=0.9):
    return [Word(x, 0.4 * at, 0.4 * (at + 1), confidence) for at, x in enumerate(text.split())]


def text_of(words):
    return " ".join(each.word for each in words)


@pytest.mark.parametrize(
    ("written", "language", "label"),
    [
        ("Bin at F2, now.", "en", "bin at f two now"),
        ("Il a 12 ans.", "fr", "il a douze ans"),
        ("Il a 1 pomme", "fr", "il a 1 pomme"),  # un or une
        ("12,5 Liter", "de", "12 5 liter"),
        ("am 12. Mai", "de", "am 12 mai"),  # an ordinal
        ("12", "haw", "12"),
    ],
)
def test_a_number_is_spelt_out_where_its_form_is_certain(written, language, label):
    assert text_of(spoken(said(written), language)) == label


def test_a_spelling_is_replaced_only_if_passes_keep_exchanging_it_for_a_commoner_one():
    def passes(*rows):
        return [(a.split(), b.split()) for a, b, count in rows for _ in range(count)]

    usual = ("bin red", "bin red", 20), ("bing red", "bin red", 5), ("at b", "at p", 9)
    real = ("has been", "has been", 9), ("been red", "bin red", 3), ("at p", "at p", 9)
    assert variants(passes(*usual, *real)) == {"bing": "bin"}


def test_the_prompt_covers_the_common_words_in_their_usual_spelling():
    texts = ["Bin red now."] * 30 + ["Set blue soon."] * 3
    first_pass = [said("Bing red now.", 1.0)] * 5 + [said(each) for each in texts]
    chosen = choose_prompt(first_pass, "en")
    assert set(chosen) == set(texts) and "Set blue soon." in chosen[:3]


def test_the_prompt_lacks_stray_mistakes_but_not_common_words_that_look_alike():
    right = [
        f"{verb} white {link} {letter} please"
        for verb in ("lay", "place")
        for link in ("at", "with")
        for letter in "abcdefgh"
    ]
    first_pass = [
        said(each, 1.0) for each in ("please", "lay white a please", "bb at b place please")
    ]
    chosen = choose_prompt(first_pass + [said(each) for each in right * 3], "en")
    assert set(chosen) <= set(right) and {"with", "place"} <= set(" ".join(chosen[:3]).split())


def test_sentences_end_at_full_stops_but_not_at_titles():
    found = sentences(said("We went to see Dr. Smith at home. Was he there? No."))
    assert list(map(text_of, found)) == ["We went to see Dr. Smith at home.", "Was he there? No."]


@given(st.lists(st.tuples(st.sampled_from(["so", "end."]), st.integers(0, 20)), max_size=90))
def test_each_word_is_in_one_sentence_of_a_length_to_train_on(script):
    words, time = [], 0
    for word, pause in script:
        words.append(Word(word, time / 25, (time + 9) / 25, 1))
        time += 9 + pause
    found = list(sentences(words))
    assert [word for each in found for word in each] == words
    assert all(each[-1].end - each[0].start <= 16 for each in found)


@given(st.lists(st.tuples(st.integers(0, 140), st.integers(1, 60)), max_size=6))
def test_sound_in_one_pass_is_that_of_slices(parts):
    spans = [range(start, start + length) for start, length in sorted(parts)]
    for span, sound in zip(spans, read_audio_spans(ArraySource(samples=SOUND), spans), strict=True):
        assert (sound == framed(SOUND, 200)[span.start : span.stop]).all()


@given(st.integers(0, 120))
def test_the_rest_of_a_source_comes_in_whole_seconds(frames):
    blocks = list(ResumedSource(ArraySource(samples=SOUND), frames).sound())
    assert np.array_equal(np.concatenate([SOUND[:0], *blocks]), SOUND[640 * frames :])
    assert all(len(each) == 16_000 for each in blocks[:-1])


@given(st.lists(st.integers(1, 45), min_size=1, max_size=12))
def test_subtitles_are_aligned_in_windows_and_words_that_do_not_fit_have_no_confidence(lengths):
    times = np.cumsum([0, *lengths]).tolist()
    cues = [SubtitleCue(a, b, f"w{at}", "", 1) for at, (a, b) in enumerate(pairwise(times))]
    turns = [
        TranscribedChunk(25 * a, 25 * b, Turn(25 * a, 25 * b, 1, 1), [], "en", [], [])
        for a, b, *_ in cues
    ]

    def align(example, text):
        assert len(example) == len(example.arrays["speech"]) <= 750
        return []

    found = align_subtitles(ArraySource(samples=SOUND), cues, turns, align, lambda _: None)
    assert list(found.values()) == [[Word(x.text, x.start, x.end, 0)] for x in cues]


def test_subtitles_are_not_aligned_with_the_pauses_inside_a_turn():
    weights = (1.0,) * 20 + (0.0,) * 35 + (0.8,) * 20
    chunk = TranscribedChunk(0, 75, Turn(5, 75, 1, 1), [], "en", [], [], speech=weights)
    given_weights = []

    def align(example, text):
        given_weights.extend(example.arrays["speech"][:75])
        return []

    cues = [SubtitleCue(0, 3, "one two", "", 1)]
    align_subtitles(ArraySource(samples=SOUND), cues, [chunk], align, lambda _: None)
    assert given_weights == [0] * 5 + list(weights[5:])
