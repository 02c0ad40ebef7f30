"""A few steps that are timed and then undone, to foretell how long training will take."""

from itertools import islice
from time import monotonic
from typing import Any

import torch
from lightning.fabric.utilities import move_data_to_device

from avsr.models.device import uses_bfloat16
from avsr.train.config import TrainConfig
from avsr.train.feed import Feed
from avsr.train.optimizer import make_optimizer
from avsr.train.task import Task

_SHARE = 0.02  # of a run's batches, at most
_MOST_BATCHES, _MOST_SECONDS = 30, 10
_SLOW_BATCHES = 6  # that are taken however long they last, since the first ones may compile


def expected_seconds(
    task: Task[Any], config: TrainConfig, feed: Feed, device: torch.device
) -> float | None:
    """From batches of the last epoch, past any curriculum. None if the run is too short."""
    plans, epochs = feed.sampler, len(feed.sampler.limits)
    batches = sum(map(plans.batches, range(epochs))) / plans.ranks
    plans.start(epochs - 1)
    count = min(_MOST_BATCHES, int(_SHARE * batches), len(plans))
    if count < 2:
        return None
    model, bfloat16 = task.model, uses_bfloat16(config.precision, device)
    before = {key: value.to("cpu", copy=True) for key, value in model.state_dict().items()}
    task.move(device)
    optimizer, ends = make_optimizer(model.to(device), config), list[float]()
    # Twice over: the first pass reads the clips, plans kernels and claims memory.
    twice = (batch for _ in range(2) for batch in islice(feed.batches(), count // 2))
    for number, batch in enumerate(twice):
        # Without a cache, as in Lightning, or compiled blocks would be compiled again.
        with torch.autocast(device.type, torch.bfloat16, bfloat16, cache_enabled=False):
            loss = task.loss(move_data_to_device(batch, device), None)
        loss.backward()
        if number % feed.turns == 0:
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # waits for a GPU
        ends.append(monotonic())
        if len(ends) >= _SLOW_BATCHES and ends[-1] - ends[0] > _MOST_SECONDS:
            break
    model.zero_grad()
    model.load_state_dict(before)
    timed = ends[(len(ends) - 1) // 2 :]
    return batches * (timed[-1] - timed[0]) / (len(timed) - 1)


def duration(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"about {minutes} min" if minutes < 100 else f"about {minutes / 60:.1f} h"
