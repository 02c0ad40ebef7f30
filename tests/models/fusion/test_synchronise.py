import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.batch import Stream
from avsr.models.fusion.gated_sum import GatedSum, estimate_delays

DIMS = {"video": 16, "audio": 16}


def pair(delays):
    """Clips of 40 frames and less, whose sound is the lips plus noise, and late by `delays`."""
    torch.manual_seed(0)
    lengths = 40 - 3 * torch.arange(len(delays))
    lips = Stream(
        torch.randn(len(delays), 40, 16) + 5, lengths, torch.arange(40) < lengths[:, None]
    )
    sound = lips.replace(lips.x + torch.randn_like(lips.x))
    return lips, sound, sound.delayed(torch.tensor(delays))


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=4))
def test_sound_that_is_out_of_step_is_fused_as_if_it_were_not(delays):
    lips, sound, late = pair(delays)
    assert estimate_delays(lips, late, 6).tolist() == [-delay for delay in delays]
    block = GatedSum(DIMS, synchronise=6).eval()
    fused, synchronised = (
        block(block.synchronised({"video": lips, "audio": x}))[:, 6:24] for x in (late, sound)
    )
    torch.testing.assert_close(fused, synchronised)


def test_sound_stays_where_it_is_without_lips():
    lips, _, late = pair([4, -4])
    unseen = lips._replace(present=torch.zeros_like(lips.present))
    assert estimate_delays(unseen, late, 6).tolist() == [0, 0]
