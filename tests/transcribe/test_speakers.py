from itertools import pairwise

import numpy as np
import pytest

from avsr.clock import SAMPLES_PER_FRAME
from avsr.face.scene import Scene, watch
from avsr.media.audio import read_audio
from avsr.media.source import FileSource
from avsr.transcribe import speakers
from avsr.transcribe.speakers import find_turns, lip_speech
from tests.face.speech import syllables, voice
from tests.transcribe.stretches import face

STILL = np.zeros(100)


def scenes_of(*openings, first=0):
    speeds = np.diff(4 * np.array(openings), prepend=0).T
    return [
        Scene(first + at, False, {n: face(n, speed) for n, speed in enumerate(row, 1)})
        for at, row in enumerate(speeds)
    ]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("lag", [0, 3])
def test_of_two_moving_mouths_the_one_in_step_speaks(seed, lag):
    said = syllables(seed)
    scenes = scenes_of(syllables(seed + 10), said)
    [turn] = find_turns(scenes, voice(np.roll(said, lag)), [(0, 100)])
    assert turn.person == 2
    assert (turn.agreement > 0.7) == (lag == 0)


@pytest.mark.parametrize("sound", [True, False])
def test_a_span_is_split_where_the_speaker_changes(sound):
    one = np.r_[syllables(0), np.zeros(6), STILL]
    other = np.r_[STILL, np.zeros(6), syllables(1)]
    samples = voice(one + other) if sound else None
    turns = find_turns(scenes_of(one, other, first=500), samples, [(500, 706)])
    assert [turn.person for turn in turns] == [1, 2]
    assert 597 <= turns[0].end == turns[1].start <= 609


@pytest.mark.parametrize(
    "opening",
    [STILL, np.interp(np.arange(100), [20, 26, 70, 78], [0, 2, 2, 0])],
    ids=["still", "a smile"],
)
def test_a_silent_face_is_not_chosen(opening):
    [turn] = find_turns(scenes_of(opening), voice(syllables(0)), [(0, 100)])
    assert turn.person is None
    assert max(score for _, score in lip_speech(scenes_of(opening))) < 0.5


def test_chewing_is_not_speech():
    chewing = scenes_of(0.4 + 0.4 * np.sin(np.arange(100) / 2.5))
    assert np.mean([score > 0.5 for _, score in lip_speech(chewing)]) < 0.1


@pytest.mark.parametrize("seed", range(10))
def test_turns_cover_exactly_the_speech(seed):
    rng = np.random.default_rng(seed)
    frames = [1, 2, 5, 30, 200][seed % 5]
    scenes = scenes_of(*rng.random((2, frames)), first=7)
    for each in scenes:
        each.faces.pop(rng.integers(6), None)
    edges = (7 + np.unique([0, *rng.integers(frames, size=5), frames])).tolist()
    speech = list(pairwise(edges))[::2]
    turns = find_turns(scenes, voice(rng.random(frames)) * (seed % 3), speech)
    covered = [frame for turn in turns for frame in range(turn.start, turn.end)]
    assert covered == [frame for span in speech for frame in range(*span)]
    assert all(-1 <= turn.agreement <= 1 for turn in turns)


def test_streamed_lip_speech_equals_one_pass(monkeypatch):
    scenes = scenes_of(np.r_[STILL, syllables(0), STILL[:57]])
    frames, streamed = zip(
        *((each.frame, score) for each, score in lip_speech(scenes)), strict=True
    )
    monkeypatch.setattr(speakers, "_STEP", len(scenes))
    assert frames == tuple(range(257))
    assert streamed == pytest.approx([score for _, score in lip_speech(scenes)], abs=0.02)
    assert min(streamed[105:195]) > 0.5 > max(streamed[:85] + streamed[215:])


def test_the_right_face_of_a_real_pair_speaks(real_data):
    path = real_data / "awkward/two_faces.mp4"
    scenes = list(watch(FileSource(path)))
    for samples in (np.resize(read_audio(path), 75 * SAMPLES_PER_FRAME), None):
        assert [turn.person for turn in find_turns(scenes, samples, [(14, 53)])] == [2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["single_face.mp4", "WolfgangLanger_Pexels.mp4"])
def test_real_smiles_and_tears_are_seldom_given_a_voice(real_data, name):
    scenes = list(watch(FileSource(real_data / "faces" / name)))
    frames, voices = len(scenes), 8  # one voice alone may match the lips by chance, or never
    sounds = (voice(syllables(seed, frames)) for seed in range(voices))
    turns = [turn for sound in sounds for turn in find_turns(scenes, sound, [(0, frames)])]
    assert sum(turn.end - turn.start for turn in turns if turn.person) < 0.15 * voices * frames
