"""The LRS2 and LRS3 corpora: their official train, dev and test sets, and published results.

A "talk" is the TED talk or BBC programme that a clip was cut from. Published WERs are listed for
video only (`v`), audio only (`a`) and both (`av`).
"""

from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from avsr.corpora.base import Corpus
from avsr.corpora.lrs import demo
from avsr.corpora.lrs.prepared import PreparedCopy
from avsr.corpora.lrs.reader import (
    PRETRAIN,
    ClipLocation,
    clips_in,
    lrs2_clips,
    lrs3_clips,
    read_clips,
    subset_of,
)
from avsr.corpora.protocols import HoldOut, Partition, dev_size, draw_groups
from avsr.corpora.synthetic import has_synthetic_clips, render_corpus
from avsr.data.directory import Utterance
from avsr.data.manifest import Published, Split
from avsr.errors import UserError
from avsr.io.folders import warn_of

_PROTOCOL = "official"  # the name of the test set


def _wer(figures: Mapping[str, tuple[float, ...]]) -> tuple[Published, ...]:
    return tuple(
        Published(system=system, protocol=_PROTOCOL, streams=streams, wer=wer)
        for system, system_wers in figures.items()
        for streams, wer in zip(("v", "a", "av"), system_wers, strict=False)
    )


class _Lrs(Corpus):
    """Base of both corpora. Neither labels speakers, so the talk is used as the speaker id."""

    title: str
    source: str  # what one folder of clips is cut from
    training_clips: int
    test_clips: int
    demo_layout: demo.DemoLayout
    demo_unlabelled = demo.UNLABELLED
    published_note = "Unless its name says otherwise, a system also learnt from other corpora."

    @abstractmethod
    def clips(self, folder: Path) -> Iterator[ClipLocation]: ...

    def read(self, folder: Path) -> list[Utterance]:
        prepared = PreparedCopy.at(folder, self.title.lower())
        utterances = prepared.read() if prepared else read_clips(self.clips(folder))
        if not any(subset_of(each) == "test" for each in utterances):
            raise UserError(
                f"{folder}: has no test clip of {self.title} with both video and transcript; "
                "unpack the test set there"
            )
        return utterances

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        return self.partition_with_dev(utterances, hold_out, None)

    def partition_with_dev(
        self, utterances: list[Utterance], hold_out: HoldOut, dev_clips: int | None
    ) -> list[Partition]:
        hold_out.check_empty(self.title)
        sets = defaultdict(list)
        for each in utterances:
            sets[subset_of(each)].append(each)
        test = sets["test"]
        dev = self._without_shared_talks(sets["val"], test, "val", "test")
        train = self._without_shared_talks(
            sets[PRETRAIN] + sets["train"], dev + test, "training", "val or test"
        )
        available, drawn = clips_in(train), not dev
        if drawn:
            train, dev = self._cut_dev(train, dev_clips)
        elif dev_clips:
            raise UserError(f"--dev-clips: {self.title} has a val set; leave the option out")

        note = f"The official test set of {self.title}."
        if not (comparable := len(test) == self.test_clips):
            note = (
                f"Not comparable with published figures: these are {len(test):,} test clips, and "
                f"{self.title} has {self.test_clips:,}."
            )
        # Downloads of the corpus usually lack a few clips.
        is_complete = available >= 0.98 * self.training_clips
        if not is_complete:
            note += f" The copy has {available:,} of the {self.training_clips:,} training clips."
        if drawn and dev:
            note += f" The dev set is cut from training by {self.source}."
        name = "complete" if is_complete else "partial"
        split = Split(name=name, protocols=[_PROTOCOL], comparable=comparable, note=note)
        talks = frozenset(each.speaker for each in dev + test)
        return [Partition(split, train, dev, {_PROTOCOL: test}, held_out_talks=talks)]

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        hold_out.check_empty(self.title)
        render_corpus(folder, *demo.plan(self.demo_layout), jobs)

    def is_synthetic(self, utterances: list[Utterance]) -> bool:
        return has_synthetic_clips({each.speaker: each.video for each in utterances}.values())

    def _without_shared_talks(
        self, members: list[Utterance], held_out: list[Utterance], name: str, others: str
    ) -> list[Utterance]:
        sources = {each.speaker for each in held_out}
        shared = [each.video for each in members if each.speaker in sources]
        warn_of(f"{name} clips left out, since their {self.source} is in {others} too", shared)
        return [each for each in members if each.speaker not in sources]

    def _cut_dev(
        self, train: list[Utterance], wanted: int | None
    ) -> tuple[list[Utterance], list[Utterance]]:
        """Draw a dev set of whole talks, and return the remaining training set and that dev set.

        The pretraining clips of those talks are dropped, since they hold the same footage.
        """
        sentences = [each for each in train if subset_of(each) != PRETRAIN] or train
        sizes = Counter(each.speaker for each in sentences)
        chosen = draw_groups(sizes, wanted or dev_size(len(sentences)), "dev", leave_one=True)
        dev = [each for each in sentences if each.speaker in chosen]
        if wanted and wanted > len(dev):
            raise UserError(
                f"--dev-clips {wanted}: only {len(dev)} clips can be spared; give fewer"
            )
        return [each for each in train if each.speaker not in chosen], dev


class Lrs2(_Lrs):
    """LRS2: sentences from BBC programmes (Afouras et al., 2018)."""

    title, source = "LRS2", "programme"
    training_clips, test_clips = 96_318 + 45_839, 1_243
    demo_layout = demo.LRS2
    published = _wer({"Auto-AVSR": (14.3, 1.5, 1.5)})

    def clips(self, folder: Path) -> Iterator[ClipLocation]:
        return lrs2_clips(folder)


class Lrs3(_Lrs):
    """LRS3: sentences from TED talks (Afouras et al., 2018)."""

    title, source = "LRS3", "talk"
    training_clips, test_clips = 118_516 + 31_982, 1_321
    demo_layout = demo.LRS3
    published = _wer(
        {
            "Auto-AVSR, from LRS3 alone": (36.0,),
            "Auto-AVSR": (19.1, 1.0, 0.9),
            "USR 2.0": (17.6, 0.9, 0.8),
        }
    )

    def clips(self, folder: Path) -> Iterator[ClipLocation]:
        return lrs3_clips(folder)
