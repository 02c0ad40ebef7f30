"""Voice activity detection."""

import numpy as np
import pytest

from avsr.media.audio import read_audio
from avsr.transcribe.frames import _audio_frames
from avsr.transcribe.voice import VoiceDetector


@pytest.mark.parametrize(
    ("seconds", "mute"), [("00", "11"), ("1001", "0000"), ("10", "00"), ("1000001", "0111110")]
)
def test_long_digital_silence_is_left_to_the_lips(seconds, mute):
    voice = np.array(
        [x for _, x in _audio_frames(np.full(16000, 0.1 * int(x), "f") for x in seconds)]
    )
    assert np.array_equal(np.isnan(voice), np.repeat([x == "1" for x in mute], 25))


def test_speech_is_detected_at_any_level_and_wind_is_not(real_data):
    def chances(path, gain=1.0):
        detector, samples = VoiceDetector(), gain * read_audio(real_data / path)[:32000]
        return np.concatenate([detector(block) for block in samples.reshape(2, 25, 640)])

    for gain in (1, 0.002):
        speech = chances("awkward/source.mpg", gain)  # from frame 14 on
        assert speech[:10].max() < 0.5 < 0.9 < np.median(speech[18:])
    assert chances("noise/wind.ogg").max() < 0.5
