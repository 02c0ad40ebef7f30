import numpy as np
import pytest
import torch

from avsr.data.audio_input import AudioInput
from avsr.data.batch import collate_streams
from avsr.data.config import AudioConfig
from avsr.data.example import Example
from avsr.data.fbank import htk_filterbank

# The FFT bins at which the 26 filters of python_speech_features 0.6 peak.
PEAKS = [2, 4, 7, 10, 13, 16, 20, 24, 29, 34, 40, 46, 53, 60, 68, 77, 87, 97, 109, 122, 136, 152]
PEAKS += [169, 188, 209, 231]


def test_the_filters_are_those_that_av_hubert_was_trained_with():
    filters = htk_filterbank(26, 400)
    assert filters.argmax(1).tolist() == PEAKS
    np.testing.assert_allclose(filters.sum(0)[PEAKS[0] : PEAKS[-1] + 1], 1, atol=1e-6)


def one_window_at_a_time(samples):
    x = 32768 * samples.astype(float)
    x = np.append(x[0], x[1:] - 0.97 * x[:-1])
    windows = [x[start : start + 400] for start in range(0, len(x) - 240, 160)]
    power = np.array([abs(np.fft.rfft(each, 512)) ** 2 / 512 for each in windows])
    energies = np.log(power @ htk_filterbank(26, 400).T)
    frames = np.pad(energies, [(0, -len(energies) % 4), (0, 0)]).reshape(-1, 104)
    return (frames - frames.mean(1, keepdims=True)) / frames.std(1, keepdims=True)


@pytest.mark.parametrize("frames", [1, 2, 9])
def test_a_clip_in_a_padded_batch_gets_its_own_stacked_features(frames):
    rng = np.random.default_rng(frames)
    clips = [rng.normal(0, 0.1, (length, 640)).astype(np.float32) for length in (frames, 12)]
    audio = collate_streams([Example("a", {"audio": each}) for each in clips])["audio"]
    with torch.no_grad():
        found = AudioInput(AudioConfig(kind="fbank", bins=26))(audio).x[0, :frames].flatten(1)
    np.testing.assert_allclose(found, one_window_at_a_time(clips[0].ravel()), atol=1e-3)
