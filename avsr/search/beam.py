"""Beam search, a token at a time, over a weighted sum of scorers and a batch of clips."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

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
                live = []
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

        scorers = [*self.proposers, *self.judges]
        scores = [scorer.step(tokens, parents) for scorer in scorers]
        total = torch.zeros(*tokens.shape, scores[0].shape[-1], device=device)
        for scorer, score in zip(self.proposers, scores, strict=False):
            total.add_(score, alpha=scorer.weight)
        candidates = self._candidates(total)
        total = total.gather(2, candidates) + so_far[..., None]
        total[..., 1:].masked_fill_(candidates[..., 1:] == END, -math.inf)  # it is the first too
        spread = [each.expand(*tokens.shape, -1) for each in scores]
        for scorer, score in zip(self.judges, spread[len(self.proposers) :], strict=True):
            total.add_(score.gather(2, candidates), alpha=scorer.weight)

        best, places = total.flatten(1).topk(min(self.beam, total[0].numel()))
        chosen = (candidates, spread[0].gather(2, candidates))
        columns = (
            best,
            places // total.shape[2],
            *(c.flatten(1).gather(1, places) for c in chosen),
        )
        return [
            [
                Hypothesis(score, (*row[at].tokens, token), (*row[at].log_probs, log_prob), at)
                for score, at, token, log_prob in zip(*found, strict=True)
                if score > -math.inf
            ]
            for row, *found in zip(rows, *(each.tolist() for each in columns), strict=True)
        ]

    def _candidates(self, scores: Tensor) -> Tensor:
        """(B, K, C) tokens, of which the first is `END`."""
        vocabulary = scores.shape[2]
        if not self.pre_beam or self.pre_beam >= vocabulary:
            return torch.arange(vocabulary, device=scores.device).expand_as(scores)
        liked = scores.topk(self.pre_beam, sorted=False).indices
        return torch.nn.functional.pad(liked, (1, 0), value=END)
