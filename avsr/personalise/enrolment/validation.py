"""How well a vocabulary reads takes that it has not learnt from, and so its threshold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avsr.personalise.enrolment.learning import Sample, learn
from avsr.recognizers.enrolled.templates import Match, Templates

_FOLDS = 5
_UNTAUGHT_LET_IN = 0.16
_NEAREST, _USUAL, _FURTHEST = 0.2, 0.46, 0.75  # thresholds; a mouth at rest is further than 0.8
_LEEWAY = 0.1  # beyond the median distance of a take from its phrase
_ALIKE = 0.5  # of a phrase's takes pass for another, if it is left out


class Trial(NamedTuple):
    phrase: int
    taught: Match | None  # by templates learnt without this take; None if it is the phrase's only
    untaught: Match  # by the templates of the other phrases


def folds(samples: Sequence[Sample]) -> Iterator[tuple[list[int], Templates]]:
    """Samples that are held out, and templates without them. A phrase's only take stays in."""
    counts, seen = Counter(each.phrase for each in samples), Counter[int]()
    number, places = min(_FOLDS, max(counts.values())), []
    for each in samples:
        places.append((seen[each.phrase] + each.phrase) % number)
        seen[each.phrase] += 1
    for fold in sorted(set(places)):
        pairs = zip(samples, places, strict=True)
        kept = [each for each, place in pairs if place != fold or counts[each.phrase] == 1]
        yield [at for at, place in enumerate(places) if place == fold], learn(kept)


@dataclass(frozen=True)
class Validation:
    trials: list[Trial]  # one a sample

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Validation":
        counts, trials = Counter(each.phrase for each in samples), {}
        for held, templates in folds(samples):
            for at in held:
                phrase, features, effort, _ = samples[at]
                taught = templates.match(features[0], effort) if counts[phrase] > 1 else None
                trials[at] = Trial(phrase, taught, templates.match(features[0], effort, phrase))
        return cls([trials[at] for at in range(len(samples))])

    @property
    def threshold(self) -> float:
        """It lets in few of the left-out phrases, and is never much laxer than the takes need.

        Left-out phrases alone are a poor guide: an untaught one may be nearer than any of them.
        """
        untaught = np.quantile([x.untaught.distance for x in self.trials], _UNTAUGHT_LET_IN)
        right = [x.distance for phrase, x, _ in self.trials if x and x.phrase == phrase]
        needed = max(_USUAL, float(np.median(right)) + _LEEWAY) if right else _FURTHEST
        return round(float(np.clip(min(float(untaught), needed), _NEAREST, _FURTHEST)), 3)

    def figures(self) -> dict[str, float | None]:
        """In percent; None where no phrase has two takes."""
        threshold, tried = self.threshold, [(x, y) for x, y, _ in self.trials if y]
        shares = {
            "top1": [match.phrase == phrase for phrase, match in tried],
            "right": [x.phrase == phrase and x.distance < threshold for phrase, x in tried],
            "untaught_rejected": [x.untaught.distance >= threshold for x in self.trials],
        }
        return {k: round(100 * float(np.mean(x)), 1) if x else None for k, x in shares.items()}

    def alike(self) -> list[tuple[int, int]]:
        """Pairs of which one was read as the other, or passes for it; the likest first."""
        counts, threshold = Counter(each.phrase for each in self.trials), self.threshold
        shares: dict[tuple[int, int], float] = {}
        for phrase, taught, untaught in self.trials:
            mistaken = bool(taught and taught.phrase != phrase)
            if mistaken or untaught.distance < threshold:
                other = taught.phrase if taught and mistaken else untaught.phrase
                pair = min(phrase, other), max(phrase, other)
                shares[pair] = shares.get(pair, 0) + _ALIKE * mistaken + 1 / counts[phrase]
        return [x for x in sorted(shares, key=lambda x: -shares[x]) if shares[x] >= _ALIKE]
