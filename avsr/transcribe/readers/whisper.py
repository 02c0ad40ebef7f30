"""Recognizes turns with Whisper, which also decides whether doubtful sound is speech."""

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
from avsr.transcribe.readers.base import (
    Phrase,
    TurnRecognizer,
    between_pauses,
    confidence,
    middle_frame,
)
from avsr.transcribe.readers.hallucinations import is_too_fast, repeats_itself, spoken_sentences
from avsr.transcribe.readers.packing import Pack, packed
from avsr.transcribe.turns import Chunk
from avsr.transcribe.unread import gaps_between

if TYPE_CHECKING:
    from avsr.recognizers.whisper import Reading, WhisperRecognizer

# The largest model that is faster than real time on a laptop's CPU.
# Smaller ones are poor outside English.
DEFAULT = "openai/whisper-small"

# Mean confidences of a phrase's words.
_SURE, _SURE_IN_NOISE = 0.4, 0.7  # below these it is uncertain, with and without a clear voice
_SURE_ON_RETRY = 0.4  # a sentence from a retry needs this to be added

_LIKELY_VOICE, _NO_SPEECH = 0.7, 0.5  # probabilities: the detector's, and Whisper's
_RETRIES = 2
# The frames of likely speech from which a gap is retried, in a chunk without and with words.
_SKIPPED, _SKIPPED_BESIDE_WORDS = 15, 25
# A pack of over 10 s is decoded again in halves if one gap holds 2 s of likely speech.
_SHORT_PACK, _SENTENCE = 10 * FPS, 2 * FPS
_MOST_SPLITS = 3  # times that a pack is halved


class WhisperTurnRecognizer(TurnRecognizer):
    """Packs turns into windows, filters hallucinations, and decodes skipped speech again."""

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
        _ = self.whisper

    @cached_property
    def whisper(self) -> WhisperRecognizer:
        from avsr.models.device import choose_device
        from avsr.recognizers.whisper import WhisperRecognizer

        device = choose_device()
        return WhisperRecognizer(self.name, device, self._language, precision=self._precision)

    def for_recording(self) -> Self:
        recognizer = copy(self)
        recognizer.languages = Counter()
        return recognizer

    def recognize(self, chunks: Sequence[Chunk], view: View) -> list[list[Phrase]]:
        found = self._transcribe(chunks)
        # Whisper may stop early or skip a voice, and yet recognize it when it comes first.
        waiting, new_words = list(enumerate(chunks)), list(found)
        for _ in range(_RETRIES):
            if not any(new_words):
                break
            waiting = [
                (at, gap)
                for (at, chunk), words in zip(waiting, new_words, strict=True)
                for gap in _skipped_gaps(chunk, words)
            ]
            new_words = self._transcribe([gap for _, gap in waiting], _SURE_ON_RETRY)
            for (at, _), words in zip(waiting, new_words, strict=True):
                found[at] = sorted(found[at] + words, key=middle_frame)
        return [
            [
                Phrase(run, confidence(run) < (_SURE if chunk.is_clear(run) else _SURE_IN_NOISE))
                for run in between_pauses(words)
            ]
            for chunk, words in zip(chunks, found, strict=True)
        ]

    def _transcribe(self, chunks: Sequence[Chunk], minimum: float = 0) -> list[list[Word]]:
        """Each chunk's words, from the sentences with a mean confidence of at least `minimum`."""
        # Packs overlap where speech runs over a cut, so a chunk takes words only from its pack.
        found: list[list[Word]] = [[] for _ in chunks]
        for pack, result in self._decode(packed(chunks), _MOST_SPLITS):
            words = [pack.placed(each) for each in result.words]
            for sentence in spoken_sentences(words, result.no_speech, pack.voice_during):
                if confidence(sentence) >= minimum:
                    for at in pack.members:
                        own_frames = chunks[at].own_frames
                        found[at] += [x for x in sentence if int(middle_frame(x)) in own_frames]
        return found

    def _decode(self, packs: list[Pack], splits: int) -> Iterator[tuple[Pack, Reading]]:
        """Decode the packs, and split one that seems wrong into halves, up to `splits` times."""
        results = self.whisper.read_windows([each.example for each in packs], self.languages)
        for pack, result in zip(packs, results, strict=True):
            if splits and _needs_splitting(pack, result) and (halves := pack.halves()):
                yield from self._decode(halves, splits - 1)
            else:
                yield pack, result


def _needs_splitting(pack: Pack, result: Reading) -> bool:
    """Whether Whisper may have miscounted a repeated phrase, or skipped a whole sentence."""
    if result.unfinished or repeats_itself(result.words):
        return True
    if is_too_fast(result.words, len(pack.frames) / FPS):
        return True
    if len(pack.frames) <= _SHORT_PACK or result.no_speech > _NO_SPEECH:
        return False
    gaps = gaps_between(result.words, 0, len(pack.frames))
    return any((pack.voice[slice(*gap)] >= _LIKELY_VOICE).sum() >= _SENTENCE for gap in gaps)


def _skipped_gaps(chunk: Chunk, words: list[Word]) -> list[Chunk]:
    """The gaps between the words that hold enough likely speech to be decoded again."""
    gaps = [
        chunk.part(*gap)
        for gap in gaps_between(words, chunk.own_frames.start, chunk.own_frames.stop)
    ]
    minimum = _SKIPPED_BESIDE_WORDS if words else _SKIPPED
    return [gap for gap in gaps if (gap.voice_probability >= _LIKELY_VOICE).sum() >= minimum]
