"""The `custom` corpus: a user's own videos and transcripts, as `egs/custom` trains on them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from avsr.console import log
from avsr.corpora.base import Corpus
from avsr.corpora.custom import settings
from avsr.corpora.custom.alignment import time_words
from avsr.corpora.custom.clip import Fault, Faults
from avsr.corpora.custom.collection import Entry, collect, speaker_key
from avsr.corpora.custom.comparison import compare
from avsr.corpora.custom.copies import Copy
from avsr.corpora.custom.division import divide
from avsr.corpora.custom.manifest import MANIFEST, format_manifest
from avsr.corpora.demo.script import CAST, plan_clips
from avsr.corpora.protocols import HoldOut, Partition
from avsr.corpora.synthetic import render_corpus
from avsr.data.ctm import TimedWord
from avsr.data.directory import Utterance
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.folders import warn_of
from avsr.text.scripts import is_unspaced

_DEMO_EPOCHS = 10


class Custom(Corpus):
    """Reads a user's folder, divides it into train, dev and test sets, and chooses a config."""

    def __init__(
        self, language: str = "", jobs: int | None = None, work: Path | None = None
    ) -> None:
        """`work` is a folder for caches, and for the list of clips that are left out."""
        self.language, self._jobs, self._work = language, jobs, work
        self._entries: list[Entry] = []
        self._left_out: list[str] = []  # a message for each rejected clip, with the cause

    def read(self, folder: Path) -> list[Utterance]:
        faults = Faults()
        channels = self._work and self._work / "channels"
        form, self._entries = collect(folder, self.language, faults, self._jobs, channels)
        log.info("%s: read as %s", folder, form)
        if not any(each.seconds for each in self._entries) and faults:
            raise UserError(faults[min(faults, key=list(Fault).index)][0])
        faults.announce()
        self._left_out = list(chain.from_iterable(faults.values()))
        for warning in dict.fromkeys(x for each in self._entries for x in each.recording.warnings):
            log.warning("%s", warning)
        texts = [each.utterance.text for each in self._entries]
        self.task = settings.task_of(self._entries)
        if self.task == "words":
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
        speaker_by_key = {speaker_key(each.speaker): each.speaker for each in utterances}
        speakers = tuple(speaker_by_key.get(speaker_key(x), x) for x in hold_out.speakers)
        HoldOut(speakers).check_speakers(set(speaker_by_key.values()))
        cache = self._work and self._work / "fingerprints"
        comparison = compare(self._entries, cache, self._jobs, trust_folders=bool(speakers))
        partition = divide(self._entries, speakers, dev_clips, self.task == "words", comparison)
        self._report(partition, comparison.copies)
        self.extra_files = {MANIFEST: format_manifest(self._entries, partition, self.task)}
        log.info(
            "data/%s lists each clip's speaker, set and text; to change them, edit a copy and give "
            "it as --corpus",
            MANIFEST,
        )
        if self.task == "words":
            untrained_labels = {x.text for x in utterances} - {x.text for x in partition.train}
            warn_of("labels have no training clip, so they will be wrong", sorted(untrained_labels))
        if models := [x.clip.labelled_by for x in self._entries if x.clip.labelled_by]:
            partition = partition.with_note(
                f"{len(models):,} of the {len(utterances):,} clips are model-labelled (by "
                f"{', '.join(sorted(set(models)))}); a score on those is agreement with that model"
            )
        return [partition]

    def _report(self, partition: Partition, copies: Sequence[Copy]) -> None:
        """Warn of duplicate clips, and list in a file those that are unreadable or in no set."""
        sets = partition.directories().items()
        set_by_id = {each.id: folder.name for folder, members in sets for each in members}

        def describe(entry: Entry) -> str:
            where = entry.clip.origin if entry.utterance.segment else entry.clip.video
            return f"{where} ({set_by_id.get(entry.utterance.id, 'left out')})"

        copied = [f"{describe(second)}, a copy of {describe(first)}" for first, second in copies]
        warn_of("clips are copies of others, and stay with them or are left out", copied)
        dropped = [
            f"{each.clip.origin}: its recording, speaker or a copy of it is held out"
            for each in self._entries
            if each.utterance.id not in set_by_id
        ]
        warn_of("clips are left out, to keep the sets apart", dropped)
        if self._work:
            lines, listing = [*self._left_out, *dropped, *copied], self._work / "stage0_failed"
            text = "".join(" ".join(line.splitlines()) + "\n" for line in lines)
            write_text(listing, text.encode(errors="replace").decode())  # a name may not be UTF-8
            if lines:
                log.warning(
                    "the clips that are left out, unreadable or copies are listed in %s", listing
                )

    def missing_timings(
        self, partitions: list[Partition], folder: Path
    ) -> dict[str, list[TimedWord]]:
        """Force-align the labelled sentences that have audio but no word timings."""
        (partition,) = partitions
        withheld, trained = ({x.id for x in own} for own in (partition.unlabelled, partition.train))
        audible = (x.utterance for x in self._entries if x.recording.audible and x.seconds)
        untimed = [each for each in audible if not each.words and each.id not in withheld]
        if self.task != "sentences" or trained.isdisjoint(each.id for each in untimed):
            return {}
        return time_words(untimed, trained, folder)

    def suited_config(self, partitions: list[Partition]) -> dict[str, Any]:
        (partition,) = partitions
        trained = {each.id for each in partition.train}
        train = [each for each in self._entries if each.utterance.id in trained]
        choose = settings.label_settings if self.task == "words" else settings.sentence_settings
        config = choose(train)
        for section, values in settings.sound_settings(train).items():
            config[section] = config.get(section, {}) | values
        if silent := sum(not each.recording.audible for each in train if each.seconds):
            log.info(
                "%d of %d training clips have no sound, and train from the lips", silent, len(train)
            )
        if self.task == "sentences" and self.is_synthetic(partition.train):
            # The demo must be quick, and its cartoon faces need no more than the smallest model.
            config["base"], config["train"]["epochs"] = "basic", _DEMO_EPOCHS
        return config

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        """Write a synthetic demo corpus: a folder per speaker, and a `.txt` beside each video."""
        hold_out.check_speakers([each.name for each in CAST])
        takes = [  # the script of each synthetic clip; `CAST` holds the cartoon speakers
            replace(x, clip=f"{x.speaker.name}/take {n:03}") for n, x in enumerate(plan_clips())
        ]
        sentences = (" ".join(each.word for each in take.words).capitalize() for take in takes)
        texts = {f"{x.clip}.txt": f"{text}.\n" for x, text in zip(takes, sentences, strict=True)}
        render_corpus(folder, takes, texts, jobs)
