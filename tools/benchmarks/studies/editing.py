"""Edits clips of single speakers into a programme in which it is known who speaks and who is shown.

A *take* is one person's clip, or a part of it, placed on the programme's time line. No sound is
used twice in a programme. Times are in frames.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.example import framed
from avsr.media.audio import read_audio
from avsr.media.video import read_pictures
from avsr.media.write import write_clip

WIDTH, HEIGHT = 640, 360
_SPLIT_FRAMES = 3 * FPS  # a person's only clip gives two takes if its speech lasts this long
_SHORT_FRAMES = 40  # the longest take that can interrupt another speaker

# The left, top and side of each square panel.
_ALONE, _LEFT, _RIGHT = (140, 0, 360), (4, 24, 312), (324, 24, 312)
_FRONT, _BACK = (40, 0, 360), (460, 60, 110)

_ON_SCREEN = {"close-up": 0.35, "side by side": 0.25, "two mouths move": 0.25, "background": 0.15}
_OFF_SCREEN = {"reaction": 0.45, "voice-over": 0.35, "dubbed": 0.2}


@dataclass(frozen=True)
class Take:
    speaker: str
    clip: Path
    first: int = 0  # the frames of the clip that are heard
    last: int = 0
    start: int = 0  # the frame of the programme at which `first` is heard

    @property
    def end(self) -> int:
        return self.start + self.last - self.first

    def distance(self, frame: float) -> float:
        return max(self.start - frame, frame - self.end)


@dataclass(frozen=True)
class Shot:
    kind: str
    start: int
    panels: dict[tuple[int, int, int], Take]  # a take of no length is an extra, who is never heard


@lru_cache(16)
def pictures_of(clip: Path) -> list[np.ndarray]:
    """The central square of each frame, in RGB."""
    images = [picture.rgb() for picture in read_pictures(clip, []) if picture]
    height, width = images[0].shape[:2]
    margin = max(width - height, 0) // 2
    return [image[:, margin : width - margin] for image in images]


@lru_cache(16)
def sound_of(clip: Path) -> np.ndarray:
    """(T, 640) samples, at the same level for every clip."""
    samples = read_audio(clip)
    assert samples is not None
    rows = framed(samples, len(samples) // SAMPLES_PER_FRAME)
    return 0.1 * rows / np.percentile(rows.std(axis=1), 90)


def takes_of(speaker: str, clips: Sequence[Path]) -> list[Take]:
    """The clips without their silent ends. A long single clip is split where it is quietest."""
    takes = []
    for clip in clips:
        level = sound_of(clip).std(axis=1)
        loud = np.flatnonzero(level > 0.015)
        first, last = max(int(loud[0]) - 2, 0), min(int(loud[-1]) + 3, len(level))
        edges = [first, last]
        if len(clips) == 1 and last - first >= _SPLIT_FRAMES:
            middle = np.convolve(level, np.ones(3), "same")[first + FPS : last - FPS]
            edges.insert(1, first + FPS + int(middle.argmin()))
        takes += [Take(speaker, clip, *span) for span in pairwise(edges)]
    return takes


def schedule(cast: Sequence[list[Take]], rng: np.random.Generator) -> list[Take]:
    """The takes in an order that keeps each person's own, with pauses of 0.1 to 0.7 s.

    Of a few random orders, the one with the most changes of speaker and interruptions is chosen.
    """

    def shuffled() -> list[Take]:
        remaining = [iter(own) for own in cast]
        order = rng.permutation([person for person, own in enumerate(cast) for _ in own])
        return [next(remaining[person]) for person in order]

    def liveliness(order: list[Take]) -> int:
        changes = sum(one.speaker != other.speaker for one, other in pairwise(order))
        return changes + any(interrupts(order, at) for at in range(len(order)))

    takes, frame = [], 6
    for take in max((shuffled() for _ in range(8)), key=liveliness):
        takes.append(replace(take, start=frame))
        frame = takes[-1].end + int(rng.integers(3, 18))
    return takes


def interrupts(takes: Sequence[Take], at: int) -> bool:
    """Whether a take is short and lies between the two parts of another person's clip."""
    is_between = 0 < at < len(takes) - 1 and takes[at - 1].clip == takes[at + 1].clip
    return is_between and takes[at].last - takes[at].first <= _SHORT_FRAMES


def direct(
    takes: Sequence[Take], talkers: list[Path], listeners: list[Path], rng: np.random.Generator
) -> list[Shot]:
    """Choose the shots. `talkers` and `listeners` are extras, who talk unheard or listen."""

    def extra(clips: list[Path]) -> Take:
        clip = clips.pop(int(rng.integers(len(clips))))
        return Take(f"extra {clip.stem}", clip)

    def listener(take: Take) -> Take:
        if listeners and rng.random() < 0.5:
            return extra(listeners)
        others = (each for each in takes if each.speaker != take.speaker)
        return min(others, key=lambda each: each.distance(take.start))

    def beside(*pair: Take) -> dict[tuple[int, int, int], Take]:
        return dict(zip((_LEFT, _RIGHT)[:: rng.choice([1, -1])], pair, strict=True))

    shots: list[Shot] = []
    shown: set[str] = set()
    for at, take in enumerate(takes):
        # As in real editing, the cut comes a little before or after the change of speaker.
        start = take.start + int(rng.integers(-3, 7)) if at else 0
        own = [each for each in takes if each.speaker == take.speaker]
        is_hidden = rng.random() < (0.55 if take.speaker in shown else 0.15 * (len(own) > 1))
        kinds = _OFF_SCREEN if is_hidden else _ON_SCREEN
        kind = str(rng.choice(list(kinds), p=list(kinds.values())))
        if interrupts(takes, at):
            shots.append(Shot("interruption", start, beside(take, takes[at - 1])))
        elif kind == "close-up":
            shots.append(Shot("return" if take.speaker in shown else kind, start, {_ALONE: take}))
            if take.end - take.start > 2 * FPS:
                shots.append(Shot("cutaway", take.end - FPS + 5, {_ALONE: listener(take)}))
        elif kind == "side by side":
            shots.append(Shot(kind, start, beside(take, listener(take))))
        elif kind == "two mouths move":
            shots.append(Shot(kind, start, beside(take, extra(talkers))))
        elif kind == "background":
            shots.append(Shot(kind, start, {_FRONT: take, _BACK: extra(talkers)}))
        elif kind == "voice-over":
            shots.append(Shot(kind, start, {}))
        else:
            face = listener(take) if kind == "reaction" else extra(talkers)
            shots.append(Shot(kind, start, {_ALONE: face}))
        if not is_hidden:
            shown.add(take.speaker)
    return shots


def picture_at(take: Take, frame: int) -> np.ndarray:
    """An extra's clip runs to and fro. A take lingers on its nearest frames before and after it."""
    pictures = pictures_of(take.clip)
    last = len(pictures) - 1
    if take.first == take.last:
        return pictures[abs((frame + last) % (2 * last) - last)]
    index = frame - take.start + take.first
    # Where a clip was split, the frames beyond the split show speech that is not heard.
    low = 0 if take.first < FPS else take.first
    high = last if len(pictures) - take.last < FPS else min(take.last, last)
    if low <= index <= high:
        return pictures[index]
    edge, inner = (low, low + 1) if index < low else (high, high - 1)
    share = 0.5 - 0.5 * np.cos((index - edge) / 6)
    return cv2.addWeighted(pictures[edge], 1 - share, pictures[inner], share, 0)


def film(shot: Shot, end: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The shot's frames. Each panel has its own zoom, tilt and light, and it sways."""
    colours = rng.integers(0, 200, (3, 5, 3), np.uint8)
    backdrop = cv2.resize(colours, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    cameras = rng.uniform((1, -5, 0.85, 0), (1.15, 5, 1.1, 100), (len(shot.panels), 4))
    for frame in range(shot.start, end):
        image = backdrop.copy()
        for ((left, top, side), take), camera in zip(shot.panels.items(), cameras, strict=True):
            zoom, tilt, gain, phase = camera
            source = picture_at(take, frame)
            size = len(source)
            matrix = cv2.getRotationMatrix2D((size / 2, size / 2), tilt, zoom) * side / size
            matrix[:, 2] += 0.015 * side * np.sin(np.array([1.1, 1.9]) * (frame / FPS + phase))
            panel = cv2.warpAffine(source, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
            panel = cv2.flip(panel, 1) if shot.kind == "return" else panel
            image[top : top + side, left : left + side] = cv2.convertScaleAbs(panel, alpha=gain)
        yield image


def write_programme(
    path: Path, takes: Sequence[Take], shots: Sequence[Shot], rng: np.random.Generator
) -> dict[str, Any]:
    """Write the video, and return its truth, in seconds."""
    ends = [*(shot.start for shot in shots[1:]), takes[-1].end + 6]
    sound = rng.normal(0, 0.001, (ends[-1], SAMPLES_PER_FRAME))
    for take in takes:
        sound[take.start : take.end] += sound_of(take.clip)[take.first : take.last]
    frames = (x for shot, end in zip(shots, ends, strict=True) for x in film(shot, end, rng))
    write_clip(path, frames, sound.clip(-1, 1).ravel())
    return {
        "turns": [
            {"speaker": x.speaker, "start": x.start / FPS, "end": x.end / FPS} for x in takes
        ],
        "shots": [
            {
                "kind": shot.kind,
                "start": shot.start / FPS,
                "end": end / FPS,
                "faces": [
                    {"person": take.speaker, "box": [left, top, left + side, top + side]}
                    for (left, top, side), take in shot.panels.items()
                ],
            }
            for shot, end in zip(shots, ends, strict=True)
        ],
    }
