"""Choosing which of a file's audio tracks to read."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.errors import UserError
from avsr.media.container import MediaFile

if TYPE_CHECKING:
    from av import AudioStream

# Titles of tracks that hold something other than the voices of the people in the picture.
_SECONDARY_TITLE = re.compile(
    r"[ck]omm?enta|comentario|commento|des[ck]ri[pcbz]|h\u00f6rfilm|visually.impaired|karaoke"
    r"|instrumental|music.only|isolated.score|interpret|\bdub(bed)?\b|\bm&e\b",
    re.IGNORECASE,
)
_LOUD = 10 ** (-40 / 20)  # RMS level; anything louder counts as sound
_FAINT = 10 ** (-80 / 20)  # RMS level; from here up to `_LOUD`, a signal must vary to count
_VARIATION = 3.0  # the ratio of loud to quiet frames in a second; speech exceeds it, hiss does not


def choose_track(media: MediaFile, asked: int | None, has_sound: Callable[[int], bool]) -> int:
    """The number, from 1, of the `asked` track, or else of the first by `_rank` that is not silent.

    `has_sound` decodes a track, so it is called only until one passes, and never for a file with
    one track. For a file with several, a warning says which was chosen.
    """
    tracks = dict(enumerate(media.container.streams.audio, 1))
    listing = ", ".join(_label(number, track) for number, track in tracks.items())
    if asked is not None:
        if asked not in tracks:
            raise UserError(
                f"{media.path}: has no audio track {asked} (its tracks: {listing or 'none'}); "
                "change --audio-track"
            )
        return asked
    if len(tracks) < 2:
        return 1
    ranked = sorted(tracks, key=lambda number: _rank(tracks[number]))
    chosen = next(filter(has_sound, ranked), ranked[0])
    skipped = ", ".join(map(str, ranked[: ranked.index(chosen)]))
    reason = f", because no sound was found in track {skipped}" if skipped else ""
    media.warn(
        f"has {len(tracks)} audio tracks ({listing}); track {chosen} was read{reason}; "
        "'avsr transcribe --audio-track N' reads another"
    )
    return chosen


def is_audible(block: np.ndarray) -> bool:
    """Whether up to a second of 16 kHz samples holds more than dither, hiss, hum or a click."""
    frames = len(block) // SAMPLES_PER_FRAME
    if not frames:
        return False
    levels = np.sort(block[: frames * SAMPLES_PER_FRAME].reshape(frames, -1).std(axis=1))
    low, high = levels[frames // 5], levels[-1 - frames // 8]
    # A shorter block is the end of the track, where the codec's padding makes hiss fade out.
    return bool(high > _LOUD or (frames == FPS and high > max(_FAINT, _VARIATION * low)))


def _rank(track: AudioStream) -> tuple[bool, bool, bool]:
    """A sort key: original and default tracks first, and commentary, dubs and the like last."""
    from av.stream import Disposition as Flag

    secondary = Flag.comment | Flag.visual_impaired | Flag.descriptions | Flag.dub
    secondary |= Flag.karaoke | Flag.clean_effects
    names = " ".join(_tag(track, key) for key in ("title", "name", "handler_name"))
    return (
        bool(track.disposition & secondary or _SECONDARY_TITLE.search(names)),
        not track.disposition & Flag.original,
        not track.disposition & Flag.default,
    )


def _label(number: int, track: AudioStream) -> str:
    title, language = _tag(track, "title") or _tag(track, "name"), _tag(track, "language")
    parts = [str(number), repr(title) if title else "", "" if language == "und" else language]
    return " ".join(part for part in parts if part and part.isprintable())


def _tag(track: AudioStream, key: str) -> str:
    """A metadata value, found in any case, since Matroska writes the names in capitals."""
    return next((value for name, value in track.metadata.items() if name.lower() == key), "")
