"""Choosing whose mouth each labelled part of a recording shows.

The evidence for a face is that its mouth moves as in speech, that it does so in step with the
sound, and that it also does so in the other segments of the same named speaker.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.face.synchrony import (
    LAGS,
    SPEAKING,
    activity,
    gape,
    loudness,
    shifted_beats,
    sound_weight,
    trusted_motion,
    voicing,
)

NO_FACE = "no face is seen"
NO_SPEAKER = "no visible mouth moves with the speech"
SEVERAL_SPEAKERS = "several mouths fit the speech equally well"

_SHORTEST_WINDOW = FPS  # frames that the filters need; a shorter span borrows its neighbours'

# The evidence of one frame. Its mean is about 1.5 for the speaker, 0.4 for a mouth that says
# something else, and -0.7 for a listener.
_ACTIVITY_CURVE = (-1.2, 0.5, 2.0), (-1.2, 0.5, 0.6)  # log(activity / SPEAKING) to evidence
_SYNCHRONY_WEIGHT, _CHANCE_SYNCHRONY = 2.5, 0.15
_BACKGROUND_SIZE = 0.5  # a face below this share of the largest face's size is less likely
_OVERLAP_WEIGHT = 0.2  # of frames that two segments share, in which two mouths may be right

# Evidence that is summed over frames.
_LAG_COST = 8.0  # for each frame by which the sound is out of step
_CHANGE_COST = 50.0  # for a change of speaker within a segment,
_CHANGE_COST_AT_CUT = 8.0  # unless a face appears or leaves at that frame
_MARGIN = 15.0  # by which the best face must lead another that also speaks

_MOVING_SHARE = 0.3  # a mouth speaks if it is active in this share of the frames with sound,
_FAINT_SPEECH = 0.6  # or if its mean evidence is this high
_IN_STEP = 0.45  # where a recording's speakers typically have this synchrony or more,
_OUT_OF_STEP = 0.4  # a mouth with less than this share of theirs says something else
_SYNCHRONY_FRAMES = 30  # with sound; over fewer, a low synchrony may be chance
_OWN_FACE = 1.0  # the mean evidence, over a speaker's segments, that makes a face theirs,
_OTHER_VOICE = 0.6  # and the amount by which another speaker's must fall short of it
_POOLED_FRAMES = FPS, 6 * FPS  # the fewest frames that establish that, and the most that count


class Span(NamedTuple):
    """A labelled part of a recording, in frames. It may reach outside the recording."""

    start: int = 0
    stop: int | None = None  # None for a whole clip
    speaker: str = ""  # empty if unknown

    def within(self, length: int) -> range:
        stop = length if self.stop is None else min(self.stop, length)
        return range(max(self.start, 0), max(stop, 0))


@dataclass(frozen=True)
class Track:
    """One person, in the N frames that show them."""

    frames: np.ndarray  # (N,) increasing
    landmarks: np.ndarray  # (N, 68, 2)
    anchors: np.ndarray  # (N, 4) complex: the smoothed eyes, nose and mouth that place the crop
    lips: np.ndarray  # (N, features): see `avsr.face.lips`

    def rows(self, frames: range) -> slice:
        return slice(*self.frames.searchsorted([frames.start, frames.stop]).tolist())


class Choice(NamedTuple):
    people: np.ndarray  # for each frame of `Span.within`, whose mouth to show; 0 for nobody's
    doubt: str = ""  # if not empty, why `people` is only a guess and must not be labelled


def choose_speakers(
    tracks: Mapping[int, Track], length: int, samples: np.ndarray | None, spans: Mapping[str, Span]
) -> dict[str, Choice]:
    """The choice for each span of a recording that is `length` frames long.

    `tracks` are keyed by person, from 1. Without `samples`, the lips alone decide.
    """
    ranges = {key: span.within(length) for key, span in spans.items()}
    covering = np.zeros(length, int)
    for frames in ranges.values():
        covering[frames.start : frames.stop] += 1
    evidence = {key: _measure(tracks, frames, samples, covering) for key, frames in ranges.items()}
    speakers = _trusted_speakers(spans, evidence)
    pool = _Pool(speakers, evidence)
    best = [max(x.synchrony for x in own.values()) for own in evidence.values() if own]
    typical = float(np.median(best)) if len(tracks) > 1 and len(best) > 1 else 0
    least = _OUT_OF_STEP * typical if typical >= _IN_STEP else -np.inf
    return {
        key: _choose(evidence[key], len(frames), speakers.get(key), pool, least)
        for key, frames in ranges.items()
    }


@dataclass(frozen=True)
class _Evidence:
    """One face in one span. Each array has a value for each frame of the span."""

    seen: np.ndarray  # bool
    weights: np.ndarray  # from 0 to 1: that there is sound; 0 where the face is unseen
    moving: np.ndarray  # bool: the mouth moves as in speech
    products: np.ndarray  # of the mouth's opening and the loudness, both standardised
    values: np.ndarray  # the evidence that this face speaks
    shared: np.ndarray  # bool: another span covers the frame too

    def __getitem__(self, frames: slice) -> "_Evidence":
        return _Evidence(*(array[frames] for array in vars(self).values()))

    def mean(self, array: np.ndarray) -> float:
        return float(self.weights @ array / (self.weights.sum() + 1e-6))

    @property
    def synchrony(self) -> float:
        return self.mean(self.products)

    @property
    def gains(self) -> np.ndarray:
        return self.values * self.weights * np.where(self.shared, _OVERLAP_WEIGHT, 1)

    @property
    def speaks(self) -> bool:
        return self.mean(self.moving) >= _MOVING_SHARE or self.mean(self.values) >= _FAINT_SPEECH

    def is_out_of_step(self, least_synchrony: float) -> bool:
        long_enough = self.weights @ ~self.shared >= _SYNCHRONY_FRAMES
        return bool(long_enough) and self.synchrony < least_synchrony


def _measure(
    tracks: Mapping[int, Track], frames: range, samples: np.ndarray | None, covering: np.ndarray
) -> dict[int, _Evidence]:
    """The evidence for each person who is seen in these frames."""
    visible = {p: track for p, track in tracks.items() if len(track.frames[track.rows(frames)])}
    if not visible:
        return {}
    context = max(_SHORTEST_WINDOW - len(frames), 0) // 2
    window = range(max(frames.start - context, 0), min(frames.stop + context, len(covering)))
    own = slice(frames.start - window.start, frames.stop - window.start)
    mouths = {person: _mouth(track, window)[:, own] for person, track in visible.items()}
    sizes, activities, _ = np.max(list(mouths.values()), axis=0)
    if (level := _loudness(samples, window)) is None:
        weights, beats = (activities / SPEAKING).clip(max=1), None
    else:
        weights, beats = sound_weight(voicing(level))[own], shifted_beats(level)[:, own]

    found, shared = {}, covering[frames.start : frames.stop] > 1
    for person, (size, active, opening) in mouths.items():
        seen, products = size > 0, np.zeros(len(frames))
        values = np.interp(np.log(active / SPEAKING + 1e-6), *_ACTIVITY_CURVE)
        if beats is not None:
            gains = _SYNCHRONY_WEIGHT * beats @ (opening * weights * seen)
            products = opening * beats[np.argmax(gains - _LAG_COST * abs(LAGS))]
            values += _SYNCHRONY_WEIGHT * (products - _CHANCE_SYNCHRONY)
        values[seen] += 0.5 * np.log(size[seen] / sizes[seen] / _BACKGROUND_SIZE).clip(max=0)
        found[person] = _Evidence(seen, weights * seen, active > SPEAKING, products, values, shared)
    return found


def _mouth(track: Track, window: range) -> np.ndarray:
    """(3, T): the face's size (0 where it is unseen), and its mouth's activity and opening."""
    rows = track.rows(window)
    frames = track.frames[rows] - window.start
    lips = np.zeros((frames[-1] + 1 - frames[0], track.lips.shape[1]))
    lips[frames - frames[0]] = track.lips[rows]
    motion, measures = trusted_motion(lips), np.zeros((3, len(window)), np.float32)
    measures[0, frames] = abs(track.anchors[rows, 1] - track.anchors[rows, 0])
    measures[1:, frames[0] : frames[-1] + 1] = activity(motion), gape(motion)
    return measures


def _loudness(samples: np.ndarray | None, window: range) -> np.ndarray | None:
    """One value a frame, or None if these frames are silent."""
    if samples is None:
        return None
    heard = samples[window.start * SAMPLES_PER_FRAME : window.stop * SAMPLES_PER_FRAME]
    if not heard.any():
        return None
    return loudness(np.pad(heard, (0, len(window) * SAMPLES_PER_FRAME - len(heard))))


def _trusted_speakers(
    spans: Mapping[str, Span], evidence: Mapping[str, Mapping[int, _Evidence]]
) -> dict[str, str]:
    """The speaker of each span whose label names one voice.

    A label that all spans share may be only a folder's name. It is not trusted if, of two faces
    that are seen together, each clearly speaks in some span.
    """
    speakers = {key: span.speaker for key, span in spans.items() if span.speaker}
    if len(set(speakers.values())) > 1:
        return speakers
    leads = set()
    for key in speakers:
        totals = {person: each.gains.sum() for person, each in evidence[key].items()}
        if totals:
            best = max(totals, key=totals.__getitem__)
            leads |= {(best, p) for p in totals if totals[best] - totals[p] > 2 * _MARGIN}
    is_one_voice = len(speakers) > 1 and not any(pair[::-1] in leads for pair in leads)
    return speakers if is_one_voice else {}


class _Pool:
    """The evidence for each face, summed over all the spans of each named speaker."""

    def __init__(
        self, speakers: Mapping[str, str], evidence: Mapping[str, Mapping[int, _Evidence]]
    ) -> None:
        self._sums: dict[int, dict[str, np.ndarray]] = defaultdict(dict)  # evidence, and frames
        for key, speaker in speakers.items():
            for person, each in evidence[key].items():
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
        mean, frames = self._mean(speaker, person)
        return mean * min(frames, _POOLED_FRAMES[1])

    def is_own(self, speaker: str, person: int) -> bool:
        mean, frames = self._mean(speaker, person)
        return mean >= _OWN_FACE and frames >= _POOLED_FRAMES[0]

    def is_anothers(self, speaker: str, person: int) -> bool:
        """One face may be two speakers' own, since the tracker can take two people for one."""
        mean, _ = self._mean(speaker, person)
        owners = (x for x in self._sums[person] if x != speaker and self.is_own(x, person))
        shortfall = max((self._mean(x, person)[0] - mean for x in owners), default=0)
        if self.support(speaker, person) < self._best[speaker] / 2:  # they have another face
            return shortfall > 0
        return mean < _OWN_FACE and shortfall > _OTHER_VOICE


def _choose(
    evidence: Mapping[int, _Evidence],
    length: int,
    speaker: str | None,
    pool: _Pool,
    least_synchrony: float,
) -> Choice:
    def may_speak(person: int, own: _Evidence) -> bool:
        if speaker and pool.is_anothers(speaker, person):
            return False
        if speaker and pool.is_own(speaker, person):  # one word is too short to show much
            return own.speaks or own.seen.sum() < FPS
        return own.speaks and not own.is_out_of_step(least_synchrony)

    people = np.zeros(length, int)
    if not evidence:
        return Choice(people, NO_FACE)
    guesses, tied = people.copy(), 0
    for turn in [slice(0, length)] if speaker else _turns(evidence):
        faces = {person: each[turn] for person, each in evidence.items() if each.seen[turn].any()}
        scores = {
            person: own.gains.sum() + (pool.support(speaker, person) if speaker else 0)
            for person, own in faces.items()
        }
        speaking = {person: own.seen for person, own in faces.items() if may_speak(person, own)}
        _fill(people[turn], speaking, scores, _MARGIN)
        _fill(guesses[turn], speaking or {p: own.seen for p, own in faces.items()}, scores, 0)
        tied += np.count_nonzero(guesses[turn]) - np.count_nonzero(people[turn]) if speaking else 0
    if np.count_nonzero(people) > tied:
        return Choice(people)
    return Choice(guesses, SEVERAL_SPEAKERS if tied else NO_SPEAKER)


def _fill(
    people: np.ndarray, seen: Mapping[int, np.ndarray], scores: Mapping[int, float], margin: float
) -> None:
    """Write in each face that leads by `margin` all the others that are seen beside it.

    After a cut the speaker may have a new number, so faces that are never seen together can all
    be chosen. A bystander never stands in for a speaker who is hidden for a moment.
    """
    ranked = sorted(seen, key=lambda person: -scores[person])
    for rank, person in enumerate(ranked):
        rivals = (other for other in ranked[rank + 1 :] if (seen[other] & seen[person]).any())
        rival = next(rivals, None)
        leads = rival is None or scores[person] - scores[rival] >= margin
        if not people[seen[person]].any():
            people[seen[person]] = person if leads else -1  # which keeps the rivals out too
    people[people < 0] = 0


def _turns(evidence: Mapping[int, _Evidence]) -> Iterator[slice]:
    """The span, divided wherever one face clearly stops speaking and another starts (Viterbi)."""
    gains = np.array([each.gains for each in evidence.values()]).T  # (T, people)
    seen = np.array([each.seen for each in evidence.values()])
    is_cut = np.diff(seen, prepend=seen[:, :1]).any(axis=0)
    scores, came_from = np.zeros(len(evidence)), []
    for gain, cost in zip(gains, np.where(is_cut, _CHANGE_COST_AT_CUT, _CHANGE_COST), strict=True):
        changed = scores.max() - cost
        came_from.append(np.where(scores >= changed, np.arange(len(scores)), scores.argmax()))
        scores = np.maximum(scores, changed) + gain
    state, path = int(scores.argmax()), []
    for before in reversed(came_from):
        path.append(state)
        state = int(before[state])
    start = 0
    for _, run in groupby(reversed(path)):
        stop = start + len(list(run))
        yield slice(start, stop)
        start = stop
