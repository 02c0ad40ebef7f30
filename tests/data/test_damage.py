from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from avsr.data.damage import KINDS, Damage, damaged
from avsr.data.example import Example, WordSpan
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from tests import toy

CLIP = toy.example("go at up by")


def changed(before, after):
    return {k for k, array in before.arrays.items() if not np.array_equal(array, after.arrays[k])}


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("name", [*KINDS, "early=120", "late=40"])
def test_damage_touches_its_own_stream_alone_and_repeats_with_the_seed(name, colour):
    clip, damage = toy.example("go at up by", spec=CropSpec(colour=colour)), Damage.parse(name)
    first, again = damage.apply(clip, 1), damage.apply(clip, 1)
    touched = changed(clip, first)
    assert touched and (touched == {"audio"}) == (damage.streams == {"audio"})
    assert not changed(first, again)
    assert not changed(clip, toy.example("go at up by", spec=CropSpec(colour=colour)))
    for key, array in clip.arrays.items():
        assert (first.arrays[key].shape, first.arrays[key].dtype) == (array.shape, array.dtype)


@given(st.sampled_from(["covered", "turned", "muted"]), st.integers(0, 999))
def test_a_stretch_of_the_speech_is_lost(name, seed):
    after = Damage(name).apply(CLIP, seed)
    [key] = changed(CLIP, after)
    frames = np.flatnonzero((CLIP.arrays[key] != after.arrays[key]).reshape(len(CLIP), -1).any(1))
    first, last = CLIP.words[0].start, CLIP.words[-1].end
    assert first <= frames[0] and frames[-1] < last and np.all(np.diff(frames) == 1)
    assert 0.25 < len(frames) / (last - first) < 0.65


def test_late_sound_comes_after_the_lips_and_early_sound_before():
    audio = np.zeros((10, 640), np.float32)
    audio[5, 7] = 1
    for name, frame in (("late=120", 8), ("Early = 120 ms", 2)):
        moved = Damage.parse(name).apply(Example("a", {"audio": audio}), 0).arrays["audio"]
        assert np.argwhere(moved).tolist() == [[frame, 7]]
    assert (
        not Damage.parse("late=2000").apply(Example("a", {"audio": audio}), 0).arrays["audio"].any()
    )


@pytest.mark.parametrize("name", [*KINDS, "late=40"])
def test_a_clip_that_lacks_the_stream_is_left_alone(name):
    clip = Example("a", {})
    assert Damage.parse(name).apply(clip, 0) is clip


@pytest.mark.parametrize("text", ["", "blur", "late", "late=0", "late=-40", "early=9999"])
def test_an_unknown_damage_is_refused_with_the_choices(text):
    with pytest.raises(UserError, match="choose from covered"):
        Damage.parse(text)


@pytest.mark.parametrize("name", ["covered", "turned", "muted"])
def test_a_clip_whose_only_word_has_lost_its_frames_is_damaged_all_the_same(name):
    clip = replace(CLIP, words=[WordSpan("go", 5, 5)])
    assert changed(clip, Damage(name).apply(clip, 0))


@pytest.mark.parametrize("shape", [(3, 40, 50), (3, 40, 50, 3)])
def test_blurring_is_a_gaussian_over_each_picture(shape):
    video = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    found = damaged(replace(CLIP, arrays={"video": video}), "blurred", np.random.default_rng(1))
    deviation = 40 * np.random.default_rng(1).uniform(0.03, 0.06)
    expected = gaussian_filter(video.astype(float), deviation, axes=(1, 2))
    np.testing.assert_allclose(found.arrays["video"], expected, atol=0.51)
