import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.train.config import CurriculumStage, TrainConfig
from avsr.train.epochs import EpochHistory


def run(losses, **settings):
    """The epochs run, and the weight kept, where an epoch's weight is its number squared."""
    epochs = EpochHistory(TrainConfig(**settings), len(losses), tolerance=1)
    for number, loss in enumerate(losses, 1):
        epochs.figures.append({"dev_loss": loss} if loss else {})
        epochs.select({"weight": torch.tensor(float(number**2))})
        if epochs.stopped_early:
            break
    return number, float(epochs.selected_weights["weight"])


@given(st.permutations(range(1, 10)), st.integers(1, 11), st.none() | st.integers(1, 5))
def test_the_kept_weights_are_those_that_a_run_with_every_copy_would_choose(
    losses, average, patience
):
    bests = [1 + np.argmin(losses[:end]) for end in range(1, 10)]
    stops = [x for x in range(1, 10 - average) if patience and x - bests[x - 1] >= patience]
    end = min(stops, default=9)
    if stops or average == 1:
        chosen = np.arange(bests[end - 1], end + 1)[:average]
    else:
        chosen = np.arange(1, 10)[-average:]
    expected = end, pytest.approx((chosen**2).mean())
    assert run(losses, average=average, patience=patience) == expected


def test_patience_begins_after_the_curriculum_and_needs_a_dev_set():
    curriculum = (CurriculumStage(epochs=3, max_frames=50),)
    assert run([1, 5, 6, 4, 7, 8, 9], patience=1, curriculum=curriculum)[0] == 5
    assert run([None] * 4, patience=1) == (4, 16)


@pytest.mark.parametrize(
    ("clips", "epochs"), [(1000, 40), (4000, 20), (250, 80), (3, 127), (10**7, 1)]
)
def test_auto_fits_the_epochs_to_the_clips_and_a_number_stays(clips, epochs):
    assert len(TrainConfig(epochs="auto").epoch_frame_limits(clips)) == epochs
    assert len(TrainConfig(epochs=7, auto_epochs=60).epoch_frame_limits(clips)) == 7
