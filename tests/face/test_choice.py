import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from avsr.face.choice import NO_FACE, NO_SPEAKER, SEVERAL_SPEAKERS, Span, choose_speakers
from avsr.face.synchrony import PersonTrack
from tests.face.speech import syllables, voice

CUE = 60  # frames
STILL, UNSEEN = np.zeros(CUE), np.full(CUE, np.nan)
SAID = [syllables(seed, CUE) for seed in range(10)]


def track(*openings, size=50):
    """A person whose mouth opens like this, cue after cue; NaN where they are not seen."""
    opening = np.concatenate(openings)
    frames = np.flatnonzero(~np.isnan(opening))
    lips = np.zeros((len(frames), 3))
    lips[:, 0] = np.diff(4 * opening[frames], prepend=0)
    anchors = np.tile([0, size, 0, 0j], (len(frames), 1))
    return PersonTrack(frames, np.zeros((len(frames), 68, 2)), anchors, lips)


def choices(tracks, heard, spans=None, names=None, sound=True):
    """By default, one span a cue."""
    heard = np.concatenate(heard)
    names = names or [""] * (len(heard) // CUE)
    spans = spans or [Span(CUE * at, CUE * (at + 1), name) for at, name in enumerate(names)]
    samples = voice(heard) if sound else None
    found = choose_speakers(dict(enumerate(tracks, 1)), len(heard), samples, dict(enumerate(spans)))
    return list(found.values())


def outcomes(*args, **options):
    """For each span, the doubt or else the one person who is shown throughout."""
    return [x.doubt or int(np.unique(x.people).item()) for x in choices(*args, **options)]


@pytest.mark.parametrize("sound", [True, False])
@pytest.mark.parametrize("names", [None, ["Ann", "Bo", "Ann"], ["a folder"] * 3])
def test_each_cue_goes_to_the_mouth_that_moves_however_large_the_listener(sound, names):
    tracks = [track(SAID[0], STILL, SAID[2], size=200), track(STILL, SAID[1], STILL, size=40)]
    assert outcomes(tracks, SAID[:3], names=names, sound=sound) == [1, 2, 1]


@pytest.mark.parametrize("lag", [-2, 0, 3])
def test_of_two_moving_mouths_the_one_in_step_is_chosen(lag):
    tracks = [track(SAID[5], SAID[1]), track(SAID[0], 2 * SAID[6])]
    assert outcomes(tracks, [np.roll(each, lag) for each in SAID[:2]]) == [2, 1]


def test_two_mouths_that_fit_alike_are_told_apart_only_by_their_names_or_sizes():
    heard = SAID[:3]
    tracks = [track(SAID[0], STILL, SAID[2]), track(STILL, SAID[1], SAID[2])]
    assert outcomes(tracks, heard) == [1, 2, SEVERAL_SPEAKERS]
    assert outcomes(tracks, heard, names=["Ann", "Bo", "Ann"]) == [1, 2, 1]
    assert outcomes(tracks, heard, names=["Ann", "Bo", "Bo"]) == [1, 2, 2]
    assert outcomes([track(SAID[0], size=10), track(SAID[0], size=80)], SAID[:1]) == [2]


def test_a_speaker_who_only_talks_over_another_gets_the_remaining_mouth():
    tracks = [track(SAID[0], SAID[1]), track(STILL, SAID[2]), track(STILL, STILL)]
    spans = [Span(0, 2 * CUE, "Ann"), Span(CUE, 2 * CUE, "Bo")]
    assert outcomes(tracks, [SAID[0], SAID[1] + SAID[2] / 2], spans) == [1, 2]


def test_a_voice_over_is_not_given_to_the_only_face():
    assert outcomes([track(SAID[0], STILL, UNSEEN)], SAID[:3]) == [1, NO_SPEAKER, NO_FACE]


def test_a_mouth_that_moves_to_another_named_voice_is_not_labelled_with_it():
    tracks = [track(SAID[0], SAID[5], SAID[2], SAID[6])]
    assert outcomes(tracks, SAID[:4], names=["Ann", "Bo"] * 2) == [1, NO_SPEAKER] * 2


def test_one_face_that_speaks_under_two_names_keeps_both():
    assert outcomes([track(*SAID[:4])], SAID[:4], names=["Ann", "Bo"] * 2) == [1] * 4


@pytest.mark.parametrize("names", [None, ["Ann"] * 4])
@pytest.mark.parametrize("articulation", [1, 0.3])
def test_the_only_face_is_never_lost_for_being_out_of_step(names, articulation):
    tracks = [track(*(articulation * each for each in [*SAID[:2], *SAID[5:7]]))]
    assert outcomes(tracks, SAID[:4], names=names) == [1] * 4


@pytest.mark.parametrize("listener", [STILL, SAID[7]], ids=["still", "saying something else"])
def test_a_reaction_shot_is_not_labelled(listener):
    tracks = [track(SAID[0], UNSEEN, UNSEEN), track(UNSEEN, SAID[1], listener)]
    assert outcomes(tracks, SAID[:3]) == [1, 2, NO_SPEAKER]


@pytest.mark.parametrize("name", ["", "Ann"])
def test_a_cue_follows_its_speaker_across_cuts_and_skips_the_listener(name):
    wide, close_up = track(SAID[0], UNSEEN, UNSEEN), track(UNSEEN, UNSEEN, SAID[2])
    tracks = [wide, track(STILL, STILL, UNSEEN), close_up]
    spans = [Span(0, 3 * CUE, name), Span(500, 600, "Bo")]
    choice, _ = choices(tracks, SAID[:3], spans)
    assert not choice.doubt and choice.people.tolist() == [1] * CUE + [0] * CUE + [3] * CUE


def test_a_whole_clip_of_a_conversation_changes_face_with_the_speaker():
    tracks = [track(SAID[0], STILL), track(STILL, SAID[1])]
    [choice] = choices(tracks, SAID[:2], [Span()])
    assert set(choice.people[: CUE - 8]) == {1} and set(choice.people[CUE + 8 :]) == {2}


def test_memory_does_not_grow_with_the_length_times_the_number_of_people():
    """A programme of 8 minutes in which 100 people speak, one after another."""
    people, each = 100, 2 * CUE
    speaker = track(SAID[0], SAID[1])
    tracks = {
        person: replace(speaker, frames=speaker.frames + each * (person - 1))
        for person in range(1, people + 1)
    }
    tracemalloc.start()
    choice = choose_speakers(tracks, people * each, None, {"clip": Span()})["clip"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not choice.doubt
    assert choice.people.tolist() == np.repeat(list(tracks), each).tolist()
    assert peak < 1000 * people * each


def test_a_long_span_is_in_doubt_only_if_all_its_parts_are(monkeypatch):
    monkeypatch.setattr("avsr.face.choice._LONGEST_PART", CUE)
    [choice] = choices([track(UNSEEN, STILL, SAID[2])], SAID[:3], [Span()])
    assert not choice.doubt and choice.people.tolist() == [0] * 2 * CUE + [1] * CUE
    [choice] = choices([track(UNSEEN, STILL, STILL)], SAID[:3], [Span()])
    assert choice.doubt == NO_SPEAKER and choice.people.tolist() == [0] * CUE + [1] * 2 * CUE


@pytest.mark.parametrize("seed", range(30))
def test_any_spans_get_one_visible_person_a_frame_whatever_the_peoples_numbers(seed):
    rng = np.random.default_rng(seed)
    length = [1, 3, 30, 150][seed % 4]
    hidden = rng.random((3, 1 + length // 10)).repeat(10, axis=1)[:, :length] < 0.3
    hidden[:, 0] = False
    tracks = [track(np.where(x, np.nan, syllables(rng.integers(99), length))) for x in hidden]
    starts = rng.integers(-10, length + 10, 5).tolist()
    spans = [Span(x, x + int(rng.integers(1, 80)), rng.choice(["", "A", "B"])) for x in starts]
    heard, sound = [syllables(seed, length)], seed % 3 > 0
    found = choices(tracks, heard, spans, sound=sound)
    mirrored = choices(tracks[::-1], heard, spans, sound=sound)
    for span, choice, twin in zip(spans, found, mirrored, strict=True):
        frames = span.within(length)
        assert len(choice.people) == len(frames)
        shown = zip(frames, choice.people, strict=True)
        assert not any(hidden[person - 1, frame] for frame, person in shown if person)
        assert choice.doubt or choice.people.any()
        if span.speaker and not choice.doubt:
            assert choice.people.tolist() == (-twin.people % 4).tolist()
