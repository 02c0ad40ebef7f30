from collections import Counter

import av
import numpy as np
import pytest

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.corpora.demo.face import film
from avsr.corpora.demo.phonemes import LEXICON, PHONEMES
from avsr.corpora.demo.script import CAST, plan_clips
from avsr.corpora.demo.voice import speak
from avsr.corpora.grid.demo import generate_demo
from avsr.corpora.grid.naming import SLOTS
from avsr.corpora.grid.reader import read_grid
from avsr.data.directory import read_directory
from avsr.errors import UserError
from avsr.media.write import write_clip
from avsr.recipe.prepare import prepare
from tests.corpora.builders import snapshot

TAKES = plan_clips()


def test_all_words_differ_by_sound_and_most_by_lips():
    assert LEXICON.keys() == {word for slot in SLOTS.values() for word in slot.values()}
    spoken = [[PHONEMES[name] for name in LEXICON[word].split()] for word in LEXICON]
    assert len({tuple(each.sound for each in word) for word in spoken}) == 51
    assert len({tuple(each.mouth for each in word) for word in spoken}) >= 45


def test_the_plan_is_fixed_and_has_unique_ids():
    assert plan_clips() == TAKES
    assert len({take.clip for take in TAKES}) == sum(speaker.clips for speaker in CAST)


def test_a_clip_is_read_back_with_its_sound_on_the_right_frames(tmp_path):
    frames = [np.full((32, 48, 3), (200, 10 * i, 30), np.uint8) for i in range(20)]
    samples = np.zeros(20 * SAMPLES_PER_FRAME)
    samples[5000] = 0.9
    write_clip(tmp_path / "a b.mp4", frames, samples)
    with av.open(tmp_path / "a b.mp4") as container:
        decoded = list(container.decode(video=0))
        assert [frame.time * FPS for frame in decoded] == pytest.approx(list(range(20)))
        pictures = np.array([frame.to_ndarray(format="rgb24") for frame in decoded], int)
        assert np.abs(pictures - frames).max() < 6
    with av.open(tmp_path / "a b.mp4") as container:
        sound = list(container.decode(audio=0))
        assert sound[0].time == 0
        assert np.hstack([frame.to_ndarray()[0] for frame in sound]).argmax() == 5000


@pytest.mark.parametrize("take", TAKES[::40], ids=lambda take: take.clip)
def test_the_voice_sounds_during_the_words_only(take):
    samples = speak(take)
    assert len(samples) == take.frames * SAMPLES_PER_FRAME
    assert np.abs(samples).max() < 1
    assert samples[: int((take.words[0].start - 0.04) * SAMPLE_RATE)].std() < 0.002
    for _, start, end in take.words:
        assert samples[int(start * SAMPLE_RATE) : int(end * SAMPLE_RATE)].std() > 0.02


@pytest.mark.parametrize("speaker", CAST, ids=lambda speaker: speaker.name)
def test_facemesh_finds_a_steady_face_in_every_frame(speaker):
    from mediapipe.python.solutions.face_mesh import FaceMesh

    take = next(take for take in TAKES if take.speaker == speaker)
    with FaceMesh() as mesh:
        faces = [mesh.process(frame).multi_face_landmarks for frame in film(take)]
    assert all(faces)
    eyes = [[(face.landmark[i].x, face.landmark[i].y) for i in (33, 263)] for (face,) in faces]
    assert np.abs(np.diff(eyes, 2, axis=0)).mean() < 0.003  # of the picture: half a pixel


def test_the_corpus_is_deterministic_cached_and_mended(tmp_path):
    takes = [TAKES[0], TAKES[-1]]
    generate_demo(tmp_path / "a", takes, jobs=1)
    generate_demo(tmp_path / "b", takes, jobs=2)
    one, other = read_grid(tmp_path / "a"), read_grid(tmp_path / "b")
    for take, first, second in zip(takes, one, other, strict=True):
        assert first.video.read_bytes() == second.video.read_bytes()
        assert [w.start for w in first.words] == pytest.approx([w.start for w in take.words], 1e-3)
    before = snapshot(tmp_path)
    generate_demo(tmp_path / "a", takes, jobs=1)
    assert snapshot(tmp_path) == before
    one[0].video.unlink()
    generate_demo(tmp_path / "a", takes, jobs=1)
    assert one[0].video.exists()


def test_the_demo_stays_synthetic_when_given_as_a_corpus(tmp_path):
    generate_demo(tmp_path / "demo", TAKES[:4], jobs=1)
    for folder in ("demo", "demo/s2"):
        assert prepare("grid", tmp_path / "out", corpus=tmp_path / folder).synthetic


def test_a_wrong_option_is_refused_before_drawing(tmp_path):
    with pytest.raises(UserError, match="choose from s2, s3, s4, s5"):
        prepare("grid", tmp_path, unseen_speakers="s1")
    assert not snapshot(tmp_path)


@pytest.mark.slow
def test_the_whole_demo_trains_on_every_word(tmp_path):
    manifest = prepare("grid", tmp_path)
    (split,) = manifest.splits
    assert manifest.synthetic and not split.comparable
    assert split.protocols == ["unseen", "overlapped"]
    train = read_directory(tmp_path / "data/partial/train")
    words = Counter(word for each in train for word, _, _ in each.words)
    assert words.keys() == LEXICON.keys()
    assert min(words.values()) >= 4
    assert {each.speaker for each in train} == {"s3", "s4", "s5"}
