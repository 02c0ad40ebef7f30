import numpy as np
import pytest

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.units import AcousticUnits
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from tests.data.clips import make_clips, write_store


def test_frames_that_sound_alike_share_a_unit_in_any_clip(tmp_path):
    time = np.arange(20 * SAMPLES_PER_FRAME)
    tones = [(8000 * np.sin(time * rate)).astype(np.int16) for rate in (0.2, 1.5)]
    sounds = {"clip0": np.concatenate(tones), "clip2": np.concatenate(tones[::-1])}
    mouths = {f"clip{number}": np.zeros((40, 1, 3), np.uint8) for number in range(3)}
    store, train = write_store(tmp_path, mouths, sounds), Utterances.of(make_clips(2, 0)[0])
    units = AcousticUnits(store, train, 2, seed=0)
    low, high = units["clip0"][[10, 30]]
    assert low != high and list(units) == list(sounds) and units.get("clip1") is None
    assert units["clip2"][2:18].tolist() == [high] * 16
    assert units["clip2"][22:38].tolist() == [low] * 16
    with pytest.raises(UserError, match="too little sound for 41 units"):
        AcousticUnits(store, train, 41, seed=0)
