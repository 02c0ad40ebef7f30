"""A window of a recording as pauses and speakers' turns, with what to read of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from avsr.clock import FPS
from avsr.face.scene import streams_of
from avsr.search.word_times import Word
from avsr.transcribe.segment import Stretch
from avsr.transcribe.speakers import Turn, find_turns
from avsr.transcribe.windows import FAINT, Window

CLIP = 8 * FPS  # a recording no longer than this is read with all of its silence

_PAUSE = 15  # frames; a shorter gap does not end a turn
_OVERLAP = 4  # of the next speaker's turn, since the change is not known to a frame
_CLEAR_SHARE = 0.45  # of its frames, for speech to be beyond doubt
_WORD_REACH = 2  # frames
_FAINT_START, _FAINT_END = 8, 16  # frames of a face's turn that may pass for off-screen speech

# Doubtful sound with a lower mean probability of a voice is most likely music or noise.
_VOICELESS = 0.2
_LONGEST_EXTENSION = 3 * FPS  # of a turn, by such sound or by that of nobody in the picture
_SHORTEST_VOICELESS = FPS  # away from any turn; anything shorter is a knock or a cough
_CLEARANCE = 20  # frames left between a turn and such sound, so that the turn keeps its margin


@dataclass(frozen=True)
class Excerpt:
    """What a model is given of a turn: a little more than its stretch."""

    start: int  # frames from the start of playback
    arrays: dict[str, np.ndarray]  # as an `Example` has them
    speech: np.ndarray  # (T,) bool
    clear: np.ndarray  # (T,) from 0 to 1: that it cannot be mere babble
    own: range  # the frames whose words are no other speaker's
    continues: bool = False  # the turn began before its stretch,
    goes_on: bool = False  # or ends after it
    voice: np.ndarray | None = None  # (T,) as `Window.possible_voice`; None if `speech` is known

    @property
    def end(self) -> int:
        return self.start + len(self.speech)

    @property
    def voice_probability(self) -> np.ndarray:
        return self.speech.astype(float) if self.voice is None else self.voice

    @property
    def is_voiceless(self) -> bool:
        """Whether the detector found no speech here, and little that resembles a voice."""
        return not self.speech.any() and self.voice_probability.mean() < _VOICELESS

    def part(self, start: int, end: int) -> "Excerpt":
        rows = slice(start - self.start, end - self.start)
        arrays = {name: array[rows] for name, array in self.arrays.items()}
        own = range(max(start, self.own.start), min(end, self.own.stop))
        speech, clear, voice = self.speech[rows], self.clear[rows], self.voice_probability[rows]
        return Excerpt(start, arrays, speech, clear, own, self.continues, self.goes_on, voice)

    def is_clear(self, words: Sequence[Word]) -> bool:
        """Whether somebody surely spoke at the time of these words."""
        first, last = (int(x * FPS) - self.start for x in (words[0].start, words[-1].end))
        clear = self.clear[max(first, 0) : last + 1]
        return bool(clear.sum() >= _CLEAR_SHARE * len(clear))

    def in_pause(self, word: Word) -> bool:
        """Whether nothing was heard or seen to be spoken in the middle of this word."""
        middle = round((word.start + word.end) / 2 * FPS) - self.start
        rows = slice(max(middle - _WORD_REACH, 0), middle + _WORD_REACH + 1)
        return not (self.speech[rows].any() or (self.clear[rows] == 1).any())


Part = tuple[Stretch, Excerpt | None]


def turn_parts(window: Window, margin: int, doubtful: bool = False) -> Iterator[Part]:
    """Stretches that make up the window, without segments; turns have `margin` frames of quiet.

    With `doubtful`, the turns also cover the sound that may be speech which the detector missed.
    """
    turns, done = _turns(window), window.start
    if doubtful:
        turns = _with_doubtful_sound(turns, window)
    margin = CLIP if is_clip(window) else margin
    first, last = window.first, window.first + len(window.scenes)
    # Context that starts in the middle of a word misleads Whisper, and a cut in a pause needs none.
    if doubtful:
        first = window.start if window.is_pause(window.start) else first
        last = window.end if window.is_pause(window.end) else last
    for at, turn in enumerate(turns):
        if turn.end <= window.start or turn.start >= window.end:
            continue
        before = (turns[at - 1].end + turn.start) // 2 if at else first
        after = (turn.end + turns[at + 1].start) // 2 if at + 1 < len(turns) else last
        own = range(max(first, before, turn.start - margin), min(last, after, turn.end + margin))
        start, end = max(own.start, window.start), min(own.stop, window.end)
        if start > done:
            yield _stretch(window, done, start), None
        read_from = max(first, min(own.start, turn.start - _OVERLAP))
        read_to = min(last, max(own.stop, turn.end + _OVERLAP))
        excerpt = replace(
            _excerpt(window, read_from, read_to, turn),
            own=own,
            continues=max(first, turn.start) < start,
            goes_on=min(last, turn.end) > end,
        )
        inside = replace(turn, start=max(turn.start, start), end=min(turn.end, end))
        yield _stretch(window, start, end, inside), excerpt
        done = end
    if done < window.end:
        yield _stretch(window, done, window.end), None


def whole_part(window: Window, person: int | None, clear: bool) -> tuple[Stretch, Excerpt]:
    """All of a clip as one turn, whether or not anybody is seen or heard to speak."""
    turn = Turn(window.start, window.end, person, 0.0)
    stretch = _stretch(window, window.start, window.end, turn)
    excerpt = _excerpt(window, window.start, window.end, turn)
    voice = (excerpt.voice_probability >= FAINT).astype(float) if clear else excerpt.voice
    return stretch, replace(excerpt, clear=np.full(len(excerpt.speech), clear), voice=voice)


def main_person(window: Window) -> int | None:
    """Who speaks for longest or, failing that, is seen most."""
    frames: Counter[int] = Counter()
    for turn in _turns(window):
        if turn.person is not None:
            frames[turn.person] += turn.end - turn.start
    frames = frames or Counter(person for scene in window.scenes for person in scene.faces)
    return max(frames, key=frames.__getitem__, default=None)


def is_clip(window: Window) -> bool:
    return window.is_whole and len(window.scenes) <= CLIP


def _turns(window: Window) -> list[Turn]:
    found = []
    for mute in (False, True):
        if spans := window.spans(mute):
            found += find_turns(window.scenes, None if mute else window.sound.ravel(), spans)
    turns = _merged(_with_their_ends(sorted(found, key=lambda each: each.start), window))
    # A faint voice was believed for the sake of moving lips, and these have proved not to speak.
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
            if not extends and window.possible_voice[window.rows(start, end)].mean() < _VOICELESS:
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


def _with_their_ends(turns: list[Turn], window: Window) -> list[Turn]:
    """Lips move little at the ends of a sentence, so in noise those go to the babble beside it."""
    clear = window.clear(seen=False)
    for at in range(1, len(turns)):
        before, after = turns[at - 1 : at + 1]
        if before.end != after.start or None not in (before.person, after.person):
            continue
        reach = _FAINT_END if after.person is None else -_FAINT_START
        edge = min(max(before.end + reach, before.start), after.end)
        doubtful = clear[window.rows(*sorted((edge, before.end)))]
        if doubtful.sum() < _CLEAR_SHARE * len(doubtful):
            if after.person is None and after.end - edge < FPS:  # the rest is too short for a turn
                edge = after.end
            turns[at - 1 : at + 1] = replace(before, end=edge), replace(after, start=edge)
    return [each for each in turns if each.end > each.start]


def _stretch(window: Window, start: int, end: int, turn: Turn | None = None) -> Stretch:
    rows = window.rows(start, end)
    return Stretch(start, window.scenes[rows], window.sound[rows], turn)


def _excerpt(window: Window, start: int, end: int, turn: Turn) -> Excerpt:
    rows = window.rows(start, end)
    arrays = {} if turn.person is None else streams_of(window.scenes[rows], turn.person)
    if window.sound[window.rows(turn.start, turn.end)].any():
        arrays["audio"] = window.sound[rows]
    clear = window.clear(seen=turn.person is not None)[rows]
    voice = window.possible_voice[rows]
    return Excerpt(start, arrays, window.speech[rows], clear, range(start, end), voice=voice)
