import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from avsr.errors import UserError
from avsr.media.audio import read_audio
from tests.media.builders import flat, tone, write_media


@pytest.mark.parametrize(
    ("channels", "amplitude"),
    [
        ((0.5,), 0.5),
        ((0.5, 0.5), 0.5),
        ((0.5, -0.5), 0.5),
        ((0, 0.5), 0.25),
        ((0, 0, 0.5, 0, 0, 0), 0.5 * 0.5**0.5),
        ((3.0,), 1.0),
    ],
    ids=["mono", "stereo", "opposite phase", "right only", "centre only", "too loud"],
)
def test_channels_are_mixed_without_losing_the_speech(tmp_path, channels, amplitude):
    samples = read_audio(write_media(tmp_path / "a.wav", sounds=[(0, tone(0.5, channels))]))
    assert samples.dtype == np.float32
    assert np.abs(samples).max() <= 1
    assert samples.shape == (8000,)
    assert samples[50:-50] == pytest.approx(tone(0.5, [amplitude], 16_000)[0, 50:-50], abs=0.01)


def test_a_late_start_and_a_gap_are_padded(tmp_path):
    sounds = [(0.3, tone(0.2)), (0.8, tone(0.2))]
    samples = read_audio(write_media(tmp_path / "a.mkv", [flat(0)] * 25, sounds=sounds))
    loud = np.abs(samples).reshape(10, 1600).max(axis=1) > 0
    assert np.flatnonzero(loud).tolist() == [3, 4, 8, 9]


@pytest.mark.parametrize("sounds", [[], [(0, tone(0.2, [0]))]], ids=["no track", "silence"])
def test_no_sound_is_none(tmp_path, sounds):
    assert read_audio(write_media(tmp_path / "a.mp4", [flat(0)], None, sounds, "libx264")) is None


def test_the_format_may_change_part_way(tmp_path):
    mono = write_media(tmp_path / "a.ts", sounds=[(0, tone(1))])
    stereo = write_media(tmp_path / "b.ts", sounds=[(0, tone(1, (0.2, 0.2)))])
    mono.write_bytes(mono.read_bytes() + stereo.read_bytes())
    samples = read_audio(mono)
    assert len(samples) == pytest.approx(32_000, abs=1500)
    assert samples[4000:12_000].std() == pytest.approx(0.5 / 2**0.5, rel=0.1)
    assert samples[20_000:28_000].std() == pytest.approx(0.2 / 2**0.5, rel=0.1)


def test_samples_that_are_not_numbers_become_silence(tmp_path):
    sound = tone(0.5)
    sound[0, 1000] = np.nan
    samples = read_audio(write_media(tmp_path / "a.wav", sounds=[(0, sound)]))
    assert samples.max() == pytest.approx(0.5, abs=0.01)


def test_a_jump_of_an_hour_is_refused(tmp_path):
    path = write_media(tmp_path / "a.mkv", sounds=[(0, tone(0.1)), (3600, tone(0.1))])
    with pytest.raises(UserError, match="jump by 60 minutes"):
        read_audio(path)


@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
def test_the_uneven_time_stamps_of_vorbis_cut_nothing(tmp_path, rate):
    clicks = np.random.default_rng(0).random(4 * rate) > 1 - 5 / rate  # make block sizes switch
    soundfile.write(tmp_path / "a.ogg", tone(4, [0.2], rate)[0] + 0.6 * clicks, rate)
    expected = resample_poly(soundfile.read(tmp_path / "a.ogg")[0], 16_000, rate)
    samples = read_audio(tmp_path / "a.ogg")
    assert np.corrcoef(samples[:60_000], expected[:60_000])[0, 1] > 0.999


def test_real_noise_equals_a_plain_reading(real_data):
    paths = sorted((real_data / "noise").glob("*.ogg"))
    assert paths
    for path in paths:
        plain, rate = soundfile.read(path, frames=500_000, always_2d=True)
        expected = resample_poly(plain.mean(axis=1), 16_000, rate)[:-1000]
        assert np.corrcoef(read_audio(path)[: len(expected)], expected)[0, 1] > 0.99, path
