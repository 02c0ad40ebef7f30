import pytest
from hypothesis import given
from hypothesis import strategies as st

from avsr.score.results import lip_gain

FUSED = {5.0: 2.0, 0.0: 4.0, -5.0: 8.0, -10.0: 20.0}


@pytest.mark.parametrize(
    ("snr", "audio", "gain"),
    [
        (0, 14, "7.5"),
        (0, 20, "10.0"),
        (0, 4, "0.0"),
        (0, 3, "-2.5"),
    ],
)
def test_known_gains(snr, audio, gain):
    assert str(lip_gain(FUSED, snr, audio)) == gain


@pytest.mark.parametrize(
    ("snr", "audio", "db", "bound", "shown"),
    [
        (5, 21, 15, "over", "positive"),
        (0, 1, -5, "under", "negative"),
        (-10, 90, 0, "over", "positive"),
    ],
)
def test_a_gain_beyond_the_curve_has_a_bound_and_shows_only_its_sign(snr, audio, db, bound, shown):
    gain = lip_gain(FUSED, snr, audio)
    assert (gain.db, gain.bound, str(gain)) == (db, bound, shown)


def test_two_curves_at_chance_have_no_gain():
    assert str(lip_gain(dict.fromkeys(FUSED, 100), 5, 100)) == "0.0"


@given(st.floats(-15, 15), st.sampled_from(list(FUSED)))
def test_a_shifted_line_gives_its_shift_or_a_true_bound(shift, snr):
    gain = lip_gain({level: 50 - 2 * (level + shift) for level in FUSED}, snr, 50 - 2 * snr)
    assert -10 <= snr - gain.db <= 5
    if gain.bound:
        assert shift > gain.db if gain.bound == "over" else shift < gain.db
    else:
        assert gain.db == pytest.approx(shift, abs=1e-9)
