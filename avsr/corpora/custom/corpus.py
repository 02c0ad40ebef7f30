"""The corpus of `egs/custom`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from avsr.console import log
from avsr.corpora.base import Corpus
from avsr.corpora.custom import settings
from avsr.corpora.custom.alignment import time_words
from avsr.corpora.custom.clip import Fault, Faults
from avsr.corpora.custom.collection import Entry, collect, speaker_key
from avsr.corpora.custom.division import divide
from avsr.corpora.custom.folder import Form
from avsr.corpora.demo.script import CAST, plan_takes
from avsr.corpora.protocols import HoldOut, Partition
from avsr.corpora.synthetic import draw_corpus
from avsr.corpora.tree import warn_of
from avsr.data.ctm import TimedWord
from avsr.data.directory import Utterance
from avsr.errors import UserError
from avsr.text.scripts import is_unspaced

_DEMO_EPOCHS = 10


class Custom(Corpus):
    def __init__(self, language: str = "", jobs: int | None = None) -> None:
        self.language, self._jobs = language, jobs
        self._entries: list[Entry] = []

    def read(self, folder: Path) -> list[Utterance]:
        faults = Faults()
        form, self._entries = collect(folder, self.language, faults, self._jobs)
        log.info("%s: read as %s", folder, form)
        if not any(each.seconds for each in self._entries) and faults:
            raise UserError(faults[min(faults, key=list(Fault).index)][0])
        faults.announce()
        texts = [each.utterance.text for each in self._entries]
        if texts and (form == Form.FOLDERS or settings.has_labels(texts)):
            self.task = "words"
            log.info("%d labels, such as '%s'", len(set(texts)), texts[0])
        self.unspaced = is_unspaced(texts)
        return [each.utterance for each in self._entries]

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        return self.partition_with_dev(utterances, hold_out, 0)

    def partition_with_dev(
        self, utterances: list[Utterance], hold_out: HoldOut, dev_clips: int
    ) -> list[Partition]:
        if hold_out.test_list:
            raise UserError("--overlapped-list: give the table a column headed split instead")
        present = {speaker_key(each.speaker): each.speaker for each in utterances}
        speakers = tuple(present.get(speaker_key(x), x) for x in hold_out.speakers)
        HoldOut(speakers).check_speakers(set(present.values()))
        partition = divide(self._entries, speakers, dev_clips, by_text=self.task == "words")
        if self.task == "words":
            untaught = {x.text for x in utterances} - {x.text for x in partition.train}
            warn_of("labels have no training clip, so they will be wrong", sorted(untaught))
        if models := [x.clip.labelled_by for x in self._entries if x.clip.labelled_by]:
            partition = partition.noting(
                f"{len(models):,} of the {len(utterances):,} clips are model-labelled (by "
                f"{', '.join(sorted(set(models)))}); a score on those is agreement with that model"
            )
        return [partition]

    def missing_timings(
        self, partitions: list[Partition], folder: Path
    ) -> dict[str, list[TimedWord]]:
        """From the sound, for the sentences that have none and whose text is not withheld."""
        (partition,) = partitions
        withheld, trained = ({x.id for x in own} for own in (partition.unlabelled, partition.train))
        heard = (x.utterance for x in self._entries if x.recording.audible and x.seconds)
        untimed = [each for each in heard if not each.words and each.id not in withheld]
        if self.task != "sentences" or trained.isdisjoint(each.id for each in untimed):
            return {}
        return time_words(untimed, trained, folder)

    def suited_config(self, partitions: list[Partition]) -> dict[str, Any]:
        (partition,) = partitions
        trained = {each.id for each in partition.train}
        train = [each for each in self._entries if each.utterance.id in trained]
        choose = settings.label_settings if self.task == "words" else settings.sentence_settings
        config = choose(train)
        if settings.is_silent(self._entries):
            log.info("many of the clips have no sound, so the model reads lips alone")
            config["train"]["streams"] = ["v"]
        if self.task == "sentences" and self.is_synthetic(partition.train):
            config["base"], config["train"]["epochs"] = "basic", _DEMO_EPOCHS
        return config

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        """A folder a speaker, with a sentence beside each video and no timings."""
        hold_out.check_speakers([each.name for each in CAST])
        takes = [
            replace(x, clip=f"{x.speaker.name}/take {n:03}") for n, x in enumerate(plan_takes())
        ]
        sentences = (" ".join(each.word for each in take.words).capitalize() for take in takes)
        texts = {f"{x.clip}.txt": f"{text}.\n" for x, text in zip(takes, sentences, strict=True)}
        draw_corpus(folder, takes, texts, jobs)
