"""The interface that stage 0 (data preparation) uses to read and divide a corpus."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from avsr.corpora.protocols import HoldOut, Partition, joint_partition, resize_dev
from avsr.corpora.synthetic import has_synthetic_clips
from avsr.data.ctm import TimedWord
from avsr.data.directory import Utterance
from avsr.data.manifest import Published, Task
from avsr.data.table import read_table
from avsr.errors import UserError


class Corpus(ABC):
    """Base class of all corpora.

    A new corpus needs only `read`. One with published train and test sets also overrides
    `partition`. A `Partition` holds the train, dev and test sets of one training run. A `HoldOut`
    holds the speakers or clips that the user asked to test on.
    """

    task: Task = "sentences"  # or "words", for the classification of isolated words
    unspaced = False  # whether its script has no spaces between words
    language = ""  # the language code used for text normalisation, if the text is normalised
    clip_seconds = 0.0  # the length of every video, if all are equal; it saves opening them
    published: Sequence[Published] = ()  # results from papers, shown in the report for comparison
    published_note = ""  # a remark that is printed with those results
    slots: Sequence[str] = ()  # names of the word positions, if all sentences have one pattern
    demo_unlabelled: str | None = None  # the synthetic demo corpus's folder of unlabelled videos
    extra_files: Mapping[str, str] = {}  # file name to contents, for more files to write in data/

    @abstractmethod
    def read(self, folder: Path) -> list[Utterance]:
        """Return every utterance under `folder`, which is an absolute path."""

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        """Divide the utterances into one `Partition` for each training run."""
        return [joint_partition("main", utterances, hold_out, test_share=0.1)]

    def partition_with_dev(
        self, utterances: list[Utterance], hold_out: HoldOut, dev_clips: int
    ) -> list[Partition]:
        """Like `partition`, but with `dev_clips` clips in each dev set."""
        return [resize_dev(each, dev_clips) for each in self.partition(utterances, hold_out)]

    def missing_timings(
        self, partitions: list[Partition], folder: Path
    ) -> Mapping[str, Sequence[TimedWord]]:
        """Return word timings, by utterance id, for clips that have none in the corpus.

        This runs after the division, so that an aligner can be trained on the training set alone.
        Results may be cached in `folder`.
        """
        return {}

    def suited_config(self, partitions: list[Partition]) -> dict[str, Any]:
        """Return config settings that suit these clips. They are saved as `data/<corpus>.yaml`."""
        return {}

    def cut(self, utterance: Utterance) -> list[Utterance]:
        """Cut `utterance` into shorter ones. This runs after the division, so they share a set."""
        return [utterance]

    def read_test_list(self, path: Path) -> frozenset[str]:
        """Read --overlapped-list: the ids of test clips whose speakers are also in training."""
        return frozenset(read_table(path))

    def download(self, parts: str, folder: Path, hold_out: HoldOut) -> None:
        """Download `parts` (such as "s1,s2") into `folder`, if they include the held-out data."""
        raise UserError("--download: this corpus has no download; give your copy with --corpus")

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        """Write a synthetic demo corpus to `folder`, after checking `hold_out` against it."""
        raise UserError("this corpus has no demo; give your copy with --corpus")

    def is_synthetic(self, utterances: list[Utterance]) -> bool:
        """Whether any of `utterances` was made by `generate`."""
        return has_synthetic_clips(each.video for each in utterances)
