"""Cross-validating a template matcher for one user's phrases, and setting its rejection threshold.

A take (one recording of a phrase) is rejected if its distance to the nearest template exceeds the
threshold. Out-of-vocabulary phrases are simulated by leaving out the take's own phrase.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from avsr.personalise.enrolment.template_training import Sample, train_templates
from avsr.recognizers.enrolled.templates import Match, Templates

_FOLDS = 5
_FALSE_ACCEPT_RATE = 0.16
_LOWEST, _USUAL, _HIGHEST = 0.2, 0.46, 0.75  # distance thresholds; a still mouth scores over 0.8
_MARGIN_OVER_MEDIAN = 0.1  # beyond the median distance of a take from its phrase
_ALIKE = 0.5  # two phrases are confusable if this fraction of one's takes passes as the other


class Trial(NamedTuple):
    """The best matches of one held-out take."""

    phrase: int
    closed_set: Match | None  # among all phrases; None if the phrase has only this take
    out_of_vocabulary: Match  # among the other phrases only


def folds(samples: Sequence[Sample]) -> Iterator[tuple[list[int], Templates]]:
    """Yield each fold's held-out indices, and templates trained without those samples.

    If a phrase has only one take, that take stays in the training samples.
    """
    counts, seen = Counter(each.phrase for each in samples), Counter[int]()
    fold_count, fold_ids = min(_FOLDS, max(counts.values())), []
    for each in samples:
        fold_ids.append((seen[each.phrase] + each.phrase) % fold_count)
        seen[each.phrase] += 1
    for fold in sorted(set(fold_ids)):
        pairs = zip(samples, fold_ids, strict=True)
        kept = [each for each, place in pairs if place != fold or counts[each.phrase] == 1]
        yield [at for at, place in enumerate(fold_ids) if place == fold], train_templates(kept)


@dataclass(frozen=True)
class CrossValidation:
    """The trials of all takes, from which the threshold and the report's figures are computed."""

    trials: list[Trial]  # one for each sample, in the same order

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "CrossValidation":
        counts, trials = Counter(each.phrase for each in samples), {}
        for held, templates in folds(samples):
            for at in held:
                phrase, features, activity, _ = samples[at]
                closed_set = templates.match(features[0], activity) if counts[phrase] > 1 else None
                trials[at] = Trial(
                    phrase, closed_set, templates.match(features[0], activity, [phrase])
                )
        return cls([trials[at] for at in range(len(samples))])

    @property
    def threshold(self) -> float:
        """The distance that accepts `_FALSE_ACCEPT_RATE` of the out-of-vocabulary trials.

        It is capped a little above the distance of correct matches, since a real out-of-vocabulary
        phrase may be nearer than any of the simulated ones.
        """
        out_of_vocabulary = np.quantile(
            [x.out_of_vocabulary.distance for x in self.trials], _FALSE_ACCEPT_RATE
        )
        right = [x.distance for phrase, x, _ in self.trials if x and x.phrase == phrase]
        needed = max(_USUAL, float(np.median(right)) + _MARGIN_OVER_MEDIAN) if right else _HIGHEST
        return round(float(np.clip(min(float(out_of_vocabulary), needed), _LOWEST, _HIGHEST)), 3)

    def figures(self) -> dict[str, float | None]:
        """Top-1 accuracy, the rate of correct and accepted takes, and the OOV rejection rate.

        All are percentages. The first two are None if no phrase has two takes.
        """
        threshold, tried = self.threshold, [(x, y) for x, y, _ in self.trials if y]
        shares = {
            "top1": [match.phrase == phrase for phrase, match in tried],
            "right": [x.phrase == phrase and x.distance < threshold for phrase, x in tried],
            "untaught_rejected": [x.out_of_vocabulary.distance >= threshold for x in self.trials],
        }
        return {k: round(100 * float(np.mean(x)), 1) if x else None for k, x in shares.items()}

    def alike(self) -> list[tuple[int, int]]:
        """The pairs of phrases that are confused with each other, most often confused first."""
        counts, threshold = Counter(each.phrase for each in self.trials), self.threshold
        shares: dict[tuple[int, int], float] = {}
        for phrase, closed_set, out_of_vocabulary in self.trials:
            mistaken = bool(closed_set and closed_set.phrase != phrase)
            if mistaken or out_of_vocabulary.distance < threshold:
                other = closed_set.phrase if closed_set and mistaken else out_of_vocabulary.phrase
                pair = min(phrase, other), max(phrase, other)
                shares[pair] = shares.get(pair, 0) + _ALIKE * mistaken + 1 / counts[phrase]
        return [x for x in sorted(shares, key=lambda x: -shares[x]) if shares[x] >= _ALIKE]
