"""The transcription pipeline: splits windows into turns, and recognizes them in batches."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import filterfalse

from avsr.clock import FPS
from avsr.data.streams import VIEWS, View
from avsr.transcribe.checks import RecordingChecks
from avsr.transcribe.readers.base import Phrase, TurnRecognizer, middle_frame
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
from avsr.transcribe.turns import (
    Chunk,
    StretchAndChunk,
    as_one_turn,
    is_clip,
    main_person,
    split_into_turns,
)
from avsr.transcribe.unread import unread_spans
from avsr.transcribe.windows import Window

_TIME_TOLERANCE = 8  # frames by which two windows' times for the same word may differ


class TranscriptionPipeline:
    """Transcribes one recording.

    Each turn is recognized from the best of `views` that it has the streams for; they are ordered
    from worst to best. If `face` is given, other speakers' turns are only marked as left out.
    """

    def __init__(
        self,
        recognizer: TurnRecognizer,
        name: str,
        warnings: list[str],
        views: list[View],
        face: int | None,
    ) -> None:
        self.recognizer, self.views, self.face = recognizer, views, face
        self.checks = RecordingChecks(recognizer, name, warnings, views, face)
        self._last_word_end = 0.0  # the frame at which the last word ended

    def run(self, windows: Iterable[Window], whole: bool) -> Iterator[Stretch]:
        """Yield consecutive stretches that cover the recording, with their words.

        With `whole`, there is a single window, which is treated as one turn.
        """
        self.recognizer.prepare()
        self.recognizer = self.recognizer.for_recording()
        batch: list[StretchAndChunk] = []
        for window in windows:
            self.checks.during(window)
            batch += self._split(window, whole)
            # The first window goes alone, so that text appears soon. Full batches cost less.
            batch_start = batch[0][0].start
            if not batch_start or window.end - batch_start >= self.recognizer.batch_frames:
                yield from self._recognize_batch(batch)
                batch = []
        yield from self._recognize_batch(batch)
        self.checks.after()

    def _split(self, window: Window, whole: bool) -> list[StretchAndChunk]:
        """Split a window into turns and pauses, or treat all of it as one turn."""
        # A whole-clip model finds its own phrases, even those too faint to count as a turn.
        has_one_face = len(window.people) == 1 and self.face in (None, *window.people)
        if whole or (self.recognizer.whole_clips and (has_one_face or is_clip(window))):
            return [as_one_turn(window, self.face or main_person(window), clear=True)]
        parts = list(
            split_into_turns(window, self.recognizer.margin, self.recognizer.rejects_noise)
        )
        if self.recognizer.crop and is_clip(window) and not any(x.turn for x, _ in parts):
            # The detectors miss words that are mouthed or masked by noise, but the model may not.
            stretch, chunk = as_one_turn(window, self.face or main_person(window), clear=False)
            arrays = dict(chunk.arrays)
            if "v" in self.views and "video" in arrays:
                arrays.pop("audio", None)
            return [(stretch, replace(chunk, arrays=arrays))]
        return parts

    def _recognize_batch(self, parts: list[StretchAndChunk]) -> Iterator[Stretch]:
        """Recognize a batch of turns, and yield their stretches and the pauses in order."""
        views = [self._view(*part) for part in parts]
        found: dict[View, Iterator[list[Phrase]]] = {}
        for view in filter(None, dict.fromkeys(views)):
            chosen = [
                x for (_, x), its_view in zip(parts, views, strict=True) if x and its_view == view
            ]
            found[view] = iter(self.recognizer.recognize(chosen, view))
        for (stretch, chunk), best in zip(parts, views, strict=True):
            if chunk:
                stretch = self._with_words(stretch, chunk, next(found[best]) if best else [], best)
            self.checks.note(stretch)
            yield stretch

    def _view(self, stretch: Stretch, chunk: Chunk | None) -> View | None:
        """The best view that the chunk has the streams for, or None if it is to be skipped."""
        # Another speaker's turn is decoded only if it is unknown whether it holds speech.
        if not chunk or (self._is_left_out(stretch) and chunk.speech.any()):
            return None
        usable = [view for view in self.views if set(VIEWS[view]) <= chunk.arrays.keys()]
        return usable[-1] if usable else None

    def _is_left_out(self, stretch: Stretch) -> bool:
        return stretch.turn is not None and self.face not in (None, stretch.turn.person)

    def _with_words(
        self, stretch: Stretch, chunk: Chunk, phrases: list[Phrase], view: View | None
    ) -> Stretch:
        """Add to a stretch its segments, and the spans of speech that they do not cover."""
        turn = stretch.turn
        assert turn
        speaker = OFF_SCREEN if turn.person is None else str(turn.person)
        phrases = self._supported_phrases(phrases, chunk)
        words = [word for phrase in phrases for word in phrase.words]
        if not words and not chunk.speech.any() and self.recognizer.rejects_noise:
            return replace(stretch, turn=None)  # the doubtful sound was not speech
        first = max(stretch.start, math.ceil(round(self._last_word_end, 3)))
        segments = self._segments(phrases, stretch, chunk, speaker, view) if view else []
        if self._is_left_out(stretch):
            spans = [(x.start, x.end) for x in segments] or [(turn.start / FPS, turn.end / FPS)]
            return replace(stretch, unread=[Unread(speaker, *x, OTHER_SPEAKER) for x in spans])
        reason = UNINTELLIGIBLE if view else NO_STREAM
        spans = unread_spans(chunk, words, first, stretch.end)
        unread = [Unread(speaker, *span, reason) for span in spans]
        return replace(stretch, segments=segments, unread=unread)

    def _supported_phrases(self, phrases: list[Phrase], chunk: Chunk) -> list[Phrase]:
        """Keep an uncertain phrase only where a voice or moving lips clearly show speech.

        Most models output words for any input, including noise.
        """
        if self.recognizer.rejects_noise or self.recognizer.whole_clips:
            return phrases
        kept = []
        for words, uncertain in phrases:
            if not uncertain:
                kept.append(Phrase(words, uncertain))
            # A model that fails also tends to put words in the silence around the turn.
            elif chunk.is_clear(words) and (rest := list(filterfalse(chunk.in_pause, words))):
                kept.append(Phrase(rest, uncertain))
        return kept

    def _segments(
        self, phrases: list[Phrase], stretch: Stretch, chunk: Chunk, speaker: str, view: View
    ) -> list[Segment]:
        """Turn phrases into segments.

        Where a turn crosses the cut between two windows, both windows recognize the words near the
        cut. Each such word is kept only once.
        """
        start = 0.0
        if chunk.starts_mid_turn:
            start = max(self._last_word_end, stretch.start - _TIME_TOLERANCE)
        end = stretch.end if chunk.ends_mid_turn else chunk.end
        segments = []
        for phrase, uncertain in phrases:
            if words := [each for each in phrase if start <= middle_frame(each) <= end]:
                span = words[0].start, words[-1].end
                segments.append(Segment(speaker, *span, spaced(words), words, view, uncertain))
                self._last_word_end = words[-1].end * FPS
        return segments
