"""Turns read by Whisper, which also judges whether doubtful sound is speech."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Self

from avsr.clock import FPS
from avsr.config import validate
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.search.config import SearchConfig
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import Phrase, Reader, between_pauses, confidence, middle_frame
from avsr.transcribe.readers.hallucinations import repeats_itself, spoken_sentences
from avsr.transcribe.readers.packing import Pack, packed
from avsr.transcribe.turns import Excerpt
from avsr.transcribe.unread import gaps_between

if TYPE_CHECKING:
    from avsr.recognizers.whisper import Reading, WhisperRecognizer

# The largest that outruns speech on a laptop's CPU. Smaller ones are poor outside English.
DEFAULT = "openai/whisper-small"

# Mean confidences of a phrase's words.
_SURE, _SURE_IN_NOISE = 0.4, 0.7  # below these it is uncertain, with and without a clear voice
_SURE_ON_RETRY = 0.4  # to be added by a later reading

_LIKELY_VOICE, _NO_SPEECH = 0.7, 0.5  # probabilities: the detector's, and Whisper's
_RETRIES = 2
# Frames of a likely voice without words that are read again: in a whole turn, and beside its words.
_SKIPPED, _SKIPPED_BESIDE_WORDS = 15, 25
_SENTENCE = 2 * FPS  # so many in one gap have the whole pack read again,
_SHORT_PACK = 10 * FPS  # unless it is no longer than this
_MOST_SPLITS = 3  # times that a pack is halved


class WhisperReader(Reader):
    batch_frames, margin = 120 * FPS, 10
    rejects_noise = True

    def __init__(self, name: str, language: str | None, search: Mapping[str, object]) -> None:
        if unused := sorted(search.keys() - {"precision", "grammar"}):
            option = unused[0].replace("_", "-")
            raise UserError(f"--{option}: {name} has no such setting; leave it out")
        self.name, self.views, self._language = name, ["a"], language
        self._precision = validate(SearchConfig, dict(search), "search").precision
        self.languages: Counter[str] = Counter()

    def prepare(self) -> None:
        _ = self.recognizer

    @cached_property
    def recognizer(self) -> WhisperRecognizer:
        from avsr.models.device import choose_device
        from avsr.recognizers.whisper import WhisperRecognizer

        device = choose_device()
        return WhisperRecognizer(self.name, device, self._language, precision=self._precision)

    def for_recording(self) -> Self:
        reader = copy(self)
        reader.languages = Counter()
        return reader

    def read(self, excerpts: Sequence[Excerpt], view: View) -> list[list[Phrase]]:
        found = self._hear(excerpts)
        # Whisper may stop early or skip a voice, and yet read it when it comes first.
        waiting, new_words = list(enumerate(excerpts)), list(found)
        for _ in range(_RETRIES):
            if not any(new_words):
                break
            waiting = [
                (at, gap)
                for (at, excerpt), words in zip(waiting, new_words, strict=True)
                for gap in _skipped(excerpt, words)
            ]
            new_words = self._hear([gap for _, gap in waiting], _SURE_ON_RETRY)
            for (at, _), words in zip(waiting, new_words, strict=True):
                found[at] = sorted(found[at] + words, key=middle_frame)
        return [
            [
                Phrase(run, confidence(run) < (_SURE if excerpt.is_clear(run) else _SURE_IN_NOISE))
                for run in between_pauses(words)
            ]
            for excerpt, words in zip(excerpts, found, strict=True)
        ]

    def _hear(self, excerpts: Sequence[Excerpt], least: float = 0) -> list[list[Word]]:
        """Each excerpt's words, from the sentences that have a confidence of at least `least`."""
        # Packs overlap where speech runs over a cut, so each excerpt takes words from its own.
        found: list[list[Word]] = [[] for _ in excerpts]
        for pack, reading in self._readings(packed(excerpts), _MOST_SPLITS):
            words = [pack.placed(each) for each in reading.words]
            for sentence in spoken_sentences(words, reading.no_speech, pack.voice_during):
                if confidence(sentence) >= least:
                    for at in pack.members:
                        own = excerpts[at].own
                        found[at] += [x for x in sentence if int(middle_frame(x)) in own]
        return found

    def _readings(self, packs: list[Pack], splits: int) -> Iterator[tuple[Pack, Reading]]:
        """A pack that Whisper has misread is read again in halves, up to `splits` times."""
        readings = self.recognizer.read_windows([each.example for each in packs], self.languages)
        for pack, reading in zip(packs, readings, strict=True):
            if splits and _is_misread(pack, reading) and (halves := pack.halves()):
                yield from self._readings(halves, splits - 1)
            else:
                yield pack, reading


def _is_misread(pack: Pack, reading: Reading) -> bool:
    """Whisper loses count of a repeated phrase, and in a long pack it can skip whole sentences."""
    if reading.unfinished or repeats_itself(reading.words):
        return True
    if len(pack.frames) <= _SHORT_PACK or reading.no_speech > _NO_SPEECH:
        return False
    gaps = gaps_between(reading.words, 0, len(pack.frames))
    return any((pack.voice[slice(*gap)] >= _LIKELY_VOICE).sum() >= _SENTENCE for gap in gaps)


def _skipped(excerpt: Excerpt, words: list[Word]) -> list[Excerpt]:
    """The parts between the words in which a likely voice goes on for long."""
    gaps = [excerpt.part(*gap) for gap in gaps_between(words, excerpt.own.start, excerpt.own.stop)]
    least = _SKIPPED_BESIDE_WORDS if words else _SKIPPED
    return [gap for gap in gaps if (gap.voice_probability >= _LIKELY_VOICE).sum() >= least]
