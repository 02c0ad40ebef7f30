"""Beam search, a token at a time, over a weighted sum of scorers and a batch of clips."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.search.scorers import END, Scorer


class Hypothesis(NamedTuple):
    score: float
    tokens: tuple[int, ...] = ()
    log_probs: tuple[float, ...] = ()  # of each token, according to the first scorer
    parent: int = 0  # its place in the beam before its last token


@dataclass(frozen=True)
class BeamSearch:
    """Each hypothesis is extended by the `pre_beam` tokens that the `proposers` like best, or ends.

    Of these extensions the `beam` best, by the `judges`' scores as well, are kept.
    """

    proposers: Sequence[Scorer]
    judges: Sequence[Scorer]
    beam: int
    pre_beam: int | None = None
    nbest: int = 1

    def __call__(self, limits: Tensor) -> list[list[Hypothesis]]:
        """Each clip's best hypotheses. One that reaches the clip's limit of tokens just stops."""
        scorers, device = [*self.proposers, *self.judges], limits.device
        gain = sum(scorer.weight * scorer.ceiling for scorer in scorers)
        tokens_left: list[int] = limits.tolist()
        ended: list[list[Hypothesis]] = [[] for _ in tokens_left]
        beams = {clip: [Hypothesis(0.0)] for clip in range(len(ended))}
        while beams:
            going_on = {}
            for clip, extensions in zip(beams, self._extend(beams, device), strict=True):
                tokens_left[clip] -= 1
                live: list[Hypothesis] = []
                for each in extensions:
                    if each.tokens[-1] == END:
                        ended[clip].append(
                            Hypothesis(each.score, each.tokens[:-1], each.log_probs[:-1])
                        )
                    else:
                        (live if tokens_left[clip] > 0 else ended[clip]).append(each)
                ended[clip] = sorted(ended[clip], key=lambda each: -each.score)[: self.nbest]
                # Whatever takes the place of a hypothesis that cannot win is no better than it, so
                # dropping these changes no result.
                to_beat = ended[clip][-1].score if len(ended[clip]) == self.nbest else -math.inf
                if live := [h for h in live if h.score + gain * tokens_left[clip] > to_beat]:
                    going_on[clip] = live
            if 0 < len(going_on) < len(beams):
                rows = [row for row, clip in enumerate(beams) if clip in going_on]
                for scorer in scorers:
                    scorer.keep(torch.tensor(rows, device=device))
            beams = going_on
        return ended

    def _extend(
        self, beams: dict[int, list[Hypothesis]], device: torch.device
    ) -> list[list[Hypothesis]]:
        """Each clip's best extensions, the best first."""
        # Short beams are filled with copies that cannot win, so scorers see only real prefixes.
        width = max(map(len, beams.values()))
        rows = [
            beam + [beam[0]._replace(score=-math.inf)] * (width - len(beam))
            for beam in beams.values()
        ]
        moves = [[(h.tokens[-1] if h.tokens else END, h.parent) for h in row] for row in rows]
        tokens, parents = torch.tensor(moves, device=device).unbind(2)
        so_far = torch.tensor([[h.score for h in row] for row in rows], device=device)

        first, *others = self.proposers
        log_probs = first.step(tokens, parents)
        total = first.weight * log_probs
        for scorer in others:
            total.add_(scorer.step(tokens, parents), alpha=scorer.weight)
        among = torch.arange(total.shape[2], device=device)
        if self.pre_beam and self.pre_beam < len(among):
            among, total = _shortlist(total, self.pre_beam)
        for scorer in self.judges:
            total.add_(scorer.step_among(tokens, parents, among), alpha=scorer.weight)

        total = total.add_(so_far[..., None]).flatten(1)
        best, places = total.topk(min(self.beam, total.shape[1]))
        parents, tokens = places // len(among), among[places % len(among)]
        chosen = log_probs.flatten(1).gather(1, parents * log_probs.shape[2] + tokens)
        columns = (best, parents, tokens, chosen)
        return [
            [
                Hypothesis(score, (*row[at].tokens, token), (*row[at].log_probs, log_prob), at)
                for score, at, token, log_prob in zip(*found, strict=True)
                if score > -math.inf
            ]
            for row, *found in zip(rows, *(each.tolist() for each in columns), strict=True)
        ]


def _shortlist(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The tokens that any hypothesis goes on with, and their scores: -inf for the others'."""
    liked = F.pad(scores.topk(count, sorted=False).indices, (1, 0), value=END)
    among, places = liked.unique(return_inverse=True)
    kept = scores.new_full((*scores.shape[:2], len(among)), -math.inf)
    return among, kept.scatter_(2, places, scores.gather(2, liked))
