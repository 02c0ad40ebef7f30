"""Active speaker detection for transcription: which visible face, if any, speaks at each time.

Each face is scored on every frame by how much its mouth moves and how well that matches the sound
(see `avsr.face.synchrony`). A Viterbi search then divides the speech into speaker turns. A `Scene`
holds the faces of one of T video frames. A mouth's activity is its speed of opening and closing,
and a lag is an offset in frames between sound and picture.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from avsr.face.scene import Scene
from avsr.face.synchrony import (
    LAGS,
    SPEAKING_ACTIVITY,
    activity,
    lip_motion,
    loudness,
    mouth_opening,
    shifted_envelopes,
    sound_weight,
    viterbi,
    voicing,
)

# A frame's evidence is on the scale of log odds against "nobody visible speaks".
_ACTIVITY_RANGE = -1.2, 1.4  # the limits of the evidence log(activity / SPEAKING_ACTIVITY)
_SYNCHRONY_WEIGHT = 1.5  # of the product of the mouth's opening and the audio envelope
_CHANCE_SYNCHRONY = 0.15  # the chance level of that product, which is subtracted from it
_UNSEEN = -0.3  # the evidence of a frame in which the face is not visible
_LAG_COST = 6.0  # for each frame of offset between sound and picture
_CHANGE_IN_PAUSE, _CHANGE_IN_WORD = 10.0, 35.0  # the cost of a change of speaker

# Visual voice activity detection.
_SURELY_SPEAKING = 0.06  # the activity at which lips alone count as speech
_STEP, _CONTEXT = 48, 24  # the frames that are scored at a time, and the context on either side
_LIVE_STEP, _LIVE_CONTEXT = 4, 6


@dataclass(frozen=True)
class Turn:
    """A span of speech by one person."""

    start: int  # frames from the start of playback
    end: int
    person: int | None  # the face's number, or None for an off-screen speaker
    agreement: float  # the correlation of mouth opening with the audio envelope; 0 without either


def find_turns(
    scenes: Sequence[Scene], samples: np.ndarray | None, speech: Sequence[tuple[int, int]]
) -> list[Turn]:
    """Divide the `speech` into turns of the people in `scenes` and of off-screen speakers.

    `speech` holds (start, end) frames of the file. `scenes` are consecutive, and `samples` are the
    sound of the same frames, or None to decide from the lips alone.
    """
    people = sorted({person for scene in scenes for person in scene.faces})
    if not people:
        return [Turn(start, end, None, 0.0) for start, end in speech if start < end]
    motions = [lip_motion(scenes, person) for person in people]
    activities = np.array([activity(motion) for motion in motions])
    evidence = np.log(activities / SPEAKING_ACTIVITY + 1e-6).clip(*_ACTIVITY_RANGE)[:, None]
    if samples is None:
        openings, envelopes = np.zeros_like(activities), np.zeros((len(LAGS), len(scenes)))
        voiced = (activities.max(axis=0) / SPEAKING_ACTIVITY).clip(max=1)
        weights = voiced
        evidence = evidence.repeat(len(LAGS), axis=1)
    else:
        level = loudness(samples.ravel())
        openings = np.array([mouth_opening(motion) for motion in motions])
        envelopes, voiced = shifted_envelopes(level), voicing(level)
        weights = sound_weight(voiced)
        products = openings[:, None] * envelopes
        evidence = evidence + _SYNCHRONY_WEIGHT * (products - _CHANCE_SYNCHRONY)
    seen = np.array([[person in scene.faces for scene in scenes] for person in people])
    evidence = np.where(seen[:, None], evidence, _UNSEEN) * weights  # (people, lags, T)
    change_costs = _CHANGE_IN_PAUSE + (_CHANGE_IN_WORD - _CHANGE_IN_PAUSE) * voiced

    turns, first = [], scenes[0].frame
    for start, end in speech:
        span = slice(start - first, end - first)
        frame = start
        for index, run in groupby(_best_path(evidence[..., span], change_costs[span])):
            part = slice(frame - first, frame - first + len(list(run)))
            person = None if index is None else people[index]
            agreement = (
                0.0 if index is None else _agreement(openings[index, part], envelopes[:, part])
            )
            turns.append(Turn(frame, part.stop + first, person, agreement))
            frame = part.stop + first
    return turns


def lip_speech(scenes: Iterable[Scene], live: bool = False) -> Iterator[tuple[Scene, float]]:
    """Visual voice activity detection: yield each scene with a score from 0 to 1.

    The score is above 0.5 where some mouth moves as in speech. `live` looks less far ahead.
    """
    scenes = iter(scenes)
    step, ahead = (_LIVE_STEP, _LIVE_CONTEXT) if live else (_STEP, _CONTEXT)
    window, done = list(islice(scenes, step + ahead)), 0
    while done < len(window):
        people = {person for scene in window for person in scene.faces}
        levels = [np.zeros(len(window)), *(activity(lip_motion(window, each)) for each in people)]
        odds = (np.max(levels, axis=0) / _SURELY_SPEAKING) ** 2
        scored = zip(window, (odds / (1 + odds)).tolist(), strict=True)
        yield from islice(scored, done, done + step)
        dropped = max(done + step - _CONTEXT, 0)
        window, done = [*window[dropped:], *islice(scenes, step)], done + step - dropped


def _best_path(evidence: np.ndarray, change_costs: np.ndarray) -> list[int | None]:
    """The index of each frame's speaker, or None, from (people, lags, T) evidence.

    The Viterbi search has a state for each person at each lag, and one for an off-screen speaker.
    """
    people, lags, frames = evidence.shape
    scores = np.vstack([np.zeros(frames), evidence.reshape(people * lags, frames)]).T
    entry_costs = np.concatenate([[0], np.tile(_LAG_COST * abs(LAGS), people)])
    return [
        (state - 1) // lags if state else None
        for state in viterbi(scores, change_costs, entry_costs)
    ]


def _agreement(mouth: np.ndarray, envelopes: np.ndarray) -> float:
    """The highest correlation of a mouth's opening with the envelope, within one frame of lag."""
    near = envelopes[abs(LAGS) <= 1]
    sizes = np.linalg.norm(mouth) * np.linalg.norm(near, axis=1)
    return float(((near * mouth).sum(axis=1) / (sizes + 1e-6)).max())
