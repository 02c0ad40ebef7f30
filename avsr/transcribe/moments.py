"""A recording's faces, sound and signs of speech, frame by frame."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, count, repeat
from typing import NamedTuple

import numpy as np

from avsr.clock import CODEC_PADDING, SAMPLES_PER_FRAME
from avsr.data.example import framed
from avsr.face.scene import Scene, watch
from avsr.face.spec import CropSpec
from avsr.media.source import Source
from avsr.transcribe.speakers import lip_speech
from avsr.transcribe.voice import VoiceDetector

_MUTE_SECONDS = 5  # digital silence that lasts so long is no pause, but a lack of sound


class Moment(NamedTuple):
    scene: Scene
    lips: float  # from 0 to 1: that a visible mouth is speaking
    sound: np.ndarray  # (640,)
    voice: float  # likewise, that somebody is heard; NaN where the recording has no sound


_MUTE = np.zeros(SAMPLES_PER_FRAME, np.float32), np.nan


def moments(
    source: Source, crop: CropSpec | None, points: bool, listen: bool
) -> Generator[Moment, None, None]:
    """For as long as there are pictures or, with `listen`, sound."""
    with closing(watch(source, crop, points)) as scenes, closing(source.sound()) as blocks:
        heard, frames = _heard(blocks if listen else []), 0
        for (scene, lips), sound in zip(lip_speech(scenes), chain(heard, repeat(_MUTE))):  # noqa: B905
            frames += 1
            yield Moment(scene, lips, *sound)
        waiting = []
        for frame, sound in zip(count(frames), heard):
            waiting.append(Moment(Scene(frame, False, {}), 0, *sound))
            if not frames or frame - frames >= CODEC_PADDING:
                yield from waiting
                waiting.clear()


def _heard(blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
    """Each frame's samples and probability of speech."""
    detector = VoiceDetector()
    silent: list[np.ndarray] = []  # blocks that may yet prove to be a pause
    mute, began = False, False
    for samples in blocks:
        block = framed(samples, -(-len(samples) // SAMPLES_PER_FRAME))
        if block.any():
            for each in [*silent, block]:
                yield from zip(each, detector(each).tolist(), strict=True)
            silent, mute, began = [], False, True
            continue
        silent.append(block)
        if mute := mute or len(silent) >= _MUTE_SECONDS:
            yield from repeat(_MUTE, sum(map(len, silent)))
            silent = []
    yield from repeat((_MUTE[0], 0 if began else np.nan), sum(map(len, silent)))
