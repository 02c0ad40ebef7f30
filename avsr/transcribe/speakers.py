"""Who is speaking, from how each mouth moves with the sound, or from the lips alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from avsr.face.scene import Scene
from avsr.face.synchrony import (
    LAGS,
    SPEAKING,
    activity,
    gape,
    loudness,
    motion_of,
    shifted_beats,
    sound_weight,
    viterbi,
    voicing,
)

# A frame's evidence is on the scale of log odds against "nobody visible speaks".
_ACTIVITY_RANGE = -1.2, 1.4  # of the evidence from activity, the log of its ratio to SPEAKING
_SYNCHRONY = 1.5  # the weight of the product of gape and beat,
_CHANCE = 0.15  # less this
_UNSEEN = -0.3  # the evidence of a frame without the face
_LAG_COST = 6.0  # for each frame by which the sound is out of step
_CHANGE_IN_PAUSE, _CHANGE_IN_WORD = 10.0, 35.0  # the cost of a change of speaker
_SURELY_SPEAKING = 0.06  # the activity at which lips alone count as speech
_STEP, _CONTEXT = 12, 24  # frames scored at a time from the lips alone, and seen either side


@dataclass(frozen=True)
class Turn:
    start: int  # frames from the start of playback
    end: int
    person: int | None  # None if no visible mouth fits
    agreement: float  # the correlation of that mouth with the sound; 0 without either


def find_turns(
    scenes: Sequence[Scene], samples: np.ndarray | None, speech: Sequence[tuple[int, int]]
) -> list[Turn]:
    """Share out the spans of `speech`, in frames of the file, among the people of `scenes`.

    `samples` are the sound of the same consecutive frames, or None to go by the lips alone.
    """
    people = sorted({person for scene in scenes for person in scene.faces})
    if not people:
        return [Turn(start, end, None, 0.0) for start, end in speech if start < end]
    motions = [motion_of(scenes, person) for person in people]
    activities = np.array([activity(motion) for motion in motions])
    evidence = np.log(activities / SPEAKING + 1e-6).clip(*_ACTIVITY_RANGE)[:, None]
    if samples is None:
        gapes, beats = np.zeros_like(activities), np.zeros((len(LAGS), len(scenes)))
        voiced = (activities.max(axis=0) / SPEAKING).clip(max=1)
        heard = voiced
        evidence = evidence.repeat(len(LAGS), axis=1)
    else:
        level = loudness(samples.ravel())
        gapes = np.array([gape(motion) for motion in motions])
        beats, voiced = shifted_beats(level), voicing(level)
        heard = sound_weight(voiced)
        evidence = evidence + _SYNCHRONY * (gapes[:, None] * beats - _CHANCE)
    seen = np.array([[person in scene.faces for scene in scenes] for person in people])
    evidence = np.where(seen[:, None], evidence, _UNSEEN) * heard  # (people, lags, T)
    change = _CHANGE_IN_PAUSE + (_CHANGE_IN_WORD - _CHANGE_IN_PAUSE) * voiced

    turns, first = [], scenes[0].frame
    for start, end in speech:
        span = slice(start - first, end - first)
        at = start
        for who, run in groupby(_best_path(evidence[..., span], change[span])):
            part = slice(at - first, at - first + len(list(run)))
            person = None if who is None else people[who]
            agreement = 0.0 if who is None else _agreement(gapes[who, part], beats[:, part])
            turns.append(Turn(at, part.stop + first, person, agreement))
            at = part.stop + first
    return turns


def lip_speech(scenes: Iterable[Scene]) -> Iterator[tuple[Scene, float]]:
    """Each scene with a score from 0 to 1, above 0.5 where some mouth moves as in speech."""
    scenes = iter(scenes)
    held, done = list(islice(scenes, _STEP + _CONTEXT)), 0
    while done < len(held):
        people = {person for scene in held for person in scene.faces}
        levels = [np.zeros(len(held)), *(activity(motion_of(held, each)) for each in people)]
        odds = (np.max(levels, axis=0) / _SURELY_SPEAKING) ** 2
        yield from islice(zip(held, (odds / (1 + odds)).tolist(), strict=True), done, done + _STEP)
        dropped = max(done + _STEP - _CONTEXT, 0)
        held, done = [*held[dropped:], *islice(scenes, _STEP)], done + _STEP - dropped


def _best_path(evidence: np.ndarray, change: np.ndarray) -> list[int | None]:
    """The index of each frame's speaker, by Viterbi's search over people at each lag and nobody."""
    people, lags, frames = evidence.shape
    gains = np.vstack([np.zeros(frames), evidence.reshape(people * lags, frames)]).T
    entry = np.concatenate([[0], np.tile(_LAG_COST * abs(LAGS), people)])
    return [(state - 1) // lags if state else None for state in viterbi(gains, change, entry)]


def _agreement(mouth: np.ndarray, beats: np.ndarray) -> float:
    """The best correlation within a frame of being in step."""
    near = beats[abs(LAGS) <= 1]
    sizes = np.linalg.norm(mouth) * np.linalg.norm(near, axis=1)
    return float(((near * mouth).sum(axis=1) / (sizes + 1e-6)).max())
