"""From a recording's windows to its words: turns are found, batched, read and labelled."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from avsr.clock import FPS
from avsr.data.streams import VIEWS, View
from avsr.transcribe.checks import Checks
from avsr.transcribe.readers.base import Phrase, Reader, middle_frame
from avsr.transcribe.segment import OFF_SCREEN, Segment, Stretch, spaced
from avsr.transcribe.turns import Excerpt, Part, is_clip, main_person, turn_parts, whole_part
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
        self.checks.after(any_words=self._said_until > 0)

    def _parts(self, window: Window, whole: bool) -> list[Part]:
        # Such a reader finds its own phrases, also those too slight to count as a turn.
        alone = len(window.people) == 1
        if whole or (self.reader.whole_clips and (alone or is_clip(window))):
            return [whole_part(window, self.face or main_person(window), clear=True)]
        parts = list(turn_parts(window, self.reader.margin))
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
            if excerpt and best:
                phrases = next(found[best])
                stretch = replace(stretch, segments=self._segments(phrases, stretch, excerpt, best))
            yield stretch

    def _view(self, stretch: Stretch, excerpt: Excerpt | None) -> View | None:
        """A fused model reads one stream alone where a turn lacks the other."""
        if not (stretch.turn and excerpt) or self.face not in (None, stretch.turn.person):
            return None
        usable = [view for view in self.views if set(VIEWS[view]) <= excerpt.arrays.keys()]
        return usable[-1] if usable else None

    def _segments(
        self, phrases: list[Phrase], stretch: Stretch, excerpt: Excerpt, view: View
    ) -> list[Segment]:
        """Where speech runs over a cut, both sides read past it, and each word is kept once."""
        assert stretch.turn
        speaker = OFF_SCREEN if stretch.turn.person is None else str(stretch.turn.person)
        start = max(self._said_until, stretch.start - _DRIFT) if excerpt.continues else 0
        end = stretch.end if excerpt.goes_on else excerpt.end
        segments = []
        for phrase, uncertain in phrases:
            words = [each for each in phrase if start <= middle_frame(each) <= end]
            if uncertain:  # a model that is lost also spreads its words over the margins
                words = [each for each in words if not excerpt.in_pause(each)]
            if words and (not uncertain or excerpt.is_clear(phrase)):
                span = words[0].start, words[-1].end
                segments.append(Segment(speaker, *span, spaced(words), words, view, uncertain))
                self._said_until = words[-1].end * FPS
        return segments
