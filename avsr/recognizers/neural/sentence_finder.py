"""Finds sentences in continuous speech, for a model that knows only a closed grammar.

The grammar is like GRID's: every sentence has the same number of words, each from a fixed list.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from avsr.clock import FPS
from avsr.data.streams import View
from avsr.recognizers.base import Segment
from avsr.recognizers.chunk import Chunk
from avsr.search.word_times import Word, between_pauses, confidence

Search = Callable[[Sequence[Chunk]], list[list[Word]]]

_SURE = 0.8  # a mean confidence; most of GRID's dev clips are above it, and other speech below
_SURE_WITH_SOUND = 0.9  # the same, where a clear voice is heard
_SURE_PART = 0.85  # the mean confidence needed to keep half a sentence or less
_FORCED = 0.05  # below this confidence, a word was only forced by the grammar
_FRAMES_PER_WORD = 8, 11, 15  # speaking rates that are tried when searching longer speech
_SLACK = FPS * 3 // 4  # frames of speech that may be left over beside a sentence


@dataclass(frozen=True)
class SentenceFinder:
    """Splits a chunk (one speaker's turn) into single sentences, if it holds more than one.

    Such a model was trained on one sentence at a time, and misrecognizes several together.
    """

    size: int  # words in a sentence
    constrained: Search  # a search under the grammar
    free: Search  # a search without it
    view: View  # the input of both searches: "v" (video), "a" (audio) or "av" (both)

    def transcribe(self, chunks: Sequence[Chunk]) -> list[list[Segment]]:
        """The segments of each chunk, whether or not they are whole sentences."""
        results = []
        for chunk, words in zip(chunks, self.constrained(chunks), strict=True):
            sentences = [] if self._is_one_sentence_at_most(words, chunk) else self._scan(chunk)
            segments = self._with_other_speech(sentences, chunk) if sentences else None
            results.append(segments or self._segments(words, chunk))
        return results

    def _is_one_sentence_at_most(self, words: list[Word], chunk: Chunk) -> bool:
        """Whether the chunk's speech is short enough to be no more than one sentence."""
        if len(words) > self.size:
            return False
        frames = _FRAMES_PER_WORD[0] * self.size
        if words and self._is_sentence(words):
            frames = round(FPS * sum(each.end - each.start for each in words)) + _SLACK
        return bool(chunk.speech.sum() <= frames)

    def _is_sentence(self, words: list[Word]) -> bool:
        heard = all(each.confidence >= _FORCED for each in words)
        return len(words) == self.size and heard and confidence(words) >= _SURE

    def _scan(self, chunk: Chunk) -> list[list[Word]]:
        """Find the confident sentences from left to right, trying several lengths for each."""
        sentences, start = [], chunk.start
        while (left := chunk.speech[start - chunk.start :]).sum() >= _SLACK:
            start += max(0, int(left.argmax()) - _SLACK // 3)
            ends = sorted({min(start + x * self.size, chunk.end) for x in _FRAMES_PER_WORD})
            trials = self.constrained([chunk.part(start, end) for end in ends])
            sure = [words for words in trials if self._is_sentence(words)]
            # A word that the end of a trial cuts in two may be recognized wrongly.
            whole = [
                words
                for words, end in zip(trials, ends, strict=True)
                if words in sure and (round(words[-1].end * FPS) < end or end == ends[-1])
            ]
            if whole:
                sentences.append(max(whole, key=confidence))
                start = round(sentences[-1][-1].end * FPS)
            else:
                start += _SLACK
        return sentences

    def _with_other_speech(self, sentences: list[list[Word]], chunk: Chunk) -> list[Segment]:
        """The sentences as segments, together with the words of any speech between them."""
        ends = [chunk.start, *(round(words[-1].end * FPS) for words in sentences)]
        starts = [*(round(words[0].start * FPS) for words in sentences), chunk.end]
        gaps = [chunk.part(*span) for span in zip(ends, starts, strict=True)]
        gaps = [gap for gap in gaps if gap.speech.sum() > _SLACK]
        segments = [segment for words in sentences for segment in self._segments(words, chunk)]
        for gap, words in zip(gaps, self.constrained(gaps), strict=True):
            segments += self._segments(words, gap)
        return sorted(segments, key=lambda segment: segment.start)

    def _segments(self, words: list[Word], chunk: Chunk) -> list[Segment]:
        """Turn the words into segments, and mark the uncertain ones.

        If the grammar forced a word that was not spoken, the chunk is decoded again without the
        grammar, so that a sentence that was cut short is not completed.
        """
        if all(each.confidence >= _FORCED for each in words):
            is_heard = words and self.view != "v" and chunk.is_clear(words)
            uncertain = confidence(words) < (_SURE_WITH_SOUND if is_heard else _SURE)
            return [Segment.of(run, self.view, uncertain) for run in between_pauses(words)]
        [heard] = self.free([chunk])
        return [
            Segment.of(run, self.view, True)
            for run in between_pauses(heard if len(heard) < len(words) else words)
            # A breath or a smile gives a stray word or two.
            if len(run) > self.size / 2 or (len(run) > 1 and confidence(run) >= _SURE_PART)
        ]
