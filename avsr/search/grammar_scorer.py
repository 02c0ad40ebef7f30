"""A scorer that restricts a beam search to the sentences of an automaton."""

import torch
from torch import Tensor

from avsr.search.automaton import Automaton
from avsr.search.scorers import END, Scorer


class ArcTable:
    """An automaton as tensors, with the number of frames needed to finish from each arc.

    Arc 0 is a dummy that leads to the start. The index after the last arc means "no such arc".
    """

    def __init__(self, automaton: Automaton, vocabulary: int, device: torch.device) -> None:
        arcs = torch.tensor([(0, 0, END), *automaton.arcs], device=device)
        sources, self.targets, tokens = arcs.T
        # leaving[node, token] is the index of the arc that leaves the node with that token.
        self.leaving = torch.full((automaton.nodes, vocabulary), len(arcs), device=device)
        self.leaving[sources[1:], tokens[1:]] = torch.arange(1, len(arcs), device=device)
        finals = torch.tensor(sorted(automaton.finals), dtype=torch.long, device=device)
        self.is_final = torch.isin(self.targets, finals)

        # remaining[n][arc]: the fewest CTC frames that finish a sentence with at most n more
        # tokens.
        unreachable = torch.tensor([torch.inf], device=device)
        remaining = [torch.cat([torch.where(self.is_final, 0, unreachable), unreachable])]
        while True:
            frames, choices = (1 + remaining[-1][self.leaving]).topk(2, largest=False)
            best, second = frames[self.targets].T
            best = best + (choices[self.targets, 0] == tokens)  # a blank between equal tokens
            fewer = torch.cat([best.minimum(second), unreachable]).minimum(remaining[-1])
            if fewer.equal(remaining[-1]):
                break
            remaining.append(fewer)
        self.remaining = torch.stack(remaining)


class GrammarScorer(Scorer):
    """Scores a token 0 if a sentence can still be finished after it, and -inf otherwise.

    `limits` holds each clip's maximum number of tokens. `frames` holds each clip's length if the
    tokens must also have a CTC alignment, and is None otherwise.
    """

    def __init__(self, table: ArcTable, limits: Tensor, frames: Tensor | None) -> None:
        super().__init__(1.0)
        self.table, self.tokens_left = table, limits
        self.arcs = self.last = torch.zeros_like(limits)[:, None]
        self.frames_left = (2 * limits if frames is None else frames)[:, None]
        self.started = False

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        table = self.table
        if self.started:
            arcs = table.leaving[table.targets[self.arcs.gather(1, parents)], tokens]
            self.arcs = arcs.clamp(max=len(table.targets) - 1)  # unused beam entries match no arc
            spent = 1 + (tokens == self.last.gather(1, parents))
            self.frames_left = self.frames_left.gather(1, parents) - spent
        self.started, self.last, self.tokens_left = True, tokens, self.tokens_left - 1

        budget = self.tokens_left.clamp(0, len(table.remaining) - 1)[:, None, None]
        needed = 1 + table.remaining[budget, table.leaving[table.targets[self.arcs]]]
        needed.scatter_add_(2, tokens[..., None], torch.ones_like(needed[..., :1]))
        allowed = needed <= self.frames_left[..., None]
        allowed[..., END] = table.is_final[self.arcs]
        return torch.where(allowed, 0, -torch.inf)

    def keep(self, clips: Tensor) -> None:
        self.arcs, self.last = self.arcs[clips], self.last[clips]
        self.tokens_left, self.frames_left = self.tokens_left[clips], self.frames_left[clips]
