import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.clock import SAMPLE_RATE
from avsr.data.pitch import pitch_features, yin

INNER = slice(2, -2)  # the frames whose windows lie within the sound


def voice(frequency, harmonics=(1, 0.6, 0.4, 0.2)):
    """(1, N) samples that follow (N,) frequencies."""
    phase = 2 * torch.pi * frequency.double().cumsum(0) / SAMPLE_RATE
    return sum(gain * (n * phase).sin() for n, gain in enumerate(harmonics, 1)).float()[None]


@given(st.floats(61, 495), st.sampled_from([(1,), (1, 0.6, 0.4), (0, 1, 1, 1)]), st.floats(-4, 0))
def test_known_tones_even_without_their_fundamental(frequency, harmonics, level):
    found, periodicity = yin(10**level * voice(torch.full((1600,), frequency), harmonics), 160)
    np.testing.assert_allclose(found[0, INNER], frequency, rtol=0.005)
    assert periodicity[0, INNER].min() > 0.9


@pytest.mark.slow  # librosa compiles its kernels on first use
def test_a_wavering_voice_in_noise_agrees_with_librosa():
    import librosa

    torch.manual_seed(0)
    samples = voice(170 + 60 * torch.linspace(0, 8, 32000).sin()) + 0.05 * torch.randn(32000)
    expected = librosa.yin(
        samples[0].numpy(), fmin=60, fmax=500, sr=SAMPLE_RATE, frame_length=640, hop_length=160
    )
    np.testing.assert_allclose(yin(samples, 160)[0][0, INNER], expected[:-1][INNER], rtol=0.02)


def test_silence_a_constant_and_noise_have_no_pitch():
    torch.manual_seed(0)
    samples = torch.stack([torch.zeros(3200), torch.full((3200,), 0.3), torch.randn(3200)])
    features = pitch_features(samples, torch.ones(3, 20, dtype=torch.bool), 160)[:, INNER]
    assert features[..., 0].max() < 0.3
    assert not features[..., 1:].any()


def test_a_glide_of_one_octave_is_the_same_in_any_voice():
    rise = 2 ** torch.linspace(0, 1, 16000)
    samples = torch.cat([voice(90 * rise), voice(200 * rise)])
    features = pitch_features(samples, torch.ones(2, 100, dtype=torch.bool), 160)[:, INNER]
    for _, octaves, change in features.mT[..., 1:]:
        np.testing.assert_allclose(octaves, torch.linspace(-0.5, 0.5, 100)[3:-2], atol=0.02)
        np.testing.assert_allclose(change, 0.01, atol=0.005)
