"""Top-1, top-3, top-5 and top-10 accuracy of word classification, with 95% intervals."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from avsr.errors import UserError
from avsr.files import read_text
from avsr.score.bootstrap import Interval, resample, sum_by_unit, widen_to_wilson
from avsr.score.counts import words_of

TOPS = (1, 3, 5, 10)


@dataclass(frozen=True)
class Accuracy:
    """Accuracies in percent. A model that does not rank words has only top-1."""

    top1: float
    top3: float | None
    top5: float | None
    top10: float | None
    top1_interval: Interval
    top3_interval: Interval | None
    top5_interval: Interval | None
    top10_interval: Interval | None
    utterances: int
    errors: int  # clips whose best word is wrong

    @property
    def rate(self) -> float:
        return self.top1

    @property
    def interval(self) -> Interval:
        return self.top1_interval


def read_nbest(path: Path) -> dict[str, list[str]]:
    """Read each clip's labels, best first, from lines of the form `id rank score label`."""
    ranked: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := words_of(line):
            if len(fields) < 3 or fields[1] != str(len(ranked[fields[0]]) + 1):
                raise UserError(f"{path}:{number}: damaged; delete its folder and run stage 4")
            ranked[fields[0]].append(" ".join(fields[3:]))
    return dict(ranked)


def hits(
    labels: Sequence[str], guesses: Sequence[Sequence[str]], tops: Sequence[int]
) -> np.ndarray:
    """A (clips, tops) array that is 1 where the label is among the first k guesses, for k in
    `tops`.
    """
    pairs = zip(labels, guesses, strict=True)
    ranks = [guessed.index(label) if label in guessed else np.inf for label, guessed in pairs]
    return (np.array(ranks)[:, None] < tops).astype(np.int64)


def accuracy(right: np.ndarray, recordings: np.ndarray) -> Accuracy:
    """Accuracies from `hits`, which was computed for top-1 alone or for all of `TOPS`.

    `recordings` names each clip's recording. The bootstrap resamples whole recordings.
    """
    clips = len(right)
    *drawn, sizes = resample(sum_by_unit(np.column_stack([right, np.ones(clips, int)]), recordings))
    figures: dict[str, Any] = {f"top{top}{key}": None for top in TOPS for key in ("", "_interval")}
    for top, total, resampled in zip(TOPS, right.sum(0).tolist(), drawn, strict=False):
        rate, ends = 100 * total / clips, np.percentile(100 * resampled / sizes, [2.5, 97.5])
        figures |= {f"top{top}": rate, f"top{top}_interval": widen_to_wilson(rate, clips, *ends)}
    return Accuracy(**figures, utterances=clips, errors=clips - int(right[:, 0].sum()))
