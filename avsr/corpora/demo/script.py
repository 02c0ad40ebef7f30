"""Planning the synthetic demo corpus: its speakers, GRID sentences, and word and phone timings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from avsr.clock import FPS
from avsr.corpora.demo.phonemes import LEXICON, PHONEMES, SILENCE, Phoneme
from avsr.corpora.grid.naming import SLOTS, sentence
from avsr.data.directory import TimedWord

Colour = tuple[int, int, int]  # RGB


class Speaker(NamedTuple):
    """A synthetic speaker's number of clips, appearance and voice."""

    name: str
    clips: int
    skin: Colour
    lips: Colour
    hair: Colour
    face_width: float  # this and the next two are relative to an average speaker
    mouth_size: float
    formant_scale: float
    pitch: float  # Hz


# s2 is in GRID's standard unseen-speaker test set, so by default it is not trained on.
CAST = (
    Speaker("s2", 20, (214, 166, 134), (160, 80, 80), (96, 60, 36), 1.0, 1.0, 1.04, 150),
    Speaker("s3", 75, (236, 194, 168), (184, 92, 98), (176, 132, 66), 0.95, 0.95, 1.08, 200),
    Speaker("s4", 75, (172, 122, 90), (122, 62, 60), (28, 24, 24), 1.05, 1.06, 0.96, 105),
    Speaker("s5", 75, (222, 180, 140), (170, 96, 86), (62, 52, 50), 1.02, 1.0, 1.0, 130),
)


class Phone(NamedTuple):
    """One occurrence of a phoneme in a clip."""

    phoneme: Phoneme
    start: float  # seconds
    end: float


@dataclass(frozen=True)
class ClipPlan:
    """The plan of one synthetic clip: everything that is needed to render its video and audio."""

    speaker: Speaker
    clip: str  # a GRID id such as bbaf2n, or the video's path without its extension
    seed: int
    frames: int  # of video
    words: tuple[TimedWord, ...]
    phones: tuple[Phone, ...]  # from the first frame to the last, with the silences


def plan_clips() -> list[ClipPlan]:
    """Plan the demo's clips. Each speaker says all words of a GRID word position equally often."""
    random = Random(0)
    takes: dict[str, ClipPlan] = {}
    for speaker in CAST:
        clips: set[str] = set()
        while len(clips - takes.keys()) < speaker.clips:  # again, if a sentence is repeated
            columns = [
                _balanced_sample(list(slot), speaker.clips, random) for slot in SLOTS.values()
            ]
            clips = set(map("".join, zip(*columns, strict=True)))
        takes |= {clip: _plan_take(speaker, clip, random) for clip in sorted(clips)}
    return list(takes.values())


def _balanced_sample(choices: list[str], count: int, random: Random) -> list[str]:
    sample = (choices * math.ceil(count / len(choices)))[:count]
    random.shuffle(sample)
    return sample


def _plan_take(speaker: Speaker, clip: str, random: Random) -> ClipPlan:
    now = random.uniform(0.1, 0.22)
    phones, words = [Phone(SILENCE, 0, now)], []
    tempo = random.uniform(0.9, 1.08)
    for word in sentence(clip):
        start = now
        stress = 1.35 if len(word) == 1 else 1  # letters are short, and speakers dwell on them
        for name in LEXICON[word].split():
            seconds = PHONEMES[name].seconds * tempo * stress * random.uniform(0.88, 1.12)
            phones.append(Phone(PHONEMES[name], now, now + seconds))
            now += seconds
        words.append(TimedWord(word, start, now))
        if random.random() < 0.15:
            phones.append(Phone(SILENCE, now, now + random.uniform(0.04, 0.08)))
            now = phones[-1].end
    frames = math.ceil((now + random.uniform(0.1, 0.18)) * FPS)
    phones.append(Phone(SILENCE, now, frames / FPS))
    return ClipPlan(speaker, clip, random.getrandbits(32), frames, tuple(words), tuple(phones))


def interpolate_targets(
    phones: Sequence[Phone], targets: Sequence[Sequence[float]], times: np.ndarray, hold: float
) -> np.ndarray:
    """Interpolate each phone's mouth or voice parameters, giving (len(times), parameters).

    The values stay on each target for the middle `hold` fraction of its phone.
    """
    knots = [
        (start + end) / 2 + side * hold * (end - start) / 2
        for _, start, end in phones
        for side in (-1, 1)
    ]
    columns = np.repeat(targets, 2, axis=0).T
    return np.stack([np.interp(times, knots, column) for column in columns], axis=1)
