"""Whisper with the help of any lip-reading model, by rescoring and with no joint training.

Both models first transcribe a speaker's turn, which is then cut into utterances where both pause.
For each utterance, the lip model's n-best list, Whisper's words and mixtures of them are scored by
both models. The less sure Whisper is of the sound, the more weight the lips have.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.special import softmax

from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.example import Example
from avsr.data.streams import View
from avsr.recognizers.base import Recognizer, Segment
from avsr.recognizers.chunk import Chunk
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.whisper import WhisperRecognizer
from avsr.search.word_times import Word, confidence, middle_frame, shifted
from avsr.text.normalise import normalise

Words = list[Word]
Text = tuple[str, ...]  # normalised words

_NBEST = 16
_PAUSE, _MARGIN, _LONGEST = 10, 15, 10 * FPS  # frames: between, around and of utterances
_SURE_WORD = 0.9  # if all of Whisper's words are this likely, the lips are not asked
# The weight of the lips beside Whisper, by the mean confidence of Whisper's own words.
_WHISPER_CONFIDENCES, _LIP_WEIGHTS = (0.4, 0.7), (2.2, 0.4)
# Whisper expects ordinary language, whatever it hears. This share of its log-probability for
# silence is therefore subtracted, which is known as internal language model estimation.
_PRIOR_WEIGHT = 0.8
_LIP_SCALE = 5.0  # a lip model is too sure on a new face, so beyond this its nats count for less
# The most that the lips can count against each word that differs from their own reading, in nats,
# by their confidence in that reading. It also stands in for words that they cannot spell.
_LIP_CONFIDENCES, _MOST_A_WORD = (0.4, 0.6), (0.0, 10.0)
_SURE = 0.5  # a sentence of lower posterior probability is marked as uncertain


class WhisperWithLips(Recognizer):
    """Uses Whisper alone where no face speaks, and the lips alone where there is no sound.

    Each segment's `streams` says whose words won: Whisper's ("a"), the lips' ("v"), or words that
    needed both ("av").
    """

    def __init__(self, whisper: WhisperRecognizer, lips: NeuralRecognizer) -> None:
        self._whisper, self._lips = whisper, lips
        wider = {"beam": max(lips.search.beam, _NBEST), "nbest": _NBEST}
        self._lip_lists = lips.with_search(lips.search.model_copy(update=wider))
        self._in_grammar = whisper.with_grammar(lips.grammar) if lips.grammar else None
        silence = Example("", {"audio": np.zeros((FPS, SAMPLES_PER_FRAME), np.float32)})
        self._priors = lru_cache(1)(partial(whisper.scorer, silence))  # for a language

    def for_live_captions(self) -> Recognizer:
        return WhisperWithLips(self._whisper.for_live_captions(), self._lips)

    def recognize(self, examples: Sequence[Example], view: View) -> list[Words]:
        everywhere = [np.ones(len(each), bool) for each in examples]
        chunks = [
            Chunk(0, each.arrays, speech, speech, range(len(each)))
            for each, speech in zip(examples, everywhere, strict=True)
        ]
        found = (self.transcribe([each], view, Counter())[0] for each in chunks)
        return [[word for segment in segments for word in segment.words] for segments in found]

    def transcribe(
        self, chunks: Sequence[Chunk], view: View, languages: Counter[str]
    ) -> list[list[Segment]]:
        if view == "v":
            return self._lips.transcribe(chunks, view, languages)
        heard = self._whisper.transcribe(chunks, "a", languages)
        if view == "a":
            return heard
        language = max(languages, key=languages.__getitem__, default="en")
        return [self._join(*each, language) for each in zip(chunks, heard, strict=True)]

    def _join(self, chunk: Chunk, heard: list[Segment], language: str) -> list[Segment]:
        has_gaps = not chunk.arrays["audio"].any(axis=1).all()
        confidences = [word.confidence for each in heard for word in each.words]
        if min(confidences, default=0) >= _SURE_WORD and not has_gaps:
            return heard
        [seen] = self._lips.transcribe([chunk], "v", Counter())
        by_ear, by_eye = ([word for x in each for word in x.words] for each in (heard, seen))
        replaced, segments = list[Word](), list[Segment]()
        for part in _utterances(chunk, by_ear + by_eye):
            own, read = ([x for x in each if _is_in(x, part)] for each in (by_ear, by_eye))
            is_sure = own and min(word.confidence for word in own) >= _SURE_WORD
            if read and not part.arrays["audio"].any():  # the sound drops out within the turn
                replaced += own
                is_uncertain = any(each.uncertain for each in seen if each.words[0] in read)
                segments.append(Segment.of(_in_order(read), "v", is_uncertain))
            elif not is_sure and (better := self._rescored(part, own, read, language)):
                replaced += own
                segments.append(better)
        for segment in heard:  # what is left of Whisper's segments may be in several runs
            edges = [-1, *(at for at, x in enumerate(segment.words) if x in replaced), None]
            runs = (
                segment.words[start + 1 : end]
                for start, end in pairwise(edges)
                if start is not None
            )
            segments += [Segment.of(run, "a", segment.uncertain) for run in runs if run]
        return sorted(segments, key=lambda each: each.start)

    def _rescored(self, part: Chunk, heard: Words, seen: Words, language: str) -> Segment | None:
        """The best sentence under both models, or None if that is Whisper's own."""
        most_a_word = np.interp(confidence(seen), _LIP_CONFIDENCES, _MOST_A_WORD)
        if not (most_a_word and _text(seen)):
            return None
        example = Example("", part.arrays)
        sentences, lip_scores = self._lip_lists.hypotheses(example, "v")
        proposals = [shifted(each.words, part.start) for each in sentences]
        if self._in_grammar:
            proposals.append(shifted(self._in_grammar.recognize([example], "a")[0], part.start))
        whisper_scores = self._whisper.scorer(example, language)
        weight = np.interp(confidence(heard), _WHISPER_CONFIDENCES, _LIP_WEIGHTS)
        reading = _text(seen)
        read_score = float(np.nan_to_num(lip_scores([reading])[0], neginf=0))
        candidates: dict[Text, Words] = {}
        totals: dict[Text, float] = {}

        def best_with(more: Sequence[Words]) -> Text:
            new = {_text(each): each for each in reversed(more) if _text(each) not in totals}
            new.pop((), None)
            if new:
                gains = np.nan_to_num(lip_scores(list(new)) - read_score, nan=-np.inf, posinf=0)
                gains = np.where(gains < 0, -_LIP_SCALE * np.log1p(abs(gains) / _LIP_SCALE), gains)
                lips = np.fmax(
                    gains, [-most_a_word * Levenshtein.distance(x, reading) for x in new]
                )
                texts = [_written(each) for each in new.values()]
                sound = whisper_scores(texts) - _PRIOR_WEIGHT * self._priors(language)(texts)
                totals.update(zip(new, (sound + weight * lips).tolist(), strict=True))
                candidates.update(new)
            return max(totals, key=totals.__getitem__)

        best = best_with([heard, seen, *proposals])
        others = [*proposals[-1:], heard, *proposals]
        mixtures = (x for each in others for x in _mixtures(candidates[best], each))
        unscored = {_text(x): x for x in mixtures if _text(x) not in candidates}
        best = best_with(list(unscored.values())[:_NBEST])
        if best == _text(heard):
            return None
        is_uncertain = bool(softmax(list(totals.values())).max() < _SURE)
        words = _in_order(candidates[best])
        return Segment.of(words, "v" if best == reading else "av", is_uncertain)


def _utterances(chunk: Chunk, words: Words) -> Iterator[Chunk]:
    """The parts of a turn that hold words, cut in pauses and, if they are long, between words."""
    spans: list[tuple[int, int]] = []
    for word in sorted(words, key=lambda each: each.start):
        start, end = round(word.start * FPS), round(word.end * FPS)
        if spans and start - spans[-1][1] < (_PAUSE if end - spans[-1][0] < _LONGEST else 0):
            first, last = spans.pop()
            start, end = first, max(last, end)
        spans.append((start, end))
    cuts = [chunk.start, *((x[1] + y[0]) // 2 for x, y in pairwise(spans)), chunk.end]
    for (start, end), (first, last) in zip(spans, pairwise(cuts), strict=False):
        if 0 < end - start <= 2 * _LONGEST:
            yield chunk.part(max(first, start - _MARGIN), min(last, end + _MARGIN))


def _is_in(word: Word, part: Chunk) -> bool:
    return part.start <= middle_frame(word) < part.end


@lru_cache(4096)
def _normalised(word: str) -> str:
    return normalise(word)


def _text(words: Words) -> Text:
    return tuple(part for each in words for part in _normalised(each.word).split())


def _written(words: Words) -> str:
    """The words much as Whisper would write them, but without punctuation."""
    text = " ".join(x.upper() if len(x) == 1 and x != "a" else x for x in _text(words))
    return text[:1].upper() + text[1:]


def _mixtures(base: Words, other: Words) -> Iterator[Words]:
    """`base` with one word, or one run of words, as `other` has it."""
    keys = ([_normalised(word.word) for word in each] for each in (base, other))
    for kind, start, end, first, last in Levenshtein.opcodes(*keys).as_list():
        if kind != "equal":
            yield base[:start] + other[first:last] + base[end:]
        if kind == "replace" and end - start > 1:
            for at, word in enumerate(other[first:last], start):
                yield [*base[:at], word, *base[at + 1 :]]


def _in_order(words: Words) -> Words:
    """Words from two models, with times that never fall and without a lip model's capitals."""
    ordered: Words = []
    for word in words:
        start = max(word.start, ordered[-1].end if ordered else 0)
        is_shouted = word.word.isupper() and word.word.partition("'")[0] != "I"
        text = word.word.lower() if is_shouted else word.word
        ordered.append(replace(word, word=text, start=start, end=max(word.end, start)))
    return ordered
