"""The LRW and LRW-AR word corpora: their official train, val and test sets, and published results.

The results are top-1 accuracies in percent, from video alone (`streams="v"`).
"""

from collections.abc import Mapping
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.base import Corpus
from avsr.corpora.lrw.demo import ARABIC, ENGLISH, Demo
from avsr.corpora.lrw.reader import DURATION, LRW_FRAMES, SETS, TABLE, Sidecar, read_words, set_of
from avsr.corpora.protocols import HoldOut, Partition
from avsr.corpora.synthetic import render_corpus
from avsr.data.directory import Utterance
from avsr.data.manifest import Published, Split
from avsr.errors import UserError
from avsr.io.folders import warn_of

_PROTOCOL = "official"  # the name of the test set


def _top1(figures: Mapping[str, float]) -> tuple[Published, ...]:
    return tuple(
        Published(system=system, protocol=_PROTOCOL, streams="v", top1=top1)
        for system, top1 in figures.items()
    )


class _WordCorpus(Corpus):
    task = "words"
    title: str
    words: int  # the vocabulary size
    sizes: tuple[int, int, int]  # of train, val and test
    sidecar: Sidecar  # the format of the file beside each video that gives its word's timing
    demo: Demo  # a small synthetic corpus with the same folders, which `generate` writes

    def read(self, folder: Path) -> list[Utterance]:
        return read_words(folder, self.sidecar)

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        hold_out.check_empty(self.title)
        sets = train, dev, test = [[u for u in utterances if set_of(u) == name] for name in SETS]
        for name, members in zip(SETS, sets, strict=True):
            if not members:
                raise UserError(
                    f"{utterances[0].video.parents[2]}: has no clips in a '{name}' folder; "
                    "give --corpus the folder that holds train, val and test"
                )
        words = {each.text for each in train}
        unknown = sorted({each.text for each in dev + test} - words)
        warn_of("words of val or test have no training clip, so they will be wrong", unknown)
        # Downloads of the corpus usually lack a few clips.
        complete = len(words) == self.words and all(
            0.99 * size <= len(members) <= size
            for members, size in zip(sets, self.sizes, strict=True)
        )
        note = "The corpus's own train, val and test sets; it does not say who speaks."
        if not complete:
            note += (
                f" Not comparable with published figures: these are {len(utterances):,} clips of "
                f"{len(words)} words, and {self.title} is {sum(self.sizes):,} of {self.words}."
            )
        name = "complete" if complete else "partial"
        split = Split(name=name, protocols=[_PROTOCOL], comparable=complete, note=note)
        return [Partition(split, train, dev, {_PROTOCOL: test})]

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        hold_out.check_empty(self.title)
        takes, sidecar = self.demo.takes(), self.sidecar
        texts = {f"{take.clip}.{sidecar.extension}": sidecar.text(take.words[0]) for take in takes}
        render_corpus(folder, takes, texts, jobs)


class Lrw(_WordCorpus):
    """Lip Reading in the Wild: 500 English words (Chung and Zisserman, 2016)."""

    title, words, sizes = "LRW", 500, (488_766, 25_000, 25_000)
    sidecar, demo = DURATION, ENGLISH
    clip_seconds = LRW_FRAMES / FPS
    published = _top1(
        {
            "ResNet-18, MS-TCN": 85.30,
            "ResNet-18, MS-TCN, later training methods": 88.9,
            "ResNet-18, DC-TCN": 89.6,
            "ResNet-18, DC-TCN, word boundaries": 92.1,
            "ALSOS alone": 84.38,
            "ALSOS, then ResNet-18": 85.65,
            "ALSOS alternating with ResNet blocks": 87.01,
        }
    )


class LrwAr(_WordCorpus):
    """LRW-AR: 100 Arabic words."""

    title, words, sizes = "LRW-AR", 100, (16_000, 2_000, 2_000)
    sidecar, demo = TABLE, ARABIC
    published = _top1(
        {
            "Landmarks": 65.45,
            "Pixels": 83.45,
            "Landmarks and pixels, concatenated": 84.25,
            "Landmarks and pixels, FusionNet": 85.85,
        }
    )
