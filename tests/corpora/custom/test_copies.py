"""Copies and faces in the division of a corpus, on made-up fingerprints."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.corpora.custom.comparison import Comparison, SpeakerFaces, guessed_speakers, sample_clips
from avsr.corpora.custom.copies import find_copies, is_copy, sound_correlation
from avsr.corpora.custom.division import divide
from avsr.corpora.custom.fingerprints import CELLS, SIGNS_PER_FRAME, Fingerprint, Span
from avsr.errors import UserError
from tests.corpora.custom.test_custom_division import described, entries, sets

FRAMES = 75


def fingerprint(seed, noise=0.0, start=0, waveform=None):
    """With `noise`, a compressed copy of the clip of that seed; `start` frames are cut off."""
    motion = np.random.default_rng(seed).normal(0, 20, (FRAMES, CELLS))
    motion += np.random.default_rng([seed, 1]).normal(0, 20 * noise, motion.shape)
    waveform = np.zeros(0) if waveform is None else waveform
    loudness = np.full(len(waveform) // SIGNS_PER_FRAME, 255, np.uint8)
    motion = motion[start:].clip(-127, 127).astype(np.int8).ravel()
    return Fingerprint(motion, loudness, np.packbits(waveform > 0), np.zeros(0), np.zeros(1, int))


def numbers(copies):
    return {frozenset(int(each.utterance.id[1:]) for each in pair) for pair in copies}


def test_copies_are_found_among_many_clips_whatever_their_text():
    made = entries([(n, "a", f"text {n}") for n in range(1200)])
    prints = {Span.of(each): fingerprint(n) for n, each in enumerate(made)}
    for copy, original in ((3, 1100), (700, 2), (1199, 1198)):
        prints[Span.of(made[copy])] = fingerprint(original, noise=0.3)
    expected = {frozenset(pair) for pair in ((3, 1100), (700, 2), (1199, 1198))}
    assert numbers(find_copies(made, prints)) == expected


def test_a_trimmed_copy_is_found_by_its_text():
    made = [*entries([(0, "a", "x"), (1, "a", "x")]), entries([(2, "a", "x")] * 3, 2.4)[2]]
    found = [fingerprint(0), fingerprint(1), fingerprint(0, start=15)]
    prints = dict(zip(map(Span.of, made), found, strict=True))
    assert numbers(find_copies(made, prints)) == {frozenset((0, 2))}


@pytest.mark.parametrize(
    ("text", "copies"), [("today we bake a loaf of bread", 0), ("welcome to the new's at six", 1)]
)
def test_long_videos_that_only_open_alike_are_not_copies(text, copies):
    made = entries([(0, "a", "welcome to the news at six"), (1, "a", text)], 20)
    made = [x._replace(recording=x.recording._replace(seconds=20)) for x in made]
    prints = {span: fingerprint(0) for x in made for span in (Span.of(x), Span.of_file(x))}
    assert len(find_copies(made, prints)) == copies


def test_the_sound_confirms_a_blurred_copy_and_a_hum_does_not():
    speech = np.random.default_rng(0).normal(size=FRAMES * SIGNS_PER_FRAME)
    hum = np.sin(2 * np.pi * 50 * (np.arange(len(speech)) + 0.5) / 2000)
    late = np.roll(speech, 47)
    assert is_copy(fingerprint(0, waveform=speech), fingerprint(0, 1.5, waveform=late))
    assert not is_copy(fingerprint(0, waveform=speech), fingerprint(1, waveform=speech))
    assert not is_copy(fingerprint(0, waveform=hum), fingerprint(0, 1.5, waveform=hum))
    assert sound_correlation(fingerprint(0, waveform=speech), fingerprint(0)) == 0


@given(
    st.lists(
        st.tuples(st.integers(0, 9), st.sampled_from("ab"), st.just("x")), min_size=12, max_size=40
    ),
    st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=3),
    st.sets(st.integers(0, 11), max_size=2),
)
def test_a_clip_and_its_copy_are_never_in_different_sets(rows, pairs, tested):
    made = [described(x, split="test" * (n in tested)) for n, x in enumerate(entries(rows))]
    copies = [(made[a], made[b]) for a, b in pairs if a != b]
    divided = sets(divide(made, (), None, False, Comparison(copies)))
    homes = {each.id: at for at, members in enumerate(divided) for each in members}
    for pair in copies:
        assert len({homes.get(each.utterance.id) for each in pair} - {None}) < 2
    assert all(homes[made[n].utterance.id] == 2 for n in tested)


def test_a_corpus_of_nothing_but_test_clips_is_refused():
    made = [described(each, split="test") for each in entries([(n, "a", "x") for n in range(6)])]
    with pytest.raises(UserError, match="none can be trained on"):
        divide(made, (), None, by_text=False)


def faces(guessed=(), **angles):
    """One face_embedding for each speaker; two of them lie about as far apart as their angles."""
    embeddings = {name: np.array([[np.cos(x), np.sin(x)]]) for name, x in angles.items()}
    return Comparison(faces=SpeakerFaces(embeddings, guessed))


@pytest.mark.parametrize(
    ("comparison", "unseen", "note"),
    [
        (faces(a=0, b=1, c=2), "c", "Unseen speakers: c."),
        (faces(a=0, b=1, c=0.1), "b", "Unseen speakers: b."),
        (faces(a=0, b=1, c=0.35), "c", "different people by name: c (like a)."),
        (faces(a=0, b=1, c=0.35, guessed={"c"}), "b", "Unseen speakers: b."),
        (faces(a=0, b=0.1, c=0.2), "", "c (like b)"),
        (faces(), "c", "rests on the speakers' names"),
        (faces(a=0, c=1), "c", "No face was found for b"),
    ],
)
def test_the_unseen_speaker_has_a_new_face(comparison, unseen, note):
    made = entries([(n, who, "x") for n, who in enumerate("a" * 10 + "b" * 4 + "c" * 2)])
    partition = divide(made, (), None, False, comparison)
    assert {each.speaker for each in partition.tests.get("unseen", ())} == set(unseen)
    assert note in partition.split.note


def test_two_people_who_only_appear_together_are_both_unseen():
    made = entries([(n, "a", "x") for n in range(10)] + [(10, "b", "x"), (10, "c", "x")])
    partition = divide(made, (), None, False, faces(a=0, b=1, c=1))
    assert partition.split.note == "Unseen speakers: b, c."


def test_few_clips_stand_for_a_speaker_and_all_for_nobody():
    made = entries([(n, who, "x") for n, who in enumerate(["a"] * 50 + ["unknown"] * 50 + ["b"])])
    made[-1] = made[-1]._replace(utterance=replace(made[-1].utterance, cropped=True))
    assert {who: len(own) for who, own in sample_clips(made).items()} == {"a": 12, "unknown": 50}


def test_a_folder_is_a_guess_unless_it_is_named_like_a_speaker():
    made = entries([(0, who, "x") for who in ("monday", "s12", "Ann")])
    made[:2] = [described(each, speaker_from_folder=True) for each in made[:2]]
    assert guessed_speakers(made) == {"monday"}
