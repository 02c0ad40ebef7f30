"""What stage 0 asks of a corpus."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avsr.corpora.protocols import HoldOut, Partition, joint_partition, resize_dev
from avsr.corpora.synthetic import has_drawn_clips
from avsr.data.ctm import TimedWord
from avsr.data.directory import Utterance
from avsr.data.manifest import Published, Task
from avsr.data.table import read_table
from avsr.errors import UserError


class Corpus(ABC):
    """A new corpus needs only `read`; one with published protocols also overrides `partition`."""

    task: Task = "sentences"
    unspaced = False  # whether its script has no spaces between words
    language = ""  # whose rules normalised the text, where stage 0 does that
    clip_seconds = 0.0  # the length of every video, if all are equal; it saves opening them
    published: Sequence[Published] = ()
    published_note = ""
    slots: Sequence[str] = ()
    demo_unlabelled: str | None = None  # a folder of the demo that stands in for --unlabelled

    @abstractmethod
    def read(self, folder: Path) -> list[Utterance]:
        """Every utterance under `folder`, which is absolute."""

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        """The training runs, each with its dev and test sets."""
        return [joint_partition("main", utterances, hold_out, test_share=0.1)]

    def partition_with_dev(
        self, utterances: list[Utterance], hold_out: HoldOut, dev_clips: int
    ) -> list[Partition]:
        """The same, with dev sets of the size that the user asked for."""
        return [resize_dev(each, dev_clips) for each in self.partition(utterances, hold_out)]

    def missing_timings(
        self, partitions: list[Partition], folder: Path
    ) -> Mapping[str, Sequence[TimedWord]]:
        """By id, word timings that take the training set to find. They may be kept in `folder`."""
        return {}

    def suited_config(self, partitions: list[Partition]) -> dict[str, Any]:
        """What to train, where that depends on the clips. It becomes `data/<corpus>.yaml`."""
        return {}

    def cut(self, utterance: Utterance) -> list[Utterance]:
        """What `utterance` becomes once the sets are settled, so that its parts stay together."""
        return [utterance]

    def read_test_list(self, path: Path) -> frozenset[str]:
        """The utterance ids that a user's list names."""
        return frozenset(read_table(path))

    def download(self, parts: str, folder: Path, hold_out: HoldOut) -> None:
        """Fetch `parts` into `folder`, having first checked that they can serve `hold_out`."""
        raise UserError("--download: this corpus has no download; give your copy with --corpus")

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        """Write a synthetic stand-in to `folder`, having first checked `hold_out` against it."""
        raise UserError("this corpus has no demo; give your copy with --corpus")

    def is_synthetic(self, utterances: list[Utterance]) -> bool:
        """Whether any of `utterances` was made by `generate`."""
        return has_drawn_clips(each.video for each in utterances)
