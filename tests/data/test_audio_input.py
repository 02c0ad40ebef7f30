import numpy as np
import pytest
import torch

from avsr.clock import SAMPLE_RATE
from avsr.config import validate
from avsr.data.audio_input import AudioInput
from avsr.data.batch import Stream
from avsr.data.config import AudioConfig, AugmentConfig
from avsr.errors import UserError
from tests.data.test_landmark_input import augmented

KINDS = {
    "logmel": ({"bins": 20}, (4, 20)),
    "pitch": ({"bins": 20, "pitch": True}, (4, 23)),
    "spectrogram": ({"kind": "spectrogram", "window": 640}, (4, 321)),
    "waveform": ({"kind": "waveform"}, (640,)),
}


def sounds(*lengths):
    """Rising tones in noise, with loud padding."""
    frames = max(lengths)
    time = torch.arange(frames * 640) / SAMPLE_RATE
    noise = torch.randn(len(lengths), len(time), generator=torch.Generator().manual_seed(0))
    x = (torch.sin(2 * torch.pi * (120 + 60 * time) * time) + 0.05 * noise).view(-1, frames, 640)
    present = torch.arange(frames) < torch.tensor(lengths)[:, None]
    return Stream(x.masked_fill(~present[..., None], 9), torch.tensor(lengths), present)


def fitted(options, clips):
    reader = AudioInput(AudioConfig(**options))
    reader.fit([clips])
    return reader.eval()


@pytest.mark.parametrize(("options", "shape"), KINDS.values(), ids=KINDS)
def test_a_clip_is_the_same_alone_in_a_batch_and_at_any_level(options, shape):
    batch = sounds(12, 7, 0)
    batch.present[1, 3] = False
    reader = fitted(options, batch)
    together = reader(batch).x
    alone = reader(Stream(batch.x[1:2, :7] / 8, batch.lengths[1:2], batch.present[1:2, :7])).x
    assert together.shape[2:] == reader.shape == shape
    torch.testing.assert_close(together[1:2, :7], alone, atol=1e-3, rtol=0)
    assert not together[~batch.present].any()


@pytest.mark.parametrize(("bins", "window"), [(1, 160), (40, 400), (80, 401), (128, 4096)])
def test_the_filterbank_is_librosas_without_fitting(bins, window):
    from librosa.filters import mel

    reader = AudioInput(AudioConfig(bins=bins, window=window))
    expected = mel(sr=SAMPLE_RATE, n_fft=window, n_mels=bins)
    np.testing.assert_allclose(reader.filters, expected, rtol=1e-6, atol=1e-12)


def test_stored_filters_replace_the_computed_ones():
    reader = AudioInput(AudioConfig(bins=20))
    reader.load_state_dict(reader.state_dict() | {"filters": torch.eye(20, 201)})
    reader.fit([sounds(5)])
    assert torch.equal(reader.filters, torch.eye(20, 201))


@pytest.mark.parametrize("kind", ["logmel", "spectrogram"])
def test_spectra_are_librosas(kind):
    from librosa.filters import mel

    clip = sounds(10)
    padded = np.pad(clip.x.flatten().numpy(), 200)
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:40]
    power = np.abs(np.fft.rfft(frames * np.hanning(401)[:-1])) ** 2
    if kind == "logmel":
        power = power @ mel(sr=SAMPLE_RATE, n_fft=400, n_mels=80).T
    features = fitted({"kind": kind}, clip).features(clip)[0].flatten(0, 1)
    np.testing.assert_allclose(features, np.log(power / power.max() + 1e-7), atol=2e-3)


def test_the_waveform_is_standardised_and_has_no_weights():
    clip = sounds(5)
    reader = fitted({"kind": "waveform"}, clip)
    expected = torch.nn.functional.layer_norm(clip.x, clip.x.shape, eps=1e-8)
    torch.testing.assert_close(reader(clip).x, expected)
    assert not reader.state_dict()


def test_frequency_masks_spare_the_pitch():
    torch.manual_seed(0)
    clips = sounds(*[5] * 16)
    reader = fitted({"pitch": True}, clips)
    masked = augmented(reader, clips, AugmentConfig(frequency_mask=1.0))
    changed = (reader(clips).x != masked).flatten(0, 2).any(0)
    assert changed.tolist() == [True] * 80 + [False] * 3


def test_pitch_beside_a_waveform_is_refused():
    with pytest.raises(UserError, match="a waveform takes no pitch"):
        validate(AudioConfig, {"kind": "waveform", "pitch": True}, "my.yaml")
