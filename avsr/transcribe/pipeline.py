"""The transcription pipeline: splits a recording into speakers' turns, and recognizes them.

A `Window` is about 25 s of the recording. A `Stretch` is one turn or one pause in the output, and a
`Chunk` is the model's input for a turn. A view is an input modality: "v" (video), "a" (audio) or
"av" (both). `Unread` marks detected speech that got no words. Frames are video frames of 40 ms.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse

import numpy as np

from avsr.clock import FPS
from avsr.data.streams import VIEWS, View
from avsr.recognizers.base import Recognizer, RecognizerSpec, Segment
from avsr.recognizers.chunk import Chunk
from avsr.search.word_times import Word, gaps_between, middle_frame
from avsr.transcribe.checks import RecordingChecks
from avsr.transcribe.transcript import (
    NO_STREAM,
    OFF_SCREEN,
    UNINTELLIGIBLE,
    Stretch,
    Unread,
)
from avsr.transcribe.turns import (
    StretchAndChunk,
    as_one_turn,
    is_clip,
    main_person,
    split_into_turns,
)
from avsr.transcribe.windows import Window

_TIME_TOLERANCE = 8  # frames by which two windows' times for the same word may differ
_WORD_MARGIN = 4  # frames of speech beside a word that count as a part of it
# The fewest frames of speech without words that are reported, since less is a breath or an error
# in word times. The second limit applies to clear speech in a turn that has no words at all.
_SHORTEST, _SHORTEST_CLEAR = 20, 6


class TranscriptionPipeline:
    """Transcribes one recording.

    Each turn is recognized from the best of `views` whose inputs it has; `views` are ordered
    from worst to best. `face` is the one to read in a clip that is taken whole. The speakers
    are provisional, since they come from the lips and from the faces seen so far.
    """

    def __init__(
        self,
        spec: RecognizerSpec,
        name: str,
        warnings: list[str],
        views: list[View],
        face: int | None,
    ) -> None:
        self.spec, self.views, self.face = spec, views, face
        self.checks = RecordingChecks(spec, name, warnings, views, face)
        self._last_word_end = 0.0  # the frame at which the last word ended
        self._languages: Counter[str] = Counter()  # the frames of speech in each

    def run(
        self, recognizer: Recognizer, windows: Iterable[Window], whole: bool
    ) -> Iterator[Stretch]:
        """Yield consecutive stretches that cover the recording, with their words.

        With `whole`, there is a single window, which is treated as one turn.
        """
        batch: list[StretchAndChunk] = []
        for window in windows:
            self.checks.during(window)
            batch += self._split(window, whole)
            # The first window goes alone, so that text appears soon. Full batches cost less.
            batch_start = batch[0][0].start
            if not batch_start or window.end - batch_start >= self.spec.batch_frames:
                yield from self._recognize_batch(recognizer, batch)
                batch = []
        yield from self._recognize_batch(recognizer, batch)
        self.checks.after()

    def recognize(self, recognizer: Recognizer, window: Window) -> Iterator[Stretch]:
        """Yield the stretches of the next window, without the checks that a whole file gets."""
        return self._recognize_batch(recognizer, self._split(window, whole=False))

    def _split(self, window: Window, whole: bool) -> list[StretchAndChunk]:
        """Split a window into turns and pauses, or treat all of it as one turn."""
        # A `whole_clips` model detects speech itself, even speech too faint to count as a turn.
        has_one_face = len(window.people) == 1 and self.face in (None, *window.people)
        if whole or (self.spec.whole_clips and (has_one_face or is_clip(window))):
            return [as_one_turn(window, self.face or main_person(window), clear=True)]
        if self.spec.crop and self.spec.rejects_noise and has_one_face and is_clip(window):
            # Whisper with lips: babble would hide where the speech in a clip starts and ends.
            return [as_one_turn(window, main_person(window), clear=False)]
        parts = list(split_into_turns(window, self.spec.margin, self.spec.rejects_noise))
        if self.spec.crop and is_clip(window) and not any(x.turn for x, _ in parts):
            # The detectors miss words that are mouthed or masked by noise, but the model may not.
            stretch, chunk = as_one_turn(window, self.face or main_person(window), clear=False)
            arrays = dict(chunk.arrays)
            if "v" in self.views and "video" in arrays:
                arrays.pop("audio", None)
            return [(stretch, replace(chunk, arrays=arrays))]
        return parts

    def _recognize_batch(
        self, recognizer: Recognizer, parts: list[StretchAndChunk]
    ) -> Iterator[Stretch]:
        """Recognize a batch of turns, and yield their stretches and the pauses in order."""
        views = [self._view(chunk) for _, chunk in parts]
        found: dict[View, Iterator[list[Segment]]] = {}
        for view in filter(None, dict.fromkeys(views)):
            chosen = [
                x for (_, x), its_view in zip(parts, views, strict=True) if x and its_view == view
            ]
            found[view] = iter(recognizer.transcribe(chosen, view, self._languages))
        language = max(self._languages, key=self._languages.__getitem__, default=None)
        for (stretch, chunk), best in zip(parts, views, strict=True):
            if chunk:
                stretch = self._with_words(stretch, chunk, next(found[best]) if best else [], best)
            self.checks.note(stretch)
            yield replace(stretch, language=language)

    def _view(self, chunk: Chunk | None) -> View | None:
        """The best view whose inputs the chunk has, or None if there is none."""
        if not chunk:
            return None
        usable = [view for view in self.views if set(VIEWS[view]) <= chunk.arrays.keys()]
        return usable[-1] if usable else None

    def _with_words(
        self, stretch: Stretch, chunk: Chunk, segments: list[Segment], view: View | None
    ) -> Stretch:
        """Add to a stretch its segments, and the spans of speech that they do not cover."""
        turn = stretch.turn
        assert turn
        speaker = OFF_SCREEN if turn.person is None else str(turn.person)
        segments = self._drop_unsupported_segments(segments, chunk)
        words = [word for segment in segments for word in segment.words]
        if not words and not chunk.speech.any() and self.spec.rejects_noise:
            return replace(stretch, turn=None)  # neither the detector nor the model found speech
        first = max(stretch.start, math.ceil(round(self._last_word_end, 3)))
        segments = self._without_repeats(segments, stretch, chunk, speaker)
        reason = UNINTELLIGIBLE if view else NO_STREAM
        spans = _unread_spans(chunk, words, first, stretch.end)
        unread = [Unread(speaker, *span, reason) for span in spans]
        return replace(stretch, segments=segments, unread=unread)

    def _drop_unsupported_segments(self, segments: list[Segment], chunk: Chunk) -> list[Segment]:
        """Keep a segment marked `uncertain` only where a voice or moving lips clearly show speech.

        Most models output words for any input, including noise.
        """
        if self.spec.rejects_noise or self.spec.whole_clips:
            return segments
        kept = []
        for segment in segments:
            if not segment.uncertain:
                kept.append(segment)
            # A model that fails also tends to put words in the silence around the turn.
            elif chunk.is_clear(segment.words) and (
                words := list(filterfalse(chunk.in_pause, segment.words))
            ):
                kept.append(Segment.of(words, segment.streams, uncertain=True))
        return kept

    def _without_repeats(
        self, segments: list[Segment], stretch: Stretch, chunk: Chunk, speaker: str
    ) -> list[Segment]:
        """The segments as `speaker`'s, without the words that belong to an adjacent window.

        Where a turn crosses the cut between two windows, both windows recognize the words near the
        cut. Each such word is kept only once.
        """
        start = 0.0
        if chunk.starts_mid_turn:
            start = max(self._last_word_end, stretch.start - _TIME_TOLERANCE)
        end = stretch.end if chunk.ends_mid_turn else chunk.end
        kept = []
        for segment in segments:
            if words := [each for each in segment.words if start <= middle_frame(each) <= end]:
                kept.append(Segment.of(words, segment.streams, segment.uncertain, speaker))
                self._last_word_end = words[-1].end * FPS
        return kept


def _unread_spans(
    chunk: Chunk, words: Sequence[Word], start: int, end: int
) -> list[tuple[float, float]]:
    """The spans of detected speech, in seconds, that the words do not cover.

    Only spans between frames `start` and `end` are returned. `words` are all the words of the
    chunk, including those outside these frames.
    """
    spans = []
    for first, last in gaps_between(words, chunk.own_frames.start, chunk.own_frames.stop):
        first += _WORD_MARGIN * (first > chunk.own_frames.start)
        last -= _WORD_MARGIN * (last < chunk.own_frames.stop)
        rows = np.arange(first, last) - chunk.start
        spoken = rows[chunk.speech[rows]]
        clear = not words and (chunk.clarity[spoken] == 1).sum() >= _SHORTEST_CLEAR
        inside = [x for x in (spoken + chunk.start).tolist() if start <= x < end]
        if inside and (clear or len(spoken) >= _SHORTEST):
            spans.append((inside[0] / FPS, (inside[-1] + 1) / FPS))
    return spans
