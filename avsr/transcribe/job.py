"""The reading of one recording: its turns in batches, and what the user must be told of it."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace

from avsr.clock import FPS
from avsr.console import log
from avsr.data.streams import VIEWS, View
from avsr.errors import UserError
from avsr.media.source import Source
from avsr.transcribe.pauses import Window
from avsr.transcribe.readers.base import Phrase, Reader, middle_frame
from avsr.transcribe.segment import OFF_SCREEN, Segment, spaced
from avsr.transcribe.stretch import Stretch
from avsr.transcribe.turns import Excerpt, Part, is_clip, main_person, turn_parts, whole_part

LIP_MODEL = (
    "to read lips, give --model a lip model: import one with avsr import-checkpoint, "
    "train one with egs/grid/run.sh, or teach one your phrases with avsr enrol"
)
_LACKS = {"video": "no face", "audio": "no sound"}
_DRIFT = 8  # frames by which two readings of one word may differ in time
_OVERSTATED = FPS // 2  # frames by which a header may exceed the true length


@dataclass
class Job:
    reader: Reader
    name: str
    warnings: list[str]  # that the source adds to as it is read
    views: list[View]  # that may be used, the best last
    face: int | None

    _people: set[int] = field(default_factory=set)
    _has_sound: bool = False
    _told: set[str] = field(default_factory=set)
    _said_until: float = 0  # the frame at which the last word ended

    def check(self, source: Source) -> None:
        """Refuse what can be known to fail, before any face is tracked or model loaded."""
        self._check_length(int(source.seconds * FPS) - _OVERSTATED)
        if self.views == ["a"]:
            with closing(source.sound()) as blocks:
                if not any(block.any() for block in blocks):
                    raise self._lacking(["audio"])

    def run(self, windows: Iterable[Window], whole: bool) -> Iterator[Stretch]:
        """With `whole`, the one window is read as it is."""
        self.reader = self.reader.for_recording()
        self.reader.prepare()
        waiting: list[Part] = []
        for window in windows:
            self._note(window)
            waiting += self._parts(window, whole)
            # The first batches are short, so that text comes soon and tracking is not waited for.
            done = waiting[0][0].start
            if window.end - done >= min(self.reader.batch_frames, done):
                yield from self._read(waiting)
                waiting = []
        yield from self._read(waiting)
        self._conclude()

    def _check_length(self, frames: int) -> None:
        if (longest := self.reader.longest) and frames > longest:
            raise UserError(
                f"{self.name}: {self.reader.name} reads one word a clip; cut the video to at most "
                f"{longest // FPS} s, with the word in the middle"
            )

    def _note(self, window: Window) -> None:
        self._check_length(window.end)
        self._people.update(*(scene.faces for scene in window.scenes))
        self._has_sound |= bool(window.sound.any())
        self._warn()

    def _warn(self) -> None:
        for warning in dict.fromkeys(self.warnings.copy()):
            if warning not in self._told:
                self._told.add(warning)
                log.warning("%s", warning)

    def _parts(self, window: Window, whole: bool) -> list[Part]:
        # Such a reader finds its own phrases, also those too slight to count as a turn.
        alone = len({person for scene in window.scenes for person in scene.faces}) == 1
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

    def _conclude(self) -> None:
        self._warn()
        has = {"video": bool(self._people), "audio": self._has_sound}
        usable = [view for view in self.views if all(has[name] for name in VIEWS[view])]
        if not usable:
            raise self._lacking([name for name in VIEWS[self.views[-1]] if not has[name]])
        if self.face and self.face not in self._people:
            shown = ", ".join(map(str, sorted(self._people))) or "none"
            raise UserError(
                f"{self.name}: has no face {self.face} (its faces: {shown}); change --face"
            )
        if usable[-1] != self.views[-1]:
            log.warning("%s: one stream is missing; read from '%s' alone", self.name, usable[-1])
        if not self._said_until:
            mouthed = "v" in self.views and usable[-1] == "av"
            hint = "; if the words are only mouthed, try --streams v" if mouthed else ""
            verdict = "not recognised" if self.reader.whole_clips else "no speech was found"
            log.warning("%s: %s%s", self.name, verdict, hint)

    def _lacking(self, streams: list[str]) -> UserError:
        fix = "check that it plays"
        if len(self.views) < len(self.reader.views):
            fix = "try other --streams"
        elif self.reader.views == ["a"]:
            fix = LIP_MODEL
        lacks = " and ".join(_LACKS[name] for name in streams)
        return UserError(f"{self.name}: has {lacks} for this model to read; {fix}")
