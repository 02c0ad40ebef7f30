"""Decoding a file's audio to 16 kHz mono samples, aligned with the start of playback."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from avsr.clock import SAMPLE_RATE
from avsr.errors import UserError
from avsr.media.container import MediaFile
from avsr.media.tracks import choose_track, is_audible

if TYPE_CHECKING:
    from av import AudioFrame

SOUND_BLOCK = SAMPLE_RATE  # samples
_MIXED = 10 * SOUND_BLOCK  # samples that are downmixed and scaled together when streaming
_JITTER_SECONDS = 0.02  # a smaller error in a time stamp is not treated as a gap
_SILENCE = 4 / 32768  # a lower peak is only the dither that 16-bit exports add to silence
_CANCELLED = 4.0  # channels are in opposite phase if power(L - R) / power(L + R) exceeds this


def read_audio(
    path: Path, warnings: list[str] | None = None, audio_track: int | None = None
) -> np.ndarray | None:
    """float32 samples in [-1, 1], or None if there is no sound track or it is digital silence.

    `audio_track` counts from 1. By default it is the first audible track, with commentaries and
    dubs tried last. Problems that do not stop decoding are appended to `warnings`.
    """
    left, right = bytearray(), bytearray()  # these grow in place, unlike arrays
    with MediaFile(path, [] if warnings is None else warnings) as media:
        for position, block in _resample(_decode(media, audio_track)):
            _place(left, position, block[:, 0])
            _place(right, position, block[:, -1])
    samples = _mix(np.frombuffer(left, np.float32), np.frombuffer(right, np.float32))
    peak = max(samples.max(initial=0), -samples.min(initial=0))
    if peak < _SILENCE:
        return None
    samples /= max(peak, 1)
    return samples


def stream_audio(
    path: Path, warnings: list[str], audio_track: int | None = None
) -> Generator[np.ndarray, None, None]:
    """Yield the audio in blocks of `SOUND_BLOCK` samples; the last block may be shorter.

    This is the streaming form of `read_audio`, except that digital silence gives zeros.
    """
    with MediaFile(path, warnings) as media:
        yield from sound_blocks(_decode(media, audio_track))


def track_to_read(media: MediaFile, asked: int | None = None) -> int | None:
    """The number of the audio track that is read, or None if the file has none."""
    number = choose_track(media, asked, partial(_has_sound, media.path))
    return number if media.container.streams.audio else None


def sound_blocks(frames: Iterable[tuple[float, AudioFrame]]) -> Iterator[np.ndarray]:
    """Resample and downmix (time, frame) pairs of any format to consecutive mono blocks.

    Gaps between time stamps become silence. At most 20 s are buffered.
    """
    sides = bytearray(), bytearray()
    start, loudest = 0, 1.0

    def release(count: int) -> Iterator[np.ndarray]:
        nonlocal start, loudest
        size = 4 * count
        left, right = (np.frombuffer(side[:size].ljust(size, b"\0"), np.float32) for side in sides)
        for side in sides:
            del side[:size]
        samples = _mix(left, right)
        peak = float(np.abs(samples).max(initial=0))
        start, loudest = start + count, max(loudest, peak)
        samples /= loudest if peak >= _SILENCE else np.inf
        yield from (samples[at : at + SOUND_BLOCK] for at in range(0, count, SOUND_BLOCK))

    for position, block in _resample(frames):
        while position - start >= 2 * _MIXED:
            yield from release(_MIXED)
        _place(sides[0], position - start, block[:, 0])
        _place(sides[1], position - start, block[:, -1])
    yield from release(len(sides[0]) // 4)


def _has_sound(path: Path, audio_track: int) -> bool:
    """Whether the track has audible sound. Decoding stops at the first audible block."""
    try:
        with closing(stream_audio(path, [], audio_track)) as blocks:
            return any(map(is_audible, blocks))
    except UserError:  # such as an unknown codec; another track may still be readable
        return False


def _decode(media: MediaFile, asked: int | None) -> Iterable[tuple[float, AudioFrame]]:
    number = track_to_read(media, asked)
    return () if number is None else media.decode(media.container.streams.audio[number - 1])


def _resample(frames: Iterable[tuple[float, AudioFrame]]) -> Iterator[tuple[int, np.ndarray]]:
    """Yield blocks of (samples, 1 or 2 channels), each with the position of its first sample."""
    import av

    resampler: av.AudioResampler | None = None
    form, position, expected = None, 0, 0.0

    def push(frame: AudioFrame | None) -> Iterator[tuple[int, np.ndarray]]:
        nonlocal position
        for block in resampler.resample(frame) if resampler else []:
            yield position, _as_stereo(block.to_ndarray().reshape(block.samples, -1))
            position += block.samples

    for time, frame in frames:
        new_form = frame.format.name, frame.layout.name, frame.sample_rate
        if new_form != form or abs(time - expected) > _JITTER_SECONDS:
            yield from push(None)
            resampler = av.AudioResampler("flt", frame.layout, SAMPLE_RATE, threads=1)
            form, position, expected = new_form, round(time * SAMPLE_RATE), time
        expected += frame.samples / frame.sample_rate
        yield from push(frame)
    yield from push(None)


def _as_stereo(block: np.ndarray) -> np.ndarray:
    """Downmix to stereo, adding channels 3 and up to both sides. Channel 3 has a film's dialogue.

    FFmpeg's own downmix drops the subwoofer and height channels, but a multitrack recorder puts
    microphones in those positions.
    """
    if block.shape[1] <= 2:
        return block
    further = block[:, 2:3] + block[:, 3:].sum(axis=1, keepdims=True) / 2
    return block[:, :2] + further * np.float32(0.5**0.5)


def _place(track: bytearray, position: int, samples: np.ndarray) -> None:
    """Write `samples` at the sample index `position`, padding `track` with silence up to there."""
    samples = samples[max(-position, 0) :]
    start = max(position, 0) * samples.itemsize
    track += bytes(max(start - len(track), 0))
    track[start : start + samples.nbytes] = samples.tobytes()


def _mix(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Average two channels into `left`, inverting one if they are in opposite phase."""
    for channel in (left, right):
        channel[~np.isfinite(channel)] = 0
    power = sum(np.einsum("i,i", channel, channel, dtype=float) for channel in (left, right))
    shared = 2 * np.einsum("i,i", left, right, dtype=float)
    if power - shared > _CANCELLED * (power + shared):
        left -= right
    else:
        left += right
    left /= 2
    return left
