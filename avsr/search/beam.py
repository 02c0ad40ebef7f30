"""Beam search, a token at a time, over a weighted sum of scorers and a batch of clips.

A step never waits for the device. Every few steps the host looks, and lets finished clips go.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.search.scorers import END, Scorer


def steps_between_looks(device: torch.device) -> int:
    """A GPU stands idle while the host looks at a search. No result depends on how often."""
    return 1 if device.type == "cpu" else 4


class Hypothesis(NamedTuple):
    score: float
    tokens: list[int]
    log_probs: list[float]  # of each token, according to the first scorer


class Beams(NamedTuple):
    """K hypotheses of each of B clips."""

    scores: Tensor  # (B, K); -inf marks an empty place
    tokens: Tensor  # (B, K, 1 + steps): `END` at the start, and from the sentence's end on
    log_probs: Tensor  # (B, K, 1 + steps)

    def of(self, clips: Tensor) -> "Beams":
        return Beams(*(each[clips] for each in self))

    def at(self, places: Tensor, scores: Tensor) -> "Beams":
        """The hypotheses at (B, N) places, with new scores."""
        places = places[..., None].expand(-1, -1, self.tokens.shape[2])
        return Beams(scores, self.tokens.gather(1, places), self.log_probs.gather(1, places))

    def listed(self) -> list[list[Hypothesis]]:
        counts = (self.tokens != END).sum(2)
        return [
            [
                Hypothesis(score, tokens[1 : 1 + count], log_probs[1 : 1 + count])
                for score, tokens, log_probs, count in zip(*clip, strict=True)
                if score > -math.inf
            ]
            for clip in zip(*(each.tolist() for each in (*self, counts)), strict=True)
        ]


class Progress(NamedTuple):
    live: Beams
    parents: Tensor  # (B, K): each live one's place before its last token
    ended: Beams  # the best first
    tokens_left: Tensor  # (B, 1)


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
        progress, clips = self.start(limits), list(range(len(limits)))
        steps_left, results = int(limits.max()), dict[int, list[Hypothesis]]()
        while True:
            for _ in range(max(1, min(steps_left, steps_between_looks(limits.device)))):
                progress, steps_left = self.step(progress), steps_left - 1
            alive = (progress.live.scores > -math.inf).sum(1)
            counts: list[int] = alive.tolist()
            if done := [clip for clip, count in zip(clips, counts, strict=True) if not count]:
                results.update(zip(done, progress.ended.of(alive == 0).listed(), strict=True))
                if not (clips := [clip for clip in clips if clip not in results]):
                    return [results[clip] for clip in range(len(results))]
                progress = self._keep(progress, alive.nonzero()[:, 0])
            if min(filter(None, counts)) < progress.parents.shape[1]:
                progress = _narrowed(progress, max(counts))
            for scorer in (*self.proposers, *self.judges):
                scorer.forget(progress.parents)

    def start(self, limits: Tensor) -> Progress:
        scores = torch.zeros(len(limits), 1, device=limits.device)
        live = Beams(scores, torch.full_like(limits, END)[:, None, None], scores[..., None])
        nowhere = limits.new_zeros(len(limits), self.nbest)
        ended = live.at(nowhere, scores.new_full(nowhere.shape, -math.inf))
        return Progress(live, nowhere[:, :1], ended, limits[:, None])

    def step(self, progress: Progress) -> Progress:
        longer, parents = self._extend(progress.live, progress.parents)
        tokens_left = progress.tokens_left - 1
        stops = (longer.tokens[..., -1] == END) | (tokens_left <= 0)
        ended = _best(progress.ended, longer._replace(scores=longer.scores.where(stops, -math.inf)))
        # Whatever takes the place of a hypothesis that cannot win is no better than it, so
        # dropping these changes no result.
        gain = sum(each.weight * each.ceiling for each in (*self.proposers, *self.judges))
        at_best = longer.scores + gain * tokens_left if gain else longer.scores
        scores = longer.scores.masked_fill(stops | (at_best <= ended.scores[:, -1:]), -math.inf)
        return Progress(longer._replace(scores=scores), parents, ended, tokens_left)

    def _extend(self, live: Beams, parents: Tensor) -> tuple[Beams, Tensor]:
        """Each clip's best extensions, the best first, and the places of what they extend."""
        (first, *others), tokens = self.proposers, live.tokens[..., -1]
        log_probs = first.step(tokens, parents)
        total = first.weight * log_probs
        for scorer in others:
            total.add_(scorer.step(tokens, parents), alpha=scorer.weight)
        if self.pre_beam and self.pre_beam < total.shape[2]:
            among, total = _shortlist(total, self.pre_beam)
        else:
            among = None
        for scorer in self.judges:
            total.add_(scorer.step_among(tokens, parents, among), alpha=scorer.weight)

        # An empty place holds an impossible prefix, of which a scorer may make anything.
        total.add_(live.scores[..., None]).nan_to_num_(-math.inf, -math.inf, -math.inf)
        scores, places = total.flatten(1).topk(min(self.beam, total.shape[1:].numel()))
        parents = places // total.shape[2]
        tokens = places % total.shape[2] if among is None else among.flatten(1).gather(1, places)
        chosen = log_probs.flatten(1).gather(1, tokens.add(parents, alpha=log_probs.shape[2]))
        before = live.at(parents, scores)
        tokens = torch.cat([before.tokens, tokens[..., None]], 2)
        return Beams(scores, tokens, torch.cat([before.log_probs, chosen[..., None]], 2)), parents

    def _keep(self, progress: Progress, clips: Tensor) -> Progress:
        for scorer in (*self.proposers, *self.judges):
            scorer.keep(clips)
        live, parents, ended, tokens_left = progress
        return Progress(live.of(clips), parents[clips], ended.of(clips), tokens_left[clips])


def _shortlist(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """(B, K, 1 + count): `END` and each hypothesis's best tokens, and their scores."""
    best, liked = scores.topk(count, sorted=False)
    best = torch.cat([scores[..., END, None], best.masked_fill_(liked == END, -math.inf)], 2)
    return F.pad(liked, (1, 0), value=END), best


def _best(ended: Beams, longer: Beams) -> Beams:
    """The best of both, as many as `ended` holds. Of equals, the one that ended first."""
    padded = ended.scores, F.pad(ended.tokens, (0, 1), value=END), F.pad(ended.log_probs, (0, 1))
    both = Beams(*(torch.cat(pair, 1) for pair in zip(padded, longer, strict=True)))
    scores, places = both.scores.sort(dim=1, descending=True, stable=True)
    return both.at(places[:, : ended.scores.shape[1]], scores[:, : ended.scores.shape[1]])


def _narrowed(progress: Progress, width: int) -> Progress:
    """Empty places that remain copy a live hypothesis, so that scorers keep nothing for them."""
    scores, places = progress.live.scores.topk(width)
    places = places.where(scores > -math.inf, places[:, :1])
    live, parents = progress.live.at(places, scores), progress.parents.gather(1, places)
    return progress._replace(live=live, parents=parents)
