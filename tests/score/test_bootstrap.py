import numpy as np
import pytest

from avsr.score.bootstrap import RateCounts, paired


def systems(seed, size=300, lead=0.004):
    """Two systems that find the same utterances hard."""
    rng = np.random.default_rng(seed)
    words = rng.integers(1, 20, size)
    shared = rng.binomial(words, rng.beta(1, 5, size))
    return [
        RateCounts(shared + rng.binomial(words, rate), words, False) for rate in (0.02, 0.02 - lead)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_the_plain_bootstrap(seed):
    a, b = systems(seed)
    rows = np.random.default_rng(9).integers(300, size=(10_000, 300))
    plain = 100 * (b.counted[rows].sum(1) - a.counted[rows].sum(1)) / a.trials[rows].sum(1)
    found = paired(a, b)
    assert found.interval == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.05)
    tail = min((plain <= 0).mean(), (plain >= 0).mean())
    assert found.p_value == pytest.approx(min(2 * tail, 1), abs=0.04)


def test_the_order_only_changes_the_sign():
    a, b = systems(0, lead=0.02)
    there, back = paired(a, b), paired(b, a)
    assert (there.verdict, back.verdict, there.p_value) == ("better", "worse", back.p_value)
    assert there.interval == pytest.approx([-end for end in back.interval[::-1]])
    scores = (each._replace(more_is_better=True) for each in (a, b))
    assert paired(*scores).verdict == "worse"


def test_equal_systems_are_no_different():
    a, _ = systems(0)
    found = paired(a, a)
    assert (found.interval, found.p_value, found.verdict) == ((0, 0), 1, "no different")


@pytest.mark.parametrize(
    ("size", "verdict"), [(1, "no different"), (5, "no different"), (6, "better")]
)
def test_a_handful_of_clips_proves_nothing(size, verdict):
    ones = np.ones(size, int)
    assert (
        paired(RateCounts(ones, ones, False), RateCounts(0 * ones, ones, False)).verdict == verdict
    )
