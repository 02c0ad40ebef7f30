"""Extracting one audio channel, for recordings in which each speaker has their own microphone."""

from __future__ import annotations

import wave
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avsr.clock import SAMPLE_RATE
from avsr.media.audio import sound_blocks, track_to_read
from avsr.media.container import MediaFile

if TYPE_CHECKING:
    from av import AudioFrame


def count_channels(path: Path) -> int:
    """The number of channels in the file's main audio track, or 0 if it has no audio."""
    with MediaFile(path, []) as media:
        number = track_to_read(media)
        return media.container.streams.audio[number - 1].layout.nb_channels if number else 0


def write_channel(path: Path, channel: int, target: Path) -> None:
    """Write one channel, counted from 0, as a 16 kHz WAV file aligned with the file's start."""
    with MediaFile(path, []) as media, wave.open(str(target), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for block in sound_blocks(_mono_frames(media, channel)):
            file.writeframes(np.round(block.clip(-1, 1) * 32767).astype(np.int16).tobytes())


def _mono_frames(media: MediaFile, channel: int) -> Iterator[tuple[float, AudioFrame]]:
    import av

    stream = media.container.streams.audio[(track_to_read(media) or 1) - 1]
    to_float = av.AudioResampler("flt")  # keeps the rate, so that no samples are held back
    for time, frame in media.decode(stream):
        for converted in to_float.resample(frame):
            samples = converted.to_ndarray().reshape(converted.samples, -1)[:, channel]
            mono = av.AudioFrame.from_ndarray(samples[None].copy(), "flt", "mono")
            mono.sample_rate = frame.sample_rate
            yield time, mono
