"""GRID as an isolated-word corpus, in 29-frame clips like those of LRW."""

import math
from dataclasses import replace
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.grid.corpus import Grid
from avsr.corpora.protocols import HoldOut, Partition
from avsr.data.directory import Segment, TimedWord, Utterance
from avsr.data.manifest import segment_id
from avsr.errors import UserError
from avsr.io.folders import warn_of

_FRAMES = 29


class GridWords(Grid):
    """Sentences are divided into train, dev and test first, and then cut into one clip per word."""

    task = "words"
    slots = ()  # GRID's word positions and published sentence results do not apply
    published = ()
    published_note = ""

    def read(self, folder: Path) -> list[Utterance]:
        sentences = super().read(folder)
        untimed = [each.video for each in sentences if not each.words]
        if len(untimed) == len(sentences):
            raise UserError(
                f"{folder}: holds no usable .align file, and words are cut by those; "
                "unpack GRID's alignments there"
            )
        warn_of("sentences left out, since they have no word timings", untimed)
        return sentences

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        change = "The clips counted here are sentences, each then cut into its words"
        return [each.with_note(change) for each in super().partition(utterances, hold_out)]

    def cut(self, utterance: Utterance) -> list[Utterance]:
        clips = []
        for number, (word, start, end) in enumerate(utterance.words, 1):
            first = math.floor((start + end) / 2 * FPS) - _FRAMES // 2
            segment = Segment(utterance.id, first / FPS, (first + _FRAMES) / FPS)
            span = max(start, segment.start), min(end, segment.end)
            timed = TimedWord(word, *(round(time - segment.start, 3) for time in span))
            key = segment_id(utterance.id, number)
            clips.append(replace(utterance, id=key, text=word, words=(timed,), segment=segment))
        return clips
