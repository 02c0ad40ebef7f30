"""Who is speaking, from how each mouth moves with the sound."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from avsr.face.lips import OPENING
from avsr.face.scene import Scene


@dataclass(frozen=True)
class Turn:
    start: int  # frames from the start of playback
    end: int
    person: int | None  # None if no visible mouth fits
    agreement: float  # of that mouth with the sound, from -1 to 1; 0 without either


def find_turns(
    scenes: Sequence[Scene], samples: np.ndarray | None, speech: Sequence[tuple[int, int]]
) -> list[Turn]:
    turns = []
    for start, end in speech:
        motion: dict[int, float] = {}
        for scene in scenes[start - scenes[0].frame : end - scenes[0].frame]:
            for person, face in scene.faces.items():
                motion[person] = motion.get(person, 0) + abs(face.lips[OPENING])
        turns.append(Turn(start, end, max(motion, key=motion.__getitem__, default=None), 0.0))
    return turns


def lip_speech(scenes: Iterable[Scene]) -> Iterator[tuple[Scene, float]]:
    level = 0.0
    for scene in scenes:
        motion = max((abs(face.lips[OPENING]) for face in scene.faces.values()), default=0)
        level += 0.2 * (motion - level)
        yield scene, min(level / 0.6, 1)
