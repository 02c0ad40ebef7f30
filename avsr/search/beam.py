"""Batched, label-synchronous beam search over a weighted sum of scorers, as in ESPnet.

B is the number of clips, and K the number of hypotheses of each. A step never makes the CPU wait
for the GPU. The two synchronise every few steps, when finished clips are removed from the batch.
The end-of-sentence token, `END`, also serves as the start-of-sentence token.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.models.hypothesis import Hypothesis
from avsr.search.scorers import END, Scorer


def steps_between_syncs(device: torch.device) -> int:
    """How often a search checks its progress, which stalls a GPU. Results do not depend on it."""
    return 1 if device.type == "cpu" else 4


class Beams(NamedTuple):
    """K hypotheses of each of B clips."""

    scores: Tensor  # (B, K); -inf marks an unused beam entry
    tokens: Tensor  # (B, K, 1 + steps): starts with `END`, and is padded with `END`
    log_probs: Tensor  # (B, K, 1 + steps): each token's score from the first full scorer

    def of(self, clips: Tensor) -> "Beams":
        """The beams of the given clips only."""
        return Beams(*(each[clips] for each in self))

    def at(self, indices: Tensor, scores: Tensor) -> "Beams":
        """Select N hypotheses of each clip by (B, N) `indices`, and give them new scores."""
        indices = indices[..., None].expand(-1, -1, self.tokens.shape[2])
        return Beams(scores, self.tokens.gather(1, indices), self.log_probs.gather(1, indices))

    def to_hypotheses(self) -> list[list[Hypothesis]]:
        counts = (self.tokens != END).sum(2)
        return [
            [
                Hypothesis(tokens[1 : 1 + count], score, log_probs=log_probs[1 : 1 + count])
                for score, tokens, log_probs, count in zip(*clip, strict=True)
                if score > -math.inf
            ]
            for clip in zip(*(each.tolist() for each in (*self, counts)), strict=True)
        ]


class SearchState(NamedTuple):
    """The state of a beam search between two steps."""

    live: Beams  # the unfinished hypotheses
    parents: Tensor  # (B, K): the index of each live hypothesis's parent in the previous beam
    ended: Beams  # the n best finished hypotheses, best first
    tokens_left: Tensor  # (B, 1)


@dataclass(frozen=True)
class BeamSearch:
    """Beam search with full and partial scorers.

    The `full_scorers` score every possible next token. The `pre_beam` best tokens of each
    hypothesis, and the end of the sentence, are then also scored by the `partial_scorers`, which
    are more costly. The `beam` best of these extensions are kept.

    With `length_normalised`, as in fairseq, finished hypotheses are ranked by their score per
    token, none is empty, and the search stops when `beam` of them have finished.
    """

    full_scorers: Sequence[Scorer]
    partial_scorers: Sequence[Scorer]
    beam: int
    pre_beam: int | None = None
    nbest: int = 1
    length_normalised: bool = False

    def __call__(self, limits: Tensor) -> list[list[Hypothesis]]:
        """Return each clip's `nbest` hypotheses, best first.

        `limits` is (B,): each clip's maximum number of tokens, at which a hypothesis is ended.
        """
        state, clips = self.start(limits), list(range(len(limits)))
        steps_left, results = int(limits.max()), dict[int, list[Hypothesis]]()
        while True:
            for _ in range(max(1, min(steps_left, steps_between_syncs(limits.device)))):
                state, steps_left = self.step(state), steps_left - 1
            alive = (state.live.scores > -math.inf).sum(1)
            counts: list[int] = alive.tolist()
            if done := [clip for clip, count in zip(clips, counts, strict=True) if not count]:
                results.update(zip(done, state.ended.of(alive == 0).to_hypotheses(), strict=True))
                if not (clips := [clip for clip in clips if clip not in results]):
                    return [results[clip][: self.nbest] for clip in range(len(results))]
                state = self._select_clips(state, alive.nonzero()[:, 0])
            if min(filter(None, counts)) < state.parents.shape[1]:
                state = _shrink_beam(state, max(counts))
            for scorer in (*self.full_scorers, *self.partial_scorers):
                scorer.forget(state.parents)  # frees cached states that no hypothesis needs

    def start(self, limits: Tensor) -> SearchState:
        """The initial state, with one empty hypothesis for each clip."""
        scores = torch.zeros(len(limits), 1, device=limits.device)
        live = Beams(scores, torch.full_like(limits, END)[:, None, None], scores[..., None])
        first_index = limits.new_zeros(
            len(limits), self.beam if self.length_normalised else self.nbest
        )
        ended = live.at(first_index, scores.new_full(first_index.shape, -math.inf))
        return SearchState(live, first_index[:, :1], ended, limits[:, None])

    def step(self, state: SearchState) -> SearchState:
        """Extend every live hypothesis by one token, and collect those that end."""
        extended, parents = self._extend(state.live, state.parents)
        tokens_left = state.tokens_left - 1
        stops = (extended.tokens[..., -1] == END) | (tokens_left <= 0)
        final = extended.scores.where(stops, -math.inf)
        if self.length_normalised:  # of twice `beam` extensions, `beam` may end and `beam` go on
            final = final / (extended.tokens.shape[2] - 1)
            final[:, self.beam :] = -math.inf
            stops = stops | ((~stops).cumsum(1) > self.beam)
        ended = _best(state.ended, extended._replace(scores=final))
        stops = stops | self._pruned(extended.scores, ended.scores[:, -1:], tokens_left)
        scores = extended.scores.masked_fill(stops, -math.inf)
        return SearchState(extended._replace(scores=scores), parents, ended, tokens_left)

    def _pruned(self, scores: Tensor, last_ended: Tensor, tokens_left: Tensor) -> Tensor:
        """Which live hypotheses to give up, given the score of the last of the finished ones."""
        if self.length_normalised:
            return last_ended > -math.inf
        # These can no longer beat the finished ones, so pruning them changes no result.
        max_gain = sum(
            each.weight * each.max_token_score
            for each in (*self.full_scorers, *self.partial_scorers)
        )
        return (scores + max_gain * tokens_left if max_gain else scores) <= last_ended

    def _extend(self, live: Beams, parents: Tensor) -> tuple[Beams, Tensor]:
        """Each clip's best extensions, best first, and the (B, K) indices of their parents."""
        (first, *others), tokens = self.full_scorers, live.tokens[..., -1]
        log_probs = first.step(tokens, parents)
        total = first.weight * log_probs
        for scorer in others:
            total.add_(scorer.step(tokens, parents), alpha=scorer.weight)
        if self.pre_beam and self.pre_beam < total.shape[2]:
            candidates, total = _pre_beam(total, self.pre_beam)
        else:
            candidates = None
        for scorer in self.partial_scorers:
            total.add_(scorer.step_among(tokens, parents, candidates), alpha=scorer.weight)

        # Scorers may return NaN or +inf for unused beam entries.
        total.add_(live.scores[..., None]).nan_to_num_(-math.inf, -math.inf, -math.inf)
        if self.length_normalised and live.tokens.shape[2] == 1:
            total[..., END] = -math.inf
        width = self.beam * (1 + self.length_normalised)
        scores, indices = total.flatten(1).topk(min(width, total.shape[1:].numel()))
        parents = indices // total.shape[2]
        tokens = (
            indices % total.shape[2]
            if candidates is None
            else candidates.flatten(1).gather(1, indices)
        )
        chosen = log_probs.flatten(1).gather(1, tokens.add(parents, alpha=log_probs.shape[2]))
        before = live.at(parents, scores)
        tokens = torch.cat([before.tokens, tokens[..., None]], 2)
        return Beams(scores, tokens, torch.cat([before.log_probs, chosen[..., None]], 2)), parents

    def _select_clips(self, state: SearchState, clips: Tensor) -> SearchState:
        for scorer in (*self.full_scorers, *self.partial_scorers):
            scorer.keep(clips)
        live, parents, ended, tokens_left = state
        return SearchState(live.of(clips), parents[clips], ended.of(clips), tokens_left[clips])


def _pre_beam(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The (B, K, 1 + count) candidates, `END` and the best tokens, and their scores."""
    best, best_tokens = scores.topk(count, sorted=False)
    best = torch.cat([scores[..., END, None], best.masked_fill_(best_tokens == END, -math.inf)], 2)
    return F.pad(best_tokens, (1, 0), value=END), best


def _best(ended: Beams, extended: Beams) -> Beams:
    """Merge newly ended hypotheses into the n-best list. Ties go to the one that ended first."""
    padded = ended.scores, F.pad(ended.tokens, (0, 1), value=END), F.pad(ended.log_probs, (0, 1))
    both = Beams(*(torch.cat(pair, 1) for pair in zip(padded, extended, strict=True)))
    scores, indices = both.scores.sort(dim=1, descending=True, stable=True)
    return both.at(indices[:, : ended.scores.shape[1]], scores[:, : ended.scores.shape[1]])


def _shrink_beam(state: SearchState, width: int) -> SearchState:
    """Reduce the beams to `width` entries.

    An unused entry copies a live hypothesis, so that the decoder's cache for it can be freed.
    """
    scores, indices = state.live.scores.topk(width)
    indices = indices.where(scores > -math.inf, indices[:, :1])
    live, parents = state.live.at(indices, scores), state.parents.gather(1, indices)
    return state._replace(live=live, parents=parents)
