import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.augment.span_masks import mask_spans
from avsr.data.batch import IGNORE
from avsr.data.config import MaskedPredictionConfig
from avsr.data.example import Example


def masked(frames, seed):
    """Each frame of each array holds its own number, counted from 1."""
    numbers = np.arange(1, frames + 1)
    arrays = {"video": numbers, "units": numbers, "audio": numbers[:, None].astype(np.float32)}
    rng = np.random.default_rng(seed)
    return numbers, mask_spans(Example("a", arrays), MaskedPredictionConfig(), rng).arrays


@given(st.integers(1, 80), st.integers(0, 100))
def test_a_frame_has_a_target_just_where_a_stream_is_masked(frames, seed):
    numbers, arrays = masked(frames, seed)
    hidden = (arrays["video"] != numbers) | (arrays["audio"][:, 0] == 0)
    assert arrays["units"].tolist() == np.where(hidden, numbers, IGNORE).tolist()
    assert set(arrays["video"]) <= set(numbers) and arrays["audio"].dtype == np.float32


def test_overlapping_masks_cover_the_share_that_chance_gives():
    numbers, arrays = masked(20_000, 0)
    assert abs((arrays["audio"] == 0).mean() - (1 - np.exp(-0.8))) < 0.02
    assert abs((arrays["video"] != numbers).mean() - (1 - np.exp(-0.3))) < 0.02
