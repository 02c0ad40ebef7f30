import wave
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import example, given
from hypothesis import strategies as st

from avsr.data.config import AugmentConfig
from avsr.data.directory import Utterance
from avsr.data.example import Example
from avsr.data.noise import (
    Recordings,
    TrainingNoise,
    WhiteNoise,
    add_test_noise,
    babble,
    competitor,
    noise_files,
    noise_hash,
    recorded_noise,
    training_noise,
)
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from tests.data.clips import write_store

HUM = np.sin(np.arange(999, dtype=np.float32))
noises = st.sampled_from([WhiteNoise(), Recordings([HUM * 1e-3]), Recordings([HUM, HUM[:50]], 8)])
rngs = st.integers(0, 999).map(np.random.default_rng)


def speech(level=0.1, silence=0):
    """Ten frames whose power is `level` squared, between silences."""
    sound = level * np.random.default_rng(0).choice([-1, 1], (10, 640))
    return Example("a", {"audio": np.pad(sound, [(silence, silence), (0, 0)]).astype(np.float32)})


@given(noises, st.floats(-20, 40), st.floats(1e-3, 1), st.integers(0, 30), rngs)
@example(WhiteNoise(), 0, 0.1, 0, np.random.default_rng(0))
def test_the_measured_snr_is_the_one_asked_for_however_long_the_silence(
    noise, snr, level, silence, rng
):
    clean = speech(level, silence)
    noisy = add_test_noise(clean, noise, snr, int(rng.integers(100))).arrays["audio"]
    added = noisy - speech(level, silence).arrays["audio"]
    assert 10 * np.log10(level**2 / np.mean(added**2)) == pytest.approx(snr, abs=0.01)
    assert noisy.dtype == np.float32
    np.testing.assert_array_equal(clean.arrays["audio"], speech(level, silence).arrays["audio"])


@given(noises, st.integers(0, 99))
def test_test_noise_depends_on_the_seed_and_the_id_alone(noise, seed):
    def added(clip, snr, seed):
        difference = add_test_noise(clip, noise, snr, seed).arrays["audio"] - clip.arrays["audio"]
        return difference / difference.std()

    first = added(speech(), 0, seed)
    assert not np.allclose(first, added(speech(), 0, seed + 1), atol=1e-3)
    assert not np.allclose(first, added(replace(speech(), id="b"), 0, seed), atol=1e-3)
    np.testing.assert_allclose(first, added(replace(speech(0.5), text="x"), -5, seed), atol=1e-4)


def test_a_clip_without_sound_or_with_silence_is_unchanged():
    mute = Example("a", {"video": np.zeros((3, 2, 2))})
    assert add_test_noise(mute, WhiteNoise(), 0, 0) is mute
    assert not add_test_noise(speech(0), WhiteNoise(), 0, 0).arrays["audio"].any()


@given(st.integers(1, 9), rngs)
def test_a_short_recording_is_looped(length, rng):
    drawn = Recordings([np.arange(1, length + 1, dtype=np.float32)]).draw(speech(), rng).ravel()
    steps = (drawn / drawn.min()).round() - 1
    np.testing.assert_array_equal(steps, (steps[0] + np.arange(6400)) % length)


def test_silent_stretches_are_passed_over_and_silent_noise_is_refused():
    patchy, silent = Recordings([HUM, HUM * 0]), Recordings([HUM * 0])
    for seed in range(10):
        noisy = add_test_noise(speech(), patchy, 0, seed).arrays["audio"]
        assert (noisy - speech().arrays["audio"]).std() == pytest.approx(0.1, rel=0.01)
    with pytest.raises(UserError, match="silence"):
        add_test_noise(speech(), silent, 0, 0)


def test_babble_is_eight_equally_loud_talkers_of_the_given_clips(tmp_path):
    tones = {
        str(n): (1000 * n * np.sin(2 * np.pi * n * np.arange(6400) / 64)).astype(np.int16)
        for n in range(1, 10)
    }
    store = write_store(tmp_path, {}, tones)
    drawn, again = (
        babble(store, ids).draw(speech(), np.random.default_rng(0))[0, :64]
        for ids in ("12345678", "x87654321")
    )
    np.testing.assert_allclose(abs(np.fft.rfft(drawn))[1:10] / 32, [0.5] * 8 + [0], atol=0.01)
    np.testing.assert_array_equal(drawn, again)
    with pytest.raises(UserError, match="no clip with sound"):
        babble(store, ["x"])


@given(st.integers(0, 999))
def test_a_competitor_is_another_clip_of_the_voice_as_loud_as_the_speech_and_over_it(
    tmp_path_factory, seed
):
    owners = {"a": "ann", "b": "ann", "c": "bob"}
    tones = {
        key: np.pad(900 * n * np.sin(2 * np.pi * n * np.arange(6400) / 64), (0, 40 * 640))
        for n, key in enumerate(owners, 1)
    }
    sounds = {key: tone.astype(np.int16) for key, tone in tones.items()}
    store = write_store(tmp_path_factory.mktemp("voices"), {}, sounds)
    noise = competitor(store, [Utterance(key, who, "", None) for key, who in owners.items()])
    for key, who, others in (("a", "ann", {2}), ("c", "bob", {1, 2}), ("d", "cy", {1, 2, 3})):
        clean = replace(speech(silence=20), id=key, speaker=who)
        added = add_test_noise(clean, noise, 0, seed).arrays["audio"] - clean.arrays["audio"]
        assert abs(np.fft.rfft(added[25, :64])).argmax() in others
        assert added[25].std() == pytest.approx(0.1, rel=0.07)
        assert not added[:16].any() and not added[34:].any()


def test_a_noise_folder_as_people_keep_it(tmp_path):
    with pytest.raises(UserError, match="folder of sound files"):
        noise_files(tmp_path)
    (tmp_path / "street").mkdir()
    (tmp_path / "street/._Bus.WAV").touch()
    (tmp_path / "README.txt").touch()
    with wave.open(str(tmp_path / "street/Bus.WAV"), "wb") as file:
        file.setparams((2, 2, 48000, 0, "NONE", ""))
        file.writeframes((9000 * np.sin(np.arange(96000) / 50)).astype("<i2").tobytes())
    [recording] = recorded_noise(tmp_path).recordings
    assert len(recording) == pytest.approx(16000, abs=640)


def test_training_and_testing_share_no_sample_of_a_noise_file(tmp_path):
    for name in ("train/cafe.wav", "test/a copy.wav", "test/new.wav"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(
            tmp_path / name, np.linspace(0.1, 0.8 if "new" in name else 0.9, 8000), 16000
        )
    [trained] = training_noise(tmp_path / "train").recordings
    hashes = [noise_hash(tmp_path / "train/cafe.wav")]
    tested, new = recorded_noise(tmp_path / "test", hashes).recordings
    assert (len(trained), len(tested), len(new)) == (6000, 2000, 8000)
    assert trained.max() < tested.min()


def test_training_adds_each_kind_of_noise_in_its_share_and_snr_range(tmp_path):
    sounds = {key: (9000 * np.sin(np.arange(6400) / 9)).astype(np.int16) for key in "abc"}
    clips = Utterances.of([Utterance(key, "ann", "", None) for key in sounds])
    augment = AugmentConfig(babble=0.2, white=0.1, speaker=0.3, snr=(0, 5), speaker_snr=(20, 20))
    noise = TrainingNoise(augment, write_store(tmp_path, {}, sounds), clips)
    rng, clean, kinds = np.random.default_rng(0), speech(), Counter()
    for _ in range(600):
        added = (noise(clean, rng).arrays["audio"] - clean.arrays["audio"]).ravel()
        if added.any():
            snr = 10 * np.log10(0.1**2 / np.mean(added**2))
            is_white = np.diff(added).std() > added.std()
            kinds["speaker" if snr > 19 else "white" if is_white else "babble"] += 1 / 600
            assert -0.01 < snr < 5.01 or snr == pytest.approx(20, abs=1)
    assert kinds == pytest.approx({"babble": 0.2, "white": 0.1, "speaker": 0.3}, abs=0.05)


def test_training_noise_leaves_out_digital_silence():
    gappy = np.concatenate([HUM[:640], np.zeros(1280, np.float32), HUM])
    kept, short = Recordings([gappy, HUM * 0, HUM[:64]]).without_silence().recordings
    np.testing.assert_array_equal(kept, np.tile(HUM[:640], 2))
    np.testing.assert_array_equal(short, np.tile(HUM[:64], 10))
    with pytest.raises(UserError, match="all silence"):
        Recordings([HUM * 0]).without_silence()
