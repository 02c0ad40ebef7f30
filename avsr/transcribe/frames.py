"""Yields each video frame's faces and audio, with visual and acoustic speech activity scores."""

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

_MUTE_BLOCKS = 5  # digital silence of this length counts as missing sound, not as a pause


class Frame(NamedTuple):
    """40 ms of a recording."""

    scene: Scene  # the frame's number and the faces tracked in it
    lips: float  # from 0 to 1, how much the most active mouth moves as in speech
    sound: np.ndarray  # (640,) samples at 16 kHz
    voice: float  # the probability of a voice; NaN where the recording has no sound


_MUTE = np.zeros(SAMPLES_PER_FRAME, np.float32), np.nan


def read_frames(
    source: Source, crop: CropSpec | None, points: bool, listen: bool, live: bool = False
) -> Generator[Frame, None, None]:
    """Yield a frame for as long as the recording has pictures or, with `listen`, sound.

    Faces have mouth crops if `crop` is given, and 68 facial landmarks if `points` is set. With
    `live`, each frame is yielded as soon as it can be.
    """
    with closing(watch(source, crop, points, live)) as scenes, closing(source.sound()) as blocks:
        audio, frames = _audio_frames(blocks if listen else []), 0
        for (scene, lips), sound in zip(lip_speech(scenes, live), chain(audio, repeat(_MUTE))):  # noqa: B905
            frames += 1
            yield Frame(scene, lips, *sound)
        # Sound that outlasts the pictures only by a codec's padding is dropped.
        waiting = []
        for frame, sound in zip(count(frames), audio):
            waiting.append(Frame(Scene(frame, False, {}), 0, *sound))
            if not frames or frame - frames >= CODEC_PADDING:
                yield from waiting
                waiting.clear()


def _audio_frames(blocks: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, float]]:
    """Yield each frame's samples and probability of a voice, from blocks of up to one second."""
    detector = VoiceDetector()
    silent: list[np.ndarray] = []  # silent blocks, held until it is known whether they are a pause
    mute, began = False, False
    for samples in blocks:
        block = framed(samples, -(-len(samples) // SAMPLES_PER_FRAME))
        if block.any():
            for each in [*silent, block]:
                yield from zip(each, detector(each).tolist(), strict=True)
            silent, mute, began = [], False, True
            continue
        silent.append(block)
        if mute := mute or len(silent) >= _MUTE_BLOCKS:
            yield from repeat(_MUTE, sum(map(len, silent)))
            silent = []
    yield from repeat((_MUTE[0], 0 if began else np.nan), sum(map(len, silent)))
