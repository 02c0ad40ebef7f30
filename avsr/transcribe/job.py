"""From a recording's windows to its words: turns are found, batched, read and labelled."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse

from avsr.clock import FPS
from avsr.data.streams import VIEWS, View
from avsr.transcribe.checks import Checks
from avsr.transcribe.readers.base import Phrase, Reader, middle_frame
from avsr.transcribe.segment import (
    NO_STREAM,
    OFF_SCREEN,
    OTHER_SPEAKER,
    UNINTELLIGIBLE,
    Segment,
    Stretch,
    Unread,
    spaced,
)
from avsr.transcribe.turns import Excerpt, Part, is_clip, main_person, turn_parts, whole_part
from avsr.transcribe.unread import unread_spans
from avsr.transcribe.windows import Window

_DRIFT = 8  # frames by which two readings of one word may differ in time


class Job:
    """One recording, to be read from any of `views` (the best last), and only `face` if given."""

    def __init__(
        self, reader: Reader, name: str, warnings: list[str], views: list[View], face: int | None
    ) -> None:
        self.reader, self.views, self.face = reader, views, face
        self.checks = Checks(reader, name, warnings, views, face)
        self._said_until = 0.0  # the frame at which the last word ended

    def run(self, windows: Iterable[Window], whole: bool) -> Iterator[Stretch]:
        """With `whole`, the one window is read as it is."""
        self.reader.prepare()
        self.reader = self.reader.for_recording()
        waiting: list[Part] = []
        for window in windows:
            self.checks.during(window)
            waiting += self._parts(window, whole)
            # The first window is read alone, so that text comes soon; full batches cost less.
            done = waiting[0][0].start
            if not done or window.end - done >= self.reader.batch_frames:
                yield from self._read(waiting)
                waiting = []
        yield from self._read(waiting)
        self.checks.after()

    def _parts(self, window: Window, whole: bool) -> list[Part]:
        # Such a reader finds its own phrases, also those too slight to count as a turn.
        alone = len(window.people) == 1 and self.face in (None, *window.people)
        if whole or (self.reader.whole_clips and (alone or is_clip(window))):
            return [whole_part(window, self.face or main_person(window), clear=True)]
        parts = list(turn_parts(window, self.reader.margin, self.reader.rejects_noise))
        if self.reader.crop and is_clip(window) and not any(x.turn for x, _ in parts):
            # Mouthed or drowned words escape the detectors; in a clip, the model may find them.
            stretch, excerpt = whole_part(window, self.face or main_person(window), clear=False)
            arrays = dict(excerpt.arrays)
            if "v" in self.views and "video" in arrays:
                arrays.pop("audio", None)
            return [(stretch, replace(excerpt, arrays=arrays))]
        return parts

    def _read(self, parts: list[Part]) -> Iterator[Stretch]:
        views = [self._view(*part) for part in parts]
        found: dict[View, Iterator[list[Phrase]]] = {}
        for view in filter(None, dict.fromkeys(views)):
            chosen = [x for (_, x), own in zip(parts, views, strict=True) if x and own == view]
            found[view] = iter(self.reader.read(chosen, view))
        for (stretch, excerpt), best in zip(parts, views, strict=True):
            if excerpt:
                stretch = self._filled(stretch, excerpt, next(found[best]) if best else [], best)
            self.checks.note(stretch)
            yield stretch

    def _view(self, stretch: Stretch, excerpt: Excerpt | None) -> View | None:
        """A fused model reads one stream alone where a turn lacks the other."""
        # Somebody else's turn is read only to learn whether it is speech at all.
        if not excerpt or (self._is_left_out(stretch) and excerpt.speech.any()):
            return None
        usable = [view for view in self.views if set(VIEWS[view]) <= excerpt.arrays.keys()]
        return usable[-1] if usable else None

    def _is_left_out(self, stretch: Stretch) -> bool:
        return stretch.turn is not None and self.face not in (None, stretch.turn.person)

    def _filled(
        self, stretch: Stretch, excerpt: Excerpt, phrases: list[Phrase], view: View | None
    ) -> Stretch:
        """The stretch with its segments, and with the speech that they do not cover."""
        turn = stretch.turn
        assert turn
        speaker = OFF_SCREEN if turn.person is None else str(turn.person)
        phrases = self._supported(phrases, excerpt)
        words = [word for phrase in phrases for word in phrase.words]
        if not words and not excerpt.speech.any() and self.reader.rejects_noise:
            return replace(stretch, turn=None)  # the doubtful sound was no speech
        first = max(stretch.start, math.ceil(round(self._said_until, 3)))
        segments = self._segments(phrases, stretch, excerpt, speaker, view) if view else []
        if self._is_left_out(stretch):
            spans = [(x.start, x.end) for x in segments] or [(turn.start / FPS, turn.end / FPS)]
            return replace(stretch, unread=[Unread(speaker, *x, OTHER_SPEAKER) for x in spans])
        reason = UNINTELLIGIBLE if view else NO_STREAM
        spans = unread_spans(excerpt, words, first, stretch.end)
        unread = [Unread(speaker, *span, reason) for span in spans]
        return replace(stretch, segments=segments, unread=unread)

    def _supported(self, phrases: list[Phrase], excerpt: Excerpt) -> list[Phrase]:
        """Most models write words for any input, so uncertain ones need clear signs of speech."""
        if self.reader.rejects_noise or self.reader.whole_clips:
            return phrases
        kept = []
        for words, uncertain in phrases:
            if not uncertain:
                kept.append(Phrase(words, uncertain))
            # A model that is lost also spreads its words over the margins.
            elif excerpt.is_clear(words) and (rest := list(filterfalse(excerpt.in_pause, words))):
                kept.append(Phrase(rest, uncertain))
        return kept

    def _segments(
        self, phrases: list[Phrase], stretch: Stretch, excerpt: Excerpt, speaker: str, view: View
    ) -> list[Segment]:
        """Where speech runs over a cut, both sides read past it, and each word is kept once."""
        start = max(self._said_until, stretch.start - _DRIFT) if excerpt.continues else 0
        end = stretch.end if excerpt.goes_on else excerpt.end
        segments = []
        for phrase, uncertain in phrases:
            if words := [each for each in phrase if start <= middle_frame(each) <= end]:
                span = words[0].start, words[-1].end
                segments.append(Segment(speaker, *span, spaced(words), words, view, uncertain))
                self._said_until = words[-1].end * FPS
        return segments
