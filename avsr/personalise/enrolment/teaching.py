"""From takes, with whatever comes before and after the phrase, to a personal vocabulary."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from avsr.console import log, progress
from avsr.errors import UserError
from avsr.personalise.enrolment.learning import Sample, learn, principal_components
from avsr.personalise.enrolment.takes import Take
from avsr.personalise.enrolment.validation import Validation, folds
from avsr.recognizers.enrolled.config import EnrolledConfig
from avsr.recognizers.enrolled.features import Describer, another_sitting
from avsr.recognizers.enrolled.motion import Gesture, gestures, lip_movement
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer
from avsr.recognizers.enrolled.templates import Templates

_SITTINGS = 4  # imagined for each take
_LEAST_MOVEMENT = 0.004  # of a typical phrase; what is less is the camera's noise


class Taught(NamedTuple):
    recognizer: EnrolledRecognizer
    takes: list[Take]  # those that were used; whole, since more takes may place a phrase better
    validation: Validation  # with a trial for each


@threadpool_limits.wrap(1, "blas")  # on matrices this small, threads only wait for each other
def teach(takes: Sequence[Take], describe: Describer) -> Taught:
    """There are takes of two phrases or more."""
    takes = sorted(takes, key=lambda each: (each.phrase, each.digest))
    phrases = sorted({each.phrase for each in takes})
    movements = [lip_movement(each.crops, describe.crop) for each in takes]
    typical = max(float(np.median([each.max() for each in movements])), _LEAST_MOVEMENT)
    found = [gestures(x.crops, y, typical) for x, y in zip(takes, movements, strict=True)]
    takes, found = _moving(takes, found)
    largest = [int(np.argmax([x.effort.sum() for x in each])) for each in found]
    mean, basis = principal_components(
        [each[at].crops for each, at in zip(found, largest, strict=True)], describe
    )

    def sample(take: Take, gesture: Gesture) -> Sample:
        rng = np.random.default_rng(int(take.digest, 16))
        others = [another_sitting(gesture.crops, describe.crop, rng) for _ in range(_SITTINGS)]
        features = [(np.hstack(describe(x)) - mean) @ basis for x in (gesture.crops, *others)]
        return Sample(
            phrases.index(take.phrase), np.stack(features), gesture.effort, gesture.moving
        )

    options = []
    with progress("learning", len(takes)) as advance:
        for take, own in zip(takes, found, strict=True):
            options.append([sample(take, gesture) for gesture in own])
            advance(1)
    samples = _located(options, largest)
    validation = Validation.of(samples)
    config = EnrolledConfig(
        phrases=phrases,
        threshold=validation.threshold,
        movement=typical,
        crop=describe.crop,
        start=bool(describe.start),
    )
    return Taught(
        EnrolledRecognizer(config, describe, mean, basis, learn(samples)), takes, validation
    )


def _moving(
    takes: Sequence[Take], found: Sequence[list[Gesture]]
) -> tuple[list[Take], list[list[Gesture]]]:
    kept = [take for take, own in zip(takes, found, strict=True) if own]
    for take in (take for take, own in zip(takes, found, strict=True) if not own):
        if all(each.phrase != take.phrase for each in kept):
            raise UserError(
                f"{take.name}: the lips hardly move, here or in any take of '{take.phrase}'; "
                "record it again, mouthing clearly"
            )
        log.warning("%s: the lips hardly move; record it again (left out)", take.name)
    return kept, list(filter(None, found))


def _located(options: list[list[Sample]], guesses: list[int]) -> list[Sample]:
    """Which gesture of each take is the phrase, and which frames: what the other takes share."""
    first = [own[at] for own, at in zip(options, guesses, strict=True)]
    counts, samples = Counter(each.phrase for each in first), first.copy()
    for held, templates in folds(first):
        for at in (at for at in held if counts[first[at].phrase] > 1):
            own = _only(templates, first[at].phrase)
            matches = [own.match(each.features[0], each.effort) for each in options[at]]
            best = min(matches)
            samples[at] = options[at][matches.index(best)]._replace(span=best.span)
    return samples


def _only(templates: Templates, phrase: int) -> Templates:
    states = templates.states[templates.chains.phrase == phrase]
    return Templates(templates.projection, states, np.array([len(states)]))
