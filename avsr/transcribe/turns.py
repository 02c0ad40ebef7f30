"""Splits a window, about 25 s of a recording, into speakers' turns and pauses.

Each turn or pause becomes a `Stretch` of the output, and each turn also gets a `Chunk`, the model's
input. Doubtful sound may be speech, though the voice activity detector found none; it is voiceless
if its mean probability of a voice is low. Clarity is the evidence that speech is not babble.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from avsr.clock import FPS
from avsr.face.scene import streams_of
from avsr.recognizers.chunk import (
    MAX_CLIP_FRAMES,
    MIN_MEAN_CLARITY,
    MIN_VOICE_PROBABILITY,
    VOICELESS_THRESHOLD,
    Chunk,
    speech_weights,
)
from avsr.transcribe.speakers import Turn, find_turns
from avsr.transcribe.transcript import Stretch
from avsr.transcribe.windows import Window

_PAUSE = 15  # frames; a shorter gap does not end a turn
_OVERLAP = 4  # frames of an adjacent turn that are included, since a speaker change is inexact
_FAINT_START, _FAINT_END = 8, 16  # frames at a turn's edges that may be mislabelled off-screen

_LONGEST_EXTENSION = 3 * FPS  # the most doubtful sound that is added to an adjacent turn
_SHORTEST_VOICELESS = FPS  # shorter voiceless sound away from any turn is a knock or a cough
_CLEARANCE = 20  # frames left between a turn and voiceless sound, for the margin of the turn


StretchAndChunk = tuple[Stretch, Chunk | None]  # a turn with its chunk, or a pause with None


def split_into_turns(
    window: Window, margin: int, doubtful: bool = False
) -> Iterator[StretchAndChunk]:
    """Yield stretches that cover the window: each turn with its chunk, and each pause with None.

    A turn includes up to `margin` frames of the pause on either side. With `doubtful`, the turns
    also cover sound that may be speech which the voice detector missed.
    """
    turns, done = _turns(window), window.start
    if doubtful:
        turns = _with_doubtful_sound(turns, window)
    margin = MAX_CLIP_FRAMES if is_clip(window) else margin
    first, last = window.first, window.first + len(window.scenes)
    # Context that starts in the middle of a word misleads Whisper, and a cut in a pause needs none.
    # With a second on each side, a window just fits in Whisper's input.
    if doubtful:
        first = max(first, window.start - FPS * (not window.is_pause(window.start)))
        last = min(last, window.end + FPS * (not window.is_pause(window.end)))
    for at, turn in enumerate(turns):
        if turn.end <= window.start or turn.start >= window.end:
            continue
        before = (turns[at - 1].end + turn.start) // 2 if at else first
        after = (turn.end + turns[at + 1].start) // 2 if at + 1 < len(turns) else last
        own_frames = range(
            max(first, before, turn.start - margin), min(last, after, turn.end + margin)
        )
        start, end = max(own_frames.start, window.start), min(own_frames.stop, window.end)
        if start > done:
            yield _stretch(window, done, start), None
        read_from = max(first, min(own_frames.start, turn.start - _OVERLAP))
        read_to = min(last, max(own_frames.stop, turn.end + _OVERLAP))
        chunk = replace(
            _chunk(window, read_from, read_to, turn),
            own_frames=own_frames,
            starts_mid_turn=max(first, turn.start) < start,
            ends_mid_turn=min(last, turn.end) > end,
        )
        inside = replace(turn, start=max(turn.start, start), end=min(turn.end, end))
        yield _stretch(window, start, end, inside), chunk
        done = end
    if done < window.end:
        yield _stretch(window, done, window.end), None


def as_one_turn(window: Window, person: int | None, clear: bool) -> tuple[Stretch, Chunk]:
    """Treat all of a window as one turn of `person`, whether or not speech was detected.

    With `clear`, the window is taken to hold clear speech.
    """
    turn = Turn(window.start, window.end, person, 0.0)
    stretch = _stretch(window, window.start, window.end, turn)
    chunk = _chunk(window, window.start, window.end, turn)
    voice = (
        (chunk.voice_probability >= MIN_VOICE_PROBABILITY).astype(float) if clear else chunk.voice
    )
    return stretch, replace(chunk, clarity=np.full(len(chunk.speech), clear), voice=voice)


def main_person(window: Window) -> int | None:
    """The face that speaks for longest or, if none speaks, that is visible for longest."""
    frames: Counter[int] = Counter()
    for turn in _turns(window):
        if turn.person is not None:
            frames[turn.person] += turn.end - turn.start
    frames = frames or Counter(person for scene in window.scenes for person in scene.faces)
    return max(frames, key=frames.__getitem__, default=None)


def is_clip(window: Window) -> bool:
    """Whether the window is a whole recording of at most 8 s (`MAX_CLIP_FRAMES` video frames)."""
    return window.is_whole and len(window.scenes) <= MAX_CLIP_FRAMES


def _turns(window: Window) -> list[Turn]:
    """The turns of the detected speech. The parts without sound are judged by the lips alone."""
    found = []
    for mute in (False, True):
        if spans := window.spans(mute):
            found += find_turns(window.scenes, None if mute else window.sound.ravel(), spans)
    turns = _merged(_reassign_faint_edges(sorted(found, key=lambda each: each.start), window))
    # Moving lips let a faint voice count as speech. Drop it if it was then matched to no face.
    return [x for x in turns if x.person is not None or window.has_voice(x.start, x.end)]


def _merged(found: list[Turn]) -> list[Turn]:
    """Join one speaker's consecutive turns, unless a pause lies between them."""
    turns: list[Turn] = []
    for turn in found:
        if turns and turns[-1].person == turn.person and turn.start - turns[-1].end < _PAUSE:
            both = turns.pop(), turn
            agreement = np.average(
                [x.agreement for x in both], None, [x.end - x.start for x in both]
            )
            turn = replace(turn, start=both[0].start, agreement=float(agreement))
        turns.append(turn)
    return turns


def _with_doubtful_sound(turns: list[Turn], window: Window) -> list[Turn]:
    """Add each span of doubtful sound to the turn beside it, or make it a turn of its own."""
    added: list[Turn] = []
    for before, after in pairwise([None, *turns, None]):
        first = before.end if before else window.first
        last = after.start if after else window.first + len(window.scenes)
        for start, end in window.doubtful_spans(first, last):
            neighbours = [before] if before and start - first < _PAUSE else []
            neighbours += [after] if after and last - end < _PAUSE else []
            extends = bool(neighbours) and end - start <= _LONGEST_EXTENSION
            if (
                not extends
                and window.possible_voice[window.rows(start, end)].mean() < VOICELESS_THRESHOLD
            ):
                start = max(start, first + _CLEARANCE) if before else start
                end = min(end, last - _CLEARANCE) if after else end
                if end - start >= _SHORTEST_VOICELESS:
                    added += find_turns(window.scenes, window.sound.ravel(), [(start, end)])
                continue
            found = find_turns(window.scenes, window.sound.ravel(), [(start, end)])
            if extends and all(each.person is None for each in found):
                edges = np.linspace(start, end, len(neighbours) + 1).round().astype(int).tolist()
                found = [
                    replace(neighbour, start=span[0], end=span[1])
                    for neighbour, span in zip(neighbours, pairwise(edges), strict=True)
                ]
            added += found
    return _merged(sorted(turns + added, key=lambda each: each.start))


def _reassign_faint_edges(turns: list[Turn], window: Window) -> list[Turn]:
    """Reassign short, unclear off-screen speech to the face whose turn it adjoins.

    Lips move little at the start and end of a sentence, so in babble those parts are easily
    mistaken for an off-screen speaker.
    """
    clarity = window.clarity(seen=False)
    for at in range(1, len(turns)):
        before, after = turns[at - 1 : at + 1]
        if before.end != after.start or None not in (before.person, after.person):
            continue
        shift = _FAINT_END if after.person is None else -_FAINT_START
        edge = min(max(before.end + shift, before.start), after.end)
        doubtful = clarity[window.rows(*sorted((edge, before.end)))]
        if doubtful.sum() < MIN_MEAN_CLARITY * len(doubtful):
            if after.person is None and after.end - edge < FPS:  # the rest is too short for a turn
                edge = after.end
            turns[at - 1 : at + 1] = replace(before, end=edge), replace(after, start=edge)
    return [each for each in turns if each.end > each.start]


def _stretch(window: Window, start: int, end: int, turn: Turn | None = None) -> Stretch:
    rows = window.rows(start, end)
    speech = speech_weights(window.speech[rows], window.possible_voice[rows])
    return Stretch(start, window.scenes[rows], window.sound[rows], turn, speech=speech)


def _chunk(window: Window, start: int, end: int, turn: Turn) -> Chunk:
    rows = window.rows(start, end)
    arrays = {} if turn.person is None else streams_of(window.scenes[rows], turn.person)
    if window.sound[window.rows(turn.start, turn.end)].any():
        arrays["audio"] = window.sound[rows]
    clarity = window.clarity(seen=turn.person is not None)[rows]
    voice = window.possible_voice[rows]
    return Chunk(start, arrays, window.speech[rows], clarity, range(start, end), voice=voice)
