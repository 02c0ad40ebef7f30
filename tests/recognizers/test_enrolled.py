from itertools import product

import numpy as np
import pytest

from avsr.face.spec import CropSpec
from avsr.recognizers.enrolled.motion import fill_missing_frames, gestures, lip_movement
from avsr.recognizers.enrolled.warping import EDGE_COST, STEP_COSTS, Chains
from tests.recognizers.mouths import mouthed


def best_path(costs):
    """Of one chain, by trying every path."""
    frames, states = costs.shape

    def total(path):
        steps = np.diff(path)
        if ((steps < 0) | (steps >= len(STEP_COSTS))).any():
            return np.inf
        edges = EDGE_COST * (path[0] + states - 1 - path[-1])
        return costs[range(frames), path].sum() + sum(STEP_COSTS[x] for x in steps) + edges

    return min((total(path), path) for path in product(range(states), repeat=frames))


@pytest.mark.parametrize("seed", range(6))
def test_warping_equals_trying_every_path(seed):
    rng = np.random.default_rng(seed)
    lengths, frames = rng.integers(1, 6, 3), rng.integers(1, 5)
    costs, chains = rng.uniform(-0.6, 1, (frames, lengths.sum())), Chains(lengths)
    own = np.split(costs, chains.firsts[1:], 1)
    totals, paths = zip(*map(best_path, own), strict=True)
    best = np.argmin(totals)
    assert chains.totals(costs) == pytest.approx(totals)
    assert tuple(chains.path(costs) - chains.firsts[best]) == paths[best]
    spans = [(start, end) for end in range(frames + 1) for start in range(end)]
    leaders = sorted(min((best_path(x[a:b])[0], (a, b)) for a, b in spans) for x in own)
    assert chains.spans(costs, 2) == [span for _, span in leaders[:2]]


def test_a_path_with_jumps_may_change_phrase():
    costs = 1 - np.eye(4)[[0, 3]]
    assert Chains([2, 2]).totals(costs, jump=0.1).min() == pytest.approx(0.1)


def test_a_shaken_camera_and_changing_light_are_not_speech():
    still = mouthed("", 0, tail=30)
    shaken = np.stack([np.roll(x, at // 3 % 2, 0) * (1 - at / 80) for at, x in enumerate(still)])
    typical = lip_movement(mouthed("aoi", 0), CropSpec()).max()
    assert not gestures(shaken, lip_movement(shaken, CropSpec()), typical)


def test_only_a_long_pause_separates_phrases():
    crops = np.concatenate(
        [mouthed("ao", 0, 20, 10), mouthed("i", 0, 0, 30), mouthed("a", 0, 0, 9)]
    )
    movement = lip_movement(crops, CropSpec())
    first, second = gestures(crops, movement, movement.max())
    assert first.start + first.moving[0] == pytest.approx(20, abs=2)
    assert second.start + second.moving[1] == pytest.approx(len(crops) - 9, abs=2)


def test_frames_with_no_face_repeat_one_that_has():
    assert fill_missing_frames(np.arange(5), np.array([0, 1, 0, 1, 0], bool)).tolist() == [
        1,
        1,
        1,
        3,
        3,
    ]
