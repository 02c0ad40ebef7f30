"""Dynamic time warping (DTW) of one recording against the templates of all phrases at once."""

from collections.abc import Sequence

import numpy as np

STEP_COSTS = 0.12, 0.0, 0.12, 0.36  # of moving on by 0 to 3 states in a frame
EDGE_COST = 0.15  # of each state that is left out at a phrase's start or end


class Chains:
    """Each phrase is a left-to-right chain of states, and the chains are concatenated.

    Every method takes `costs` of shape (frames, states): the cost of each frame in each state.
    """

    def __init__(self, lengths: Sequence[int] | np.ndarray) -> None:
        self.firsts = np.cumsum(lengths) - lengths  # the index of each phrase's first state
        self.phrase = np.repeat(np.arange(len(lengths)), lengths)  # each state's phrase index
        self._states, steps = np.arange(len(self.phrase)), np.arange(len(STEP_COSTS))[:, None]
        place = self._states - self.firsts[self.phrase]
        self._entering = EDGE_COST * place
        self._leaving = EDGE_COST * (np.repeat(lengths, lengths) - 1 - place)
        self._sources = (self._states - steps).clip(0)
        self._steps = np.where(place >= steps, np.array(STEP_COSTS)[:, None], np.inf)

    def totals(self, costs: np.ndarray, jump: float = np.inf) -> np.ndarray:
        """The cost of the best path that ends in each phrase.

        At a cost of `jump`, a path may also move to any state of any phrase.
        """
        total = self._entering + costs[0]
        for row in costs[1:]:
            total = (
                np.minimum((total[self._sources] + self._steps).min(0), total.min() + jump) + row
            )
        return np.minimum.reduceat(total + self._leaving, self.firsts)

    def path(self, costs: np.ndarray) -> np.ndarray:
        """Each frame's state on the best path."""
        total, steps = self._entering + costs[0], []
        for row in costs[1:]:
            options = total[self._sources] + self._steps
            steps.append(options.argmin(0))
            total = options.min(0) + row
        path = [(total + self._leaving).argmin()]
        for step in reversed(steps):
            path.append(path[-1] - step[path[-1]])
        return np.array(path[::-1])

    def spans(self, costs: np.ndarray, count: int) -> list[tuple[int, int]]:
        """The frame ranges of the `count` best phrases, by subsequence DTW.

        A path may begin and end at any frame. Skipped frames cost nothing, so matching frames must
        have negative costs.
        """
        total, best = np.full((2, len(self._states)), np.inf)
        began, spans = np.zeros_like(self._states), np.zeros((len(self._states), 2), int)
        for frame, row in enumerate(costs):
            options = total[self._sources] + self._steps
            total, step = options.min(0), options.argmin(0)
            began = np.where(self._entering < total, frame, began[self._states - step])
            total = np.minimum(total, self._entering) + row
            better = total + self._leaving < best
            best[better] = (total + self._leaving)[better]
            spans[better, 0], spans[better, 1] = began[better], frame + 1
        order = best.argsort(kind="stable")
        leaders = order[np.sort(np.unique(self.phrase[order], return_index=True)[1])]
        return [(start, end) for start, end in spans[leaders[:count]].tolist()]
