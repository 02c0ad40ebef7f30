"""Free speech, read by a model that knows only the sentences of a closed grammar."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from avsr.clock import FPS
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import Phrase, between_pauses, confidence
from avsr.transcribe.turns import Excerpt

Search = Callable[[Sequence[Excerpt]], list[list[Word]]]

_SURE = 0.8  # mean confidence: most of GRID's dev clips lie above it, and other speech below
_SURE_PART = 0.85  # the same, of half a sentence or less
_UNHEARD = 0.05  # the confidence of a word that only the grammar asked for
_FRAMES_A_WORD = 8, 11, 15  # paces at which a sentence is looked for in longer speech
_SLACK = FPS * 3 // 4  # frames of speech that may be left over beside a sentence


@dataclass(frozen=True)
class SentenceFinder:
    """Such a model was trained on one sentence at a time, and misreads several together."""

    size: int  # words in a sentence
    held: Search  # to the grammar
    free: Search

    def read(self, excerpts: Sequence[Excerpt]) -> list[list[Phrase]]:
        results = []
        for excerpt, words in zip(excerpts, self.held(excerpts), strict=True):
            sentences = [] if self._explains(words, excerpt) else self._scan(excerpt)
            phrases = self._with_the_rest(sentences, excerpt) if sentences else None
            results.append(phrases or self._judged(words, excerpt))
        return results

    def _explains(self, words: list[Word], excerpt: Excerpt) -> bool:
        """Whether the excerpt holds no more than one sentence."""
        if len(words) > self.size:
            return False
        frames = _FRAMES_A_WORD[0] * self.size
        if words and self._is_sentence(words):
            frames = round(FPS * sum(each.end - each.start for each in words)) + _SLACK
        return bool(excerpt.speech.sum() <= frames)

    def _is_sentence(self, words: list[Word]) -> bool:
        heard = all(each.confidence >= _UNHEARD for each in words)
        return len(words) == self.size and heard and confidence(words) >= _SURE

    def _scan(self, excerpt: Excerpt) -> list[list[Word]]:
        """The sentences that the model is sure of, each looked for where the last one ended."""
        sentences, start = [], excerpt.start
        while (left := excerpt.speech[start - excerpt.start :]).sum() >= _SLACK:
            start += max(0, int(left.argmax()) - _SLACK // 3)
            ends = sorted({min(start + x * self.size, excerpt.end) for x in _FRAMES_A_WORD})
            readings = self.held([excerpt.part(start, end) for end in ends])
            sure = [words for words in readings if self._is_sentence(words)]
            # A word that the end of a trial cuts in two may still be read, and wrongly.
            whole = [
                words
                for words, end in zip(readings, ends, strict=True)
                if words in sure and (round(words[-1].end * FPS) < end or end == ends[-1])
            ]
            if whole:
                sentences.append(max(whole, key=confidence))
                start = round(sentences[-1][-1].end * FPS)
            else:
                start += _SLACK
        return sentences

    def _with_the_rest(self, sentences: list[list[Word]], excerpt: Excerpt) -> list[Phrase]:
        """The sentences, and whatever can be made of any speech between them."""
        ends = [excerpt.start, *(round(words[-1].end * FPS) for words in sentences)]
        starts = [*(round(words[0].start * FPS) for words in sentences), excerpt.end]
        gaps = [excerpt.part(*span) for span in zip(ends, starts, strict=True)]
        gaps = [gap for gap in gaps if gap.speech.sum() > _SLACK]
        phrases = [Phrase(run, False) for words in sentences for run in between_pauses(words)]
        for gap, words in zip(gaps, self.held(gaps), strict=True):
            phrases += self._judged(words, gap)
        return sorted(phrases, key=lambda phrase: phrase.words[0].start)

    def _judged(self, words: list[Word], excerpt: Excerpt) -> list[Phrase]:
        """A sentence that is cut short keeps the words that it has, and gains none."""
        if all(each.confidence >= _UNHEARD for each in words):
            return [Phrase(run, confidence(words) < _SURE) for run in between_pauses(words)]
        [heard] = self.free([excerpt])
        return [
            Phrase(run, True)
            for run in between_pauses(heard if len(heard) < len(words) else words)
            # A breath or a smile gives a stray word or two.
            if len(run) > self.size / 2 or (len(run) > 1 and confidence(run) >= _SURE_PART)
        ]
