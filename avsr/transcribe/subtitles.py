"""Divides a result into cues: subtitles, each with the time for which it is shown."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rich.cells import cell_len

from avsr.recognizers.base import Segment
from avsr.search.word_times import Word
from avsr.transcribe.labels import has_labels, shown, speaker_label, text_of, uncertainty_mark
from avsr.transcribe.line_breaks import Cue, split_words
from avsr.transcribe.style import Style
from avsr.transcribe.transcript import Transcript, Unread

_READING_SPEED = 17  # display columns a second; a cue stays long enough to be read
_FRAME = 40  # ms between the starts of cues whose first words have the same time
_SIMULTANEOUS = 0.5  # seconds; a shorter overlap of two segments is an error in their times


class _SpokenCue(NamedTuple):
    """A cue that is timed by its words, before it is lengthened for reading."""

    cue: Cue
    exact: bool  # whether its times were set by hand


def cues(result: Transcript, style: Style) -> list[Cue]:
    """The cues in order of time. A speaker is named where the speaker changes.

    Each starts with its first word, and ends within the recording. Cues overlap only where an
    edited result has two people speaking at once.
    """
    speech = shown(result.speech)
    if not speech:
        return []
    labelled, last_label = has_labels(result, style), ""
    tracks: list[list[_SpokenCue]] = []  # the cues of one track never overlap
    track_ends: list[float] = []
    for each in speech:
        free = (at for at, end in enumerate(track_ends) if end - each.start <= _SIMULTANEOUS)
        track = next(free, len(tracks))
        if track == len(tracks):
            tracks.append([])
            track_ends.append(0)
        track_ends[track] = each.end
        label = speaker_label(each, style) * labelled
        for cue in _split(each, label * (label != last_label), style):
            _append(tracks[track], _SpokenCue(cue, getattr(each, "edited_times", False)), style)
        last_label = label
    seconds = result.seconds or max(each.end for each in speech) + style.max_duration
    limit = round(1000 * seconds) // 10 * 10  # ASS files count in centiseconds
    timed = [cue for track in tracks for cue in _timed(track, limit, style)]
    return sorted(timed, key=lambda cue: cue.start)


def _split(speech: Segment | Unread, label: str, style: Style) -> list[Cue]:
    """The cues of one segment, or of a note such as "[unintelligible]"."""
    mark = uncertainty_mark(speech, style)
    if isinstance(speech, Unread):  # the note is repeated for as long as the speech lasts
        count = max(math.ceil((speech.end - speech.start) / style.max_duration), 1)
        times = [speech.start + (speech.end - speech.start) * x / count for x in range(count + 1)]
        return [
            cue
            for number, span in enumerate(pairwise(times))
            for cue in split_words(
                [Word(text_of(speech), *span, 1)], "" if number else label, mark, style, whole=True
            )
        ]
    words = speech.words or [Word(speech.text, speech.start, speech.end, 1)]
    if not speech.edited_times:
        return split_words(words, label, mark, style)
    found = split_words(words, label, mark, style, speech.end - speech.start <= style.max_duration)
    found[0] = found[0]._replace(start=round(1000 * speech.start))
    found[-1] = found[-1]._replace(end=round(1000 * speech.end))
    return found


def _append(track: list[_SpokenCue], new: _SpokenCue, style: Style) -> None:
    """Add a cue, as a second line of the last one if that would vanish too soon to be read."""
    if track and not (track[-1].exact or new.exact):
        first, second = track[-1].cue, new.cue
        if (
            second.start - first.start < 1000 * style.min_duration
            and len(first.lines + second.lines) <= style.max_lines
            and second.end - first.start <= 1000 * style.max_duration
        ):
            both = Cue(first.start, max(first.end, second.end), first.lines + second.lines)
            track[-1] = _SpokenCue(both, False)
            return
    track.append(new)


def _timed(track: Sequence[_SpokenCue], limit: int, style: Style) -> list[Cue]:
    """Show each cue long enough to be read, but not beyond the next one or `limit` ms."""
    starts = _distinct([cue.start for cue, _ in track], limit)
    shortest, longest = round(1000 * style.min_duration), round(1000 * style.max_duration)
    timed = []
    for (cue, exact), (start, due) in zip(track, pairwise([*starts, limit]), strict=True):
        reading = max(shortest, 1000 * sum(map(cell_len, cue.lines)) // _READING_SPEED)
        end = cue.end
        if not exact or end <= start:
            end = min(max(end, start + reading), start + longest)
        timed.append(Cue(start, min(end, due), cue.lines))
    return timed


def _distinct(starts: list[int], limit: int) -> list[int]:
    """Move start times apart, and back from `limit`, so that every cue is shown for a frame."""
    step = min(_FRAME, limit // max(len(starts), 1))
    rising = list(
        accumulate(starts, lambda before, start: max(start, before + step), initial=-step)
    )
    falling = accumulate(
        rising[:0:-1], lambda after, start: min(start, after - step), initial=limit
    )
    return list(falling)[:0:-1]
