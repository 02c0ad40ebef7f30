"""The most likely CTC path, either unconstrained (greedy search) or through an automaton."""

from typing import NamedTuple

import numpy as np

from avsr.search.automaton import Automaton
from avsr.text.tokenizer import BLANK


class BestPath(NamedTuple):
    """A CTC path after its blanks and repeats are collapsed. `score` is its log-probability."""

    tokens: list[int]
    spans: list[tuple[int, int]]  # each token's first frame, and the frame after its last
    score: float


def greedy(log_probs: np.ndarray) -> BestPath:
    """Take the most likely label of each frame of (T, vocabulary) log-probabilities."""
    labels = log_probs.argmax(1)
    return collapse(labels, labels, float(log_probs.max(1).sum()))


class Viterbi:
    """Exact search for the best CTC path that an automaton accepts.

    There is a blank state for each node of the automaton, followed by a token state for each arc.
    """

    def __init__(self, automaton: Automaton) -> None:
        nodes, arcs = automaton.nodes, automaton.arcs
        self.labels = np.array([BLANK] * nodes + [arc.token for arc in arcs])
        at_node = [[node] for node in range(nodes)]  # the states that end at each node
        for state, arc in enumerate(arcs, nodes):
            at_node[arc.target].append(state)
        # A repeated token needs a blank in between.
        sources = at_node + [
            [state, *(each for each in at_node[arc.source] if self.labels[each] != arc.token)]
            for state, arc in enumerate(arcs, nodes)
        ]
        width = max(map(len, sources))
        self.sources = np.array([row + row[:1] * (width - len(row)) for row in sources])
        self.finals = np.array([state for node in automaton.finals for state in at_node[node]])

    def __call__(self, log_probs: np.ndarray) -> BestPath:
        """Search (T, vocabulary) log-probabilities. If no sentence fits, the score is -inf."""
        scores = np.full((len(log_probs) + 1, len(self.labels)), -np.inf)
        scores[0, 0] = 0
        for frame, emitted in enumerate(log_probs[:, self.labels]):
            scores[frame + 1] = scores[frame][self.sources].max(1) + emitted
        state = self.finals[scores[-1, self.finals].argmax()]
        score = float(scores[-1, state])
        if score == -np.inf:
            return BestPath([], [], score)
        states = np.empty(len(log_probs), int)
        for frame in reversed(range(len(log_probs))):
            states[frame], sources = state, self.sources[state]
            state = sources[scores[frame, sources].argmax()]
        return collapse(states, self.labels[states], score)


def collapse(states: np.ndarray, labels: np.ndarray, score: float) -> BestPath:
    """Turn each run of one state into a token, and drop the blanks. Both arrays are (T,)."""
    starts = np.flatnonzero(np.diff(states, prepend=-1)).tolist()
    runs = zip(starts, [*starts[1:], len(states)], strict=True)
    spans = [(start, end) for start, end in runs if labels[start] != BLANK]
    return BestPath([int(labels[start]) for start, _ in spans], spans, score)
