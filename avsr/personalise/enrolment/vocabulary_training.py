"""Training a template matcher for one user's phrases from a few takes (recordings) of each.

The steps are to find the lip movement in each take, extract features, locate the phrase within the
take, choose a rejection threshold by cross-validation, and train the templates. A `Gesture` is one
stretch of lip movement between two pauses. A take may hold several, of which one is the phrase.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from avsr.console import log, progress
from avsr.errors import UserError
from avsr.personalise.enrolment.cross_validation import CrossValidation, folds
from avsr.personalise.enrolment.takes import Take
from avsr.personalise.enrolment.template_training import (
    Sample,
    principal_components,
    train_templates,
)
from avsr.recognizers.enrolled.config import EnrolledConfig
from avsr.recognizers.enrolled.features import FeatureExtractor, augment_crops
from avsr.recognizers.enrolled.motion import Gesture, gestures, lip_movement
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer
from avsr.recognizers.enrolled.templates import Templates

_AUGMENTED_COPIES = 4  # of each take
_LEAST_MOVEMENT = 0.004  # a lower bound on the typical peak lip movement; less is camera noise


class TrainedVocabulary(NamedTuple):
    """A recognizer, with the takes that it was trained on and its cross-validation."""

    recognizer: EnrolledRecognizer
    takes: list[Take]  # uncut, since a later run with more takes may locate the phrase better
    validation: CrossValidation  # with one result for each take


@threadpool_limits.wrap(1, "blas")  # on matrices this small, threads only wait for each other
def train_vocabulary(takes: Sequence[Take], extractor: FeatureExtractor) -> TrainedVocabulary:
    """Train a recognizer on takes of at least two phrases."""
    takes = sorted(takes, key=lambda each: (each.phrase, each.digest))
    phrases = sorted({each.phrase for each in takes})
    movements = [lip_movement(each.crops, extractor.crop) for each in takes]
    typical_peak = max(float(np.median([each.max() for each in movements])), _LEAST_MOVEMENT)
    found = [gestures(x.crops, y, typical_peak) for x, y in zip(takes, movements, strict=True)]
    takes, found = _drop_still_takes(takes, found)
    largest = [int(np.argmax([x.activity.sum() for x in each])) for each in found]
    mean, basis = principal_components(
        [each[at].crops for each, at in zip(found, largest, strict=True)], extractor
    )

    def sample(take: Take, gesture: Gesture) -> Sample:
        rng = np.random.default_rng(int(take.digest, 16))
        others = [
            augment_crops(gesture.crops, extractor.crop, rng) for _ in range(_AUGMENTED_COPIES)
        ]
        features = [(np.hstack(extractor(x)) - mean) @ basis for x in (gesture.crops, *others)]
        return Sample(
            phrases.index(take.phrase), np.stack(features), gesture.activity, gesture.moving
        )

    candidates = []
    with progress("learning", len(takes)) as advance:
        for take, own in zip(takes, found, strict=True):
            candidates.append([sample(take, gesture) for gesture in own])
            advance(1)
    samples = _locate_phrases(candidates, largest)
    validation = CrossValidation.of(samples)
    config = EnrolledConfig(
        phrases=phrases,
        threshold=validation.threshold,
        movement=typical_peak,
        crop=extractor.crop,
        start=bool(extractor.start),
    )
    return TrainedVocabulary(
        EnrolledRecognizer(config, extractor, mean, basis, train_templates(samples)),
        takes,
        validation,
    )


def _drop_still_takes(
    takes: Sequence[Take], found: Sequence[list[Gesture]]
) -> tuple[list[Take], list[list[Gesture]]]:
    """Leave out the takes with no lip movement. It is an error if a phrase has no other take."""
    kept = [take for take, own in zip(takes, found, strict=True) if own]
    for take in (take for take, own in zip(takes, found, strict=True) if not own):
        if all(each.phrase != take.phrase for each in kept):
            raise UserError(
                f"{take.name}: the lips hardly move, here or in any take of '{take.phrase}'; "
                "record it again, mouthing clearly"
            )
        log.warning("%s: the lips hardly move; record it again (left out)", take.name)
    return kept, list(filter(None, found))


def _locate_phrases(candidates: list[list[Sample]], guesses: list[int]) -> list[Sample]:
    """For each take, choose the gesture and frames that best match the phrase's other takes.

    `candidates[i]` has a sample for each gesture in take i. `guesses[i]` is the index of the one
    with the most movement, which is the initial choice.
    """
    first = [own[at] for own, at in zip(candidates, guesses, strict=True)]
    counts, samples = Counter(each.phrase for each in first), first.copy()
    for held, templates in folds(first):
        for at in (at for at in held if counts[first[at].phrase] > 1):
            own = _template_of(templates, first[at].phrase)
            matches = [own.match(each.features[0], each.activity) for each in candidates[at]]
            best = min(matches)
            samples[at] = candidates[at][matches.index(best)]._replace(span=best.span)
    return samples


def _template_of(templates: Templates, phrase: int) -> Templates:
    states = templates.states[templates.chains.phrase == phrase]
    return Templates(templates.projection, states, np.array([len(states)]))
