"""Scores given token sequences with the scorers of a beam search."""

from collections.abc import Sequence

import torch
from torch import Tensor

from avsr.search.scorers import END, Scorer


def forced_scores(
    scorers: Sequence[Scorer], sentences: Sequence[Sequence[int]], device: torch.device
) -> Tensor:
    """The (K,) weighted scores that a search of one clip would give to K whole sentences."""
    lengths = torch.tensor([len(each) for each in sentences], device=device)
    steps, rows = int(lengths.max()) + 1, torch.arange(len(sentences), device=device)
    tokens = torch.tensor([[*x, *[END] * (steps - len(x))] for x in sentences], device=device)
    totals = torch.zeros(len(sentences), device=device)
    for scorer in scorers:
        # At the first step there is one hypothesis, and every sentence's first token follows it.
        last, parents, candidates = rows[None, :1] + END, rows[None, :1], tokens[None, None, :, 0]
        for step in range(steps):
            scores = scorer.step_among(last, parents, candidates).flatten()
            totals += scorer.weight * scores.where(step <= lengths, 0)
            last, parents = tokens[None, :, step], rows[None] * (step > 0)
            candidates = tokens[None, :, step + 1 : step + 2]
    return totals.nan_to_num(-torch.inf, -torch.inf, -torch.inf)
