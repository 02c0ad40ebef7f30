"""The most likely CTC path, either unconstrained (greedy search) or through an automaton."""

import numpy as np

from avsr.models.hypothesis import Hypothesis
from avsr.search.automaton import Automaton
from avsr.text.tokenizer import BLANK


def greedy(log_probs: np.ndarray) -> Hypothesis:
    """Take the most likely label of each of T frames, from (T, vocabulary) log-probabilities."""
    return Hypothesis(collapse(log_probs.argmax(1)), float(log_probs.max(1).sum()))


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
        # The predecessors of each state. A repeated token needs a blank in between.
        sources = at_node + [
            [state, *(each for each in at_node[arc.source] if self.labels[each] != arc.token)]
            for state, arc in enumerate(arcs, nodes)
        ]
        width = max(map(len, sources))
        self.sources = np.array([row + row[:1] * (width - len(row)) for row in sources])
        self.finals = np.array([state for node in automaton.finals for state in at_node[node]])

    def __call__(self, log_probs: np.ndarray) -> Hypothesis:
        """Search (T, vocabulary) log-probabilities. If no sentence fits, the score is -inf."""
        scores = np.full((len(log_probs) + 1, len(self.labels)), -np.inf)
        scores[0, 0] = 0
        for frame, emitted in enumerate(log_probs[:, self.labels]):
            scores[frame + 1] = scores[frame][self.sources].max(1) + emitted
        state = self.finals[scores[-1, self.finals].argmax()]
        score = float(scores[-1, state])
        if score == -np.inf:
            return Hypothesis([], score)
        states = np.empty(len(log_probs), int)
        for frame in reversed(range(len(log_probs))):
            states[frame], sources = state, self.sources[state]
            state = sources[scores[frame, sources].argmax()]
        return Hypothesis(collapse(self.labels[states]), score)


def collapse(labels: np.ndarray) -> list[int]:
    """The tokens of a CTC path of (T,) labels: repeats are merged, and then blanks are dropped."""
    merged = labels[np.diff(labels, prepend=-1) != 0]
    return merged[merged != BLANK].tolist()
