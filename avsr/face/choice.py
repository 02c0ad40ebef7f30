"""Active speaker detection: choosing the speaker's face for each utterance (span) of a recording.

`avsr.face.synchrony` measures each face in each frame. *Activity* is how fast the mouth opens and
closes. *Synchrony* is the correlation of its opening with the audio envelope. *Evidence* combines
them into a score, about 1.5 for a speaker and -0.7 for a listener. A *person* is the number of a
tracked face, and a *speaker* is a name from the corpus; evidence is pooled over a speaker's spans.
If no face is clearly the speaker, the choice has a *doubt*: one of the three reasons below.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.face.synchrony import SPEAKING_ACTIVITY, Evidence, PersonTrack, score_faces, viterbi

NO_FACE = "no face is seen"
NO_SPEAKER = "no visible mouth moves with the speech"
SEVERAL_SPEAKERS = "several mouths fit the speech equally well"

# Longer spans are scored in parts. Every face is scored on every frame of a part, so without this
# limit the memory would grow with a video's length times the number of people in it.
_LONGEST_PART = 60 * FPS

# These are in units of evidence, summed over frames.
_CHANGE_COST = 50.0  # the Viterbi penalty for a change of speaker within a span
_CHANGE_COST_AT_CUT = 8.0  # the same, at a frame where a face appears or leaves
_MARGIN = 15.0  # the lead that the best face needs over another face that also speaks

# A mouth moves as in speech if it reaches any of these.
_MOVING_SHARE = 0.3  # the share of the frames with sound in which it is active
_FAINT_SPEECH = 0.6  # its mean evidence
_BARELY_MOVING = 0.02  # the activity that is enough if the recording shows nobody else

# A mouth whose activity is below both of these speaks only if its synchrony is high.
_USUAL_SHARE = 0.4  # as a share of that person's usual activity
_LISTENING = 0.07  # as an absolute activity

# If synchrony is typically high in a recording, a mouth with low synchrony is not the one heard.
_IN_STEP = 0.45  # synchrony from this value up is high
_OUT_OF_STEP = 0.4  # synchrony below this share of the recording's typical value is low
_SYNCHRONY_FRAMES = 30  # over fewer frames with sound, a low synchrony may be chance

# Matching faces to named speakers, by the mean evidence over all of a speaker's spans.
_OWN_FACE = 1.0  # the mean at which a face belongs to the speaker
_OTHER_VOICE = 0.6  # another speaker whose mean is lower by this much is not that face
_POOLED_FRAMES = FPS, 6 * FPS  # the fewest frames for a match; the cap in `support`


class Span(NamedTuple):
    """A labelled part of a recording, in frames. It may reach outside the recording."""

    start: int = 0
    stop: int | None = None  # None for a whole clip
    speaker: str = ""  # empty if unknown

    def within(self, length: int) -> range:
        """The frames of this span that lie inside a recording of `length` frames."""
        stop = length if self.stop is None else min(self.stop, length)
        return range(max(self.start, 0), max(stop, 0))


class Choice(NamedTuple):
    """The face that was chosen for each frame of a span."""

    people: np.ndarray  # the person to show in each frame of `Span.within`; 0 for nobody
    doubt: str = ""  # if not empty, why `people` is only a guess, unfit for training


def choose_speakers(
    tracks: Mapping[int, PersonTrack],
    length: int,
    samples: np.ndarray | None,
    spans: Mapping[str, Span],
) -> dict[str, Choice]:
    """Choose the speaker's face for each span of a recording that is `length` frames long.

    `tracks` are keyed by person, from 1. `samples` are the recording's 16 kHz sound; if they are
    None, the lips alone decide.
    """
    parts = [
        _Part(key, frames)
        for key, span in spans.items()
        for frames in _split_evenly(span.within(length))
    ]
    span_counts = np.zeros(length, int)
    for _, frames in parts:
        span_counts[frames.start : frames.stop] += 1
    evidence = {part: score_faces(tracks, part.frames, samples, span_counts) for part in parts}
    speakers = _trusted_speakers(spans, evidence)
    speaker_faces = _SpeakerFaces(speakers, evidence)
    baseline = _Baseline(evidence.values())
    choices = defaultdict(list)
    for part in parts:
        choice = _choose(
            evidence[part], len(part.frames), speakers.get(part), speaker_faces, baseline
        )
        choices[part.key].append(choice)
    return {key: _concatenate(each) for key, each in choices.items()}


class _Part(NamedTuple):
    """The frames of a span, or some of the frames of a long one."""

    key: str  # of the span
    frames: range


def _split_evenly(frames: range) -> list[range]:
    count = max(math.ceil(len(frames) / _LONGEST_PART), 1)
    edges = [frames.start + len(frames) * index // count for index in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def _concatenate(choices: Sequence[Choice]) -> Choice:
    """Join the choices for a span's parts. The span is in doubt only if all its parts are."""
    if all(choice.doubt for choice in choices):
        doubt = next((x.doubt for x in choices if x.doubt != NO_FACE), NO_FACE)
        return Choice(np.concatenate([choice.people for choice in choices]), doubt)
    return Choice(
        np.concatenate([np.zeros_like(x.people) if x.doubt else x.people for x in choices])
    )


def _trusted_speakers(
    spans: Mapping[str, Span], evidence: Mapping[_Part, Mapping[int, Evidence]]
) -> dict[_Part, str]:
    """The speaker's name for each part, leaving out names that may stand for several people.

    A name that all spans share may be only a folder's name. It is not trusted if two faces are seen
    together and each clearly speaks in some span.
    """
    speakers = {part: spans[part.key].speaker for part in evidence if spans[part.key].speaker}
    if len(set(speakers.values())) > 1:
        return speakers
    leads = set()
    for part in speakers:
        totals = {person: each.scores.sum() for person, each in evidence[part].items()}
        if totals:
            best = max(totals, key=totals.__getitem__)
            leads |= {(best, p) for p in totals if totals[best] - totals[p] > 2 * _MARGIN}
    is_one_voice = len(speakers) > 1 and not any(pair[::-1] in leads for pair in leads)
    return speakers if is_one_voice else {}


class _SpeakerFaces:
    """Which faces belong to which named speakers, from the evidence in all of their spans."""

    def __init__(
        self, speakers: Mapping[_Part, str], evidence: Mapping[_Part, Mapping[int, Evidence]]
    ) -> None:
        self._sums: dict[int, dict[str, np.ndarray]] = defaultdict(dict)  # evidence, and frames
        self._net_wins: Counter[tuple[str, int]] = Counter()  # spans won, less spans lost
        for part, speaker in speakers.items():
            totals = {person: each.scores.sum() for person, each in evidence[part].items()}
            for person, each in evidence[part].items():
                beside = (
                    p for p, other in evidence[part].items() if (other.seen & each.seen).any()
                )
                is_best = max(beside, key=totals.__getitem__) == person
                self._net_wins[speaker, person] += 1 if is_best else -1
                weights = each.weights * ~each.shared
                sums = self._sums[person].setdefault(speaker, np.zeros(2))
                sums += weights @ each.values, weights.sum()
        self._best: dict[str, float] = defaultdict(float)  # each speaker's support for any face
        for person, by_speaker in self._sums.items():
            for speaker in by_speaker:
                self._best[speaker] = max(self._best[speaker], self.support(speaker, person))

    def _mean(self, speaker: str, person: int) -> tuple[float, float]:
        """The mean evidence, and the number of frames behind it."""
        total, frames = self._sums[person].get(speaker, (0.0, 0.0))
        return total / (frames + 1e-6), frames

    def support(self, speaker: str, person: int) -> float:
        """The mean evidence for this face in this speaker's spans, times a capped frame count."""
        mean, frames = self._mean(speaker, person)
        return mean * min(frames, _POOLED_FRAMES[1])

    def belongs_to(self, speaker: str, person: int) -> bool:
        """Whether this face is clearly this speaker's."""
        mean, frames = self._mean(speaker, person)
        is_sure = mean >= _OWN_FACE and frames >= _POOLED_FRAMES[0]
        return is_sure and self._net_wins[speaker, person] >= 0

    def belongs_to_another(self, speaker: str, person: int) -> bool:
        """Whether this face is clearly another speaker's, and fits this speaker worse.

        One face may belong to two speakers, since the tracker can mistake two people for one.
        """
        mean, _ = self._mean(speaker, person)
        owners = (x for x in self._sums[person] if x != speaker and self.belongs_to(x, person))
        shortfall = max((self._mean(x, person)[0] - mean for x in owners), default=0)
        if self.support(speaker, person) < self._best[speaker] / 2:  # another face fits better
            return shortfall > 0
        return mean < _OWN_FACE and shortfall > _OTHER_VOICE


class _Baseline:
    """The usual activity and synchrony in a recording, against which each span is judged."""

    def __init__(self, evidence: Iterable[Mapping[int, Evidence]]) -> None:
        activities, synchronies = defaultdict(list), []
        for faces in filter(None, evidence):
            synchronies.append(max(each.synchrony for each in faces.values()))
            for person, each in faces.items():
                activities[person].append(each.mean(each.activity))
        self._usual = {person: float(np.percentile(x, 75)) for person, x in activities.items()}
        self._is_alone = len(activities) == 1
        self._synchrony = float(np.median(synchronies)) if len(synchronies) > 1 else 0

    def moves(self, person: int, own: Evidence) -> bool:
        """Whether this mouth moves as in speech."""
        usual, activity = self._usual[person], own.mean(own.activity)
        may_be_another = not self._is_alone or own.products.any()  # another face or voice
        if may_be_another and activity < min(_USUAL_SHARE * usual, _LISTENING):
            return own.synchrony >= _IN_STEP and own.mean(own.values) > 0
        # The only person in a recording may hardly open their mouth, or be hard to measure.
        if self._is_alone and activity >= _BARELY_MOVING:
            return True
        moving = own.mean(own.activity > SPEAKING_ACTIVITY)
        return moving >= _MOVING_SHARE or own.mean(own.values) >= _FAINT_SPEECH

    def is_out_of_step(self, own: Evidence) -> bool:
        """Whether this mouth's synchrony is too low for it to be the one heard, among several."""
        can_tell = self._synchrony >= _IN_STEP and own.weights @ ~own.shared >= _SYNCHRONY_FRAMES
        return can_tell and not self._is_alone and own.synchrony < _OUT_OF_STEP * self._synchrony


def _choose(
    evidence: Mapping[int, Evidence],
    length: int,
    speaker: str | None,
    speaker_faces: _SpeakerFaces,
    baseline: _Baseline,
) -> Choice:
    """Choose for one span. If its `speaker` is not named, the speaker may change within it."""

    def may_speak(person: int, own: Evidence) -> bool:
        if speaker and speaker_faces.belongs_to_another(speaker, person):
            return False
        if speaker and speaker_faces.belongs_to(speaker, person):
            # A span of one word is too short to judge by the mouth's movement.
            return baseline.moves(person, own) or own.seen.sum() < FPS
        return baseline.moves(person, own) and not baseline.is_out_of_step(own)

    people = np.zeros(length, int)
    if not evidence:
        return Choice(people, NO_FACE)
    guesses, tied = people.copy(), 0
    for turn in [slice(0, length)] if speaker else _turns(evidence):
        faces = {person: each[turn] for person, each in evidence.items() if each.seen[turn].any()}
        scores = {
            person: own.scores.sum() + (speaker_faces.support(speaker, person) if speaker else 0)
            for person, own in faces.items()
        }
        speaking = {person: own.seen for person, own in faces.items() if may_speak(person, own)}
        _assign_frames(people[turn], speaking, scores, _MARGIN)
        candidates = speaking or {person: own.seen for person, own in faces.items()}
        _assign_frames(guesses[turn], candidates, scores, 0)
        tied += np.count_nonzero(guesses[turn]) - np.count_nonzero(people[turn]) if speaking else 0
    if np.count_nonzero(people) > tied:
        return Choice(people)
    return Choice(guesses, SEVERAL_SPEAKERS if tied else NO_SPEAKER)


def _assign_frames(
    people: np.ndarray, seen: Mapping[int, np.ndarray], scores: Mapping[int, float], margin: float
) -> None:
    """Write into `people` each face whose score leads by `margin` all faces visible with it.

    After a shot change the speaker may have a new person number, so faces that are never seen
    together can all be chosen. A bystander is never chosen while the speaker is briefly hidden.
    """
    ranked = sorted(seen, key=lambda person: -scores[person])
    for rank, person in enumerate(ranked):
        rivals = (other for other in ranked[rank + 1 :] if (seen[other] & seen[person]).any())
        rival = next(rivals, None)
        leads = rival is None or scores[person] - scores[rival] >= margin
        if not people[seen[person]].any():
            people[seen[person]] = person if leads else -1  # -1 also blocks the rivals
    people[people < 0] = 0


def _turns(evidence: Mapping[int, Evidence]) -> Iterator[slice]:
    """Divide a span into speaker turns, by a Viterbi search over the faces' evidence."""
    scores = np.array([each.scores for each in evidence.values()]).T  # (T, people)
    seen = np.array([each.seen for each in evidence.values()])
    is_cut = np.diff(seen, prepend=seen[:, :1]).any(axis=0)
    change_costs = np.where(is_cut, _CHANGE_COST_AT_CUT, _CHANGE_COST)
    start = 0
    for _, run in groupby(viterbi(scores, change_costs, np.zeros(len(evidence)))):
        stop = start + len(list(run))
        yield slice(start, stop)
        start = stop
