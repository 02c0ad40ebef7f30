"""The most likely CTC path: free (greedy search), or through an automaton (Viterbi search)."""

from typing import NamedTuple

import numpy as np

from avsr.search.automaton import Automaton
from avsr.text.tokenizer import BLANK


class Path(NamedTuple):
    tokens: list[int]
    spans: list[tuple[int, int]]  # each token's first frame, and the frame after its last
    score: float


def greedy(log_probs: np.ndarray) -> Path:
    """From (T, vocabulary) log-probabilities."""
    labels = log_probs.argmax(1)
    return collapse(labels, labels, float(log_probs.max(1).sum()))


class Viterbi:
    """The exact best path. Its states are a blank for each node, then the token of each arc."""

    def __init__(self, automaton: Automaton) -> None:
        nodes, arcs = automaton.nodes, automaton.arcs
        self.labels = np.array([BLANK] * nodes + [arc.token for arc in arcs])
        at_node = [[node] for node in range(nodes)]  # the states that end at each node
        for state, arc in enumerate(arcs, nodes):
            at_node[arc.target].append(state)
        # A token follows itself only through a blank.
        sources = at_node + [
            [state, *(each for each in at_node[arc.source] if self.labels[each] != arc.token)]
            for state, arc in enumerate(arcs, nodes)
        ]
        width = max(map(len, sources))
        self.sources = np.array([row + row[:1] * (width - len(row)) for row in sources])
        self.finals = np.array([state for node in automaton.finals for state in at_node[node]])

    def __call__(self, log_probs: np.ndarray) -> Path:
        """From (T, vocabulary) log-probabilities. No tokens if the clip is too short for any."""
        scores = np.full((len(log_probs) + 1, len(self.labels)), -np.inf)
        scores[0, 0] = 0
        for frame, emitted in enumerate(log_probs[:, self.labels]):
            scores[frame + 1] = scores[frame][self.sources].max(1) + emitted
        state = self.finals[scores[-1, self.finals].argmax()]
        score = float(scores[-1, state])
        if score == -np.inf:
            return Path([], [], score)
        states = np.empty(len(log_probs), int)
        for frame in reversed(range(len(log_probs))):
            states[frame], sources = state, self.sources[state]
            state = sources[scores[frame, sources].argmax()]
        return collapse(states, self.labels[states], score)


def collapse(states: np.ndarray, labels: np.ndarray, score: float) -> Path:
    """From each frame's state and its label: a token for each run of one state."""
    starts = np.flatnonzero(np.diff(states, prepend=-1)).tolist()
    runs = zip(starts, [*starts[1:], len(states)], strict=True)
    spans = [(start, end) for start, end in runs if labels[start] != BLANK]
    return Path([int(labels[start]) for start, _ in spans], spans, score)
