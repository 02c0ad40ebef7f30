"""Turns heard by Whisper, packed into its windows of 30 seconds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from avsr.clock import FPS
from avsr.config import validate
from avsr.data.example import Example
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.search.config import SearchConfig
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import Phrase, Reader, between_pauses, confidence, middle_frame
from avsr.transcribe.turns import Excerpt

if TYPE_CHECKING:
    from avsr.recognizers.whisper import WhisperRecognizer

# The largest that outruns speech on a laptop's CPU. Smaller ones are poor outside English.
DEFAULT = "openai/whisper-small"

_WINDOW = 30 * FPS
_SURE = 0.4  # mean confidence
_SURELY_SPOKEN = 0.7  # the same, where the sound may be only babble
_PASSES = 3
_MISSED = FPS * 3 // 4  # frames of clear speech without a word, which Whisper must have skipped


class WhisperReader(Reader):
    batch_frames, margin = 120 * FPS, 10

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
        found: list[list[Word]] = [[] for _ in excerpts]
        waiting = dict(enumerate(excerpts))
        # Whisper may stop early or skip a voice, and yet read it when it comes first.
        for _ in range(_PASSES):
            heard = dict(zip(waiting, self._hear(_packed(list(waiting.values()))), strict=True))
            for at, words in heard.items():
                if not found[at] or confidence(words) >= _SURELY_SPOKEN:
                    found[at] += words
                else:
                    del waiting[at]
            unread = {at: _unread(each, heard[at]) for at, each in waiting.items()}
            waiting = {at: each for at, each in unread.items() if each and any(heard.values())}
        return [
            [
                Phrase(run, confidence(run) < (_SURE if excerpt.is_clear(run) else _SURELY_SPOKEN))
                for run in between_pauses(words)
            ]
            for excerpt, words in zip(excerpts, found, strict=True)
        ]

    def _hear(self, packs: list[list[Excerpt]]) -> list[list[Word]]:
        """Each excerpt's words."""
        joined = list(map(_joined, packs))
        examples = [Example(f"after {at[0] / FPS:.0f} s", arrays) for at, arrays in joined]
        heard = self.recognizer.recognize(examples, "a", self.languages)
        results = []
        for pack, (frames, _), words in zip(packs, joined, heard, strict=True):
            placed = [_placed(word, frames) for word in words]
            results += [[x for x in placed if int(middle_frame(x)) in each.own] for each in pack]
        return results


def _unread(excerpt: Excerpt, words: list[Word]) -> Excerpt | None:
    """Whatever speech follows the last of its words, if there is much."""
    rest = excerpt.part(round(words[-1].end * FPS), excerpt.end) if words else excerpt
    return rest if rest.clear.sum() > _MISSED * (1 + bool(words)) else None


def _packed(excerpts: Sequence[Excerpt]) -> list[list[Excerpt]]:
    """A window costs the same however little of it is used, so pauses are left out."""
    packs: list[list[Excerpt]] = []
    used = end = 0
    for excerpt in excerpts:
        used += max(0, excerpt.end - max(excerpt.start, end))
        if not packs or used > _WINDOW:
            packs.append([])
            used, end = excerpt.end - excerpt.start, 0
        packs[-1].append(excerpt)
        end = max(end, excerpt.end)
    return packs


def _joined(pack: list[Excerpt]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The excerpts' frames, each once, and the sound and speech at them."""
    every = np.concatenate([np.arange(each.start, each.end) for each in pack])
    frames, rows = np.unique(every, return_index=True)
    sound = np.concatenate([each.arrays["audio"] for each in pack])
    speech = np.concatenate([each.speech for each in pack])
    return frames, {"audio": sound[rows]} | ({"speech": speech[rows]} if speech.any() else {})


def _placed(word: Word, frames: np.ndarray) -> Word:
    """From the window's time to the recording's. No word reaches over a pause that was left out."""
    gaps = frames - np.arange(len(frames))
    gap = gaps[min(int(middle_frame(word)), len(frames) - 1)]
    first, last = (gaps.searchsorted(gap, side) for side in ("left", "right"))
    start, end = (np.clip([word.start, word.end], first / FPS, last / FPS) + gap / FPS).round(3)
    return replace(word, start=float(start), end=float(end))
