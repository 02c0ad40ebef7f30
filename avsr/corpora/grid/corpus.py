"""The GRID corpus: its train/test divisions, published results, download and synthetic demo.

Papers use two test protocols: `unseen` tests on four held-out speakers, and `overlapped` on
held-out clips of the training speakers. `HoldOut` is the user's choice of test speakers or clips.
"""

import os
from collections import Counter
from pathlib import Path

from avsr.corpora.base import Corpus
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.grid.demo import generate_demo
from avsr.corpora.grid.lists import publisher, read_list
from avsr.corpora.grid.naming import SLOTS, SPEAKERS, speaker_named, utterance_id
from avsr.corpora.grid.reader import read_grid, speakers_in
from avsr.corpora.protocols import (
    HoldOut,
    Partition,
    hold_back,
    joint_partition,
    name_speakers,
    overlapped_test,
)
from avsr.data.directory import Utterance
from avsr.data.manifest import Published
from avsr.errors import UserError

_UNSEEN = frozenset({"s1", "s2", "s20", "s22"})
_CLIPS, _TEST_CLIPS = 1000, 255  # of each speaker
_NOT_COMPARABLE = "Not comparable with published figures"

# CER, WER and BLEU from video alone: unseen speakers, then overlapped speakers.
_FIGURES = {
    "LipNet": ((6.4, 11.4, 88.2), (1.9, 4.8, 96.9)),
    "A-CTC": ((5.6, 10.8, 90.7), (1.7, 4.1, 96.4)),
    "LCANet": ((5.3, 10.0, 90.4), (1.3, 2.9, 97.4)),
    "HLR-Net": ((4.9, 9.7, 92.0), (1.4, 3.3, 99.0)),
    "Ma et al. 2022 (pretrained on other corpora)": ((None, 4.8, None), (None, 1.2, None)),
}

_RECORD = 3625687  # GRID's record on Zenodo


class Grid(Corpus):
    """The complete corpus gets one training run per protocol. A subset gets one run for both."""

    slots = tuple(SLOTS)  # the names of a sentence's six word positions
    clip_seconds = 3.0
    published = tuple(
        Published(system=system, protocol=protocol, streams="v", cer=cer, wer=wer, bleu=bleu)
        for system, figures in _FIGURES.items()
        for protocol, (cer, wer, bleu) in zip(("unseen", "overlapped"), figures, strict=True)
    )
    published_note = (
        "The published BLEU is not ours, which is corpus BLEU over words: LipNet's code computes "
        "sentence BLEU over characters, and HLR-Net's paper defines it as unigram precision."
    )

    def read(self, folder: Path) -> list[Utterance]:
        return read_grid(folder)

    def read_test_list(self, path: Path) -> frozenset[str]:
        return read_list(path)

    def partition(self, utterances: list[Utterance], hold_out: HoldOut) -> list[Partition]:
        clips = Counter(each.speaker for each in utterances)
        if _is_complete(clips):
            hold_out.check_speakers(clips)
            return [_unseen(utterances, hold_out), _overlapped(utterances, hold_out)]
        caveat = (
            f"{_NOT_COMPARABLE}: these are {len(utterances):,} clips, "
            f"and GRID is {_CLIPS:,} from each of {len(SPEAKERS)} speakers."
        )
        share = _TEST_CLIPS / _CLIPS
        return [joint_partition("partial", utterances, hold_out, share, _UNSEEN, caveat)]

    def download(self, parts: str, folder: Path, hold_out: HoldOut) -> None:
        _download(parts, folder, hold_out)

    def generate(self, folder: Path, hold_out: HoldOut, jobs: int | None) -> None:
        clip_plans = plan_clips()
        planned = [
            Utterance(utterance_id(take.speaker.name, take.clip), take.speaker.name, "", folder)
            for take in clip_plans
        ]
        self.partition(planned, hold_out)  # refuses a wrong option before any video is rendered
        generate_demo(folder, clip_plans, jobs)


def _is_complete(clips: Counter[str]) -> bool:
    """Whether this is the whole corpus. 1% of the clips may be missing, and 10% of a speaker's."""
    return (
        clips.keys() == set(SPEAKERS)
        and clips.total() >= 0.99 * _CLIPS * len(SPEAKERS)
        and all(0.9 * _CLIPS <= count <= _CLIPS for count in clips.values())
    )


def _unseen(utterances: list[Utterance], hold_out: HoldOut) -> Partition:
    speakers = frozenset(hold_out.speakers) or _UNSEEN
    comparable = speakers == _UNSEEN
    note = f"Unseen speakers: {name_speakers(speakers)}" + (
        ", as published."
        if comparable
        else f". {_NOT_COMPARABLE}, which hold out {name_speakers(_UNSEEN)}."
    )
    test = [each for each in utterances if each.speaker in speakers]
    return hold_back("unseen", utterances, {"unseen": test}, note, comparable)


def _overlapped(utterances: list[Utterance], hold_out: HoldOut) -> Partition:
    test = overlapped_test(utterances, hold_out, lambda _: _TEST_CLIPS)
    authors = publisher(hold_out.test_ids)
    comparable = bool(authors) and len(test) >= 0.98 * len(hold_out.test_ids)
    if authors:
        note = f"{len(test):,} of the {len(hold_out.test_ids):,} in the list of {authors}"
        note += "" if comparable else f". {_NOT_COMPARABLE}: too many are missing"
    elif hold_out.test_list:
        note = f"those in {hold_out.test_list.name}. {_NOT_COMPARABLE}: it is no published list"
    else:
        note = f"a seeded draw. {_NOT_COMPARABLE}: give a published list with --overlapped-list"
    note = f"Overlapped test clips: {note.rstrip('.')}."
    return hold_back("overlapped", utterances, {"overlapped": test}, note, comparable)


def _download(parts: str, folder: Path, hold_out: HoldOut) -> None:
    """Fetch the speakers in `parts` ("s1,s2" or "all") and the alignments, if missing."""
    wanted, present = _speakers(parts), speakers_in(folder)
    available = present.union(wanted)
    hold_out.check_speakers(available)
    listed = {key.partition("_")[0] for key in hold_out.test_ids}
    hold_out.check_list(bool(listed & available - set(hold_out.speakers)), available)

    names = [name for name in wanted if name not in present]
    if not _has_files(folder / "alignments"):
        names.insert(0, "alignments")
    for name in names:
        if _has_files(folder / name):
            raise UserError(f"{folder / name}: is in the way of the download; move it elsewhere")
    if names:
        from avsr.corpora.zenodo import fetch_archives

        site = os.environ.get("AVSR_GRID_URL") or "https://zenodo.org"
        fetch_archives(site.rstrip("/"), _RECORD, names, folder)


def _speakers(parts: str) -> list[str]:
    if parts.strip().lower() == "all":
        return list(SPEAKERS)
    names = [speaker_named(name) or name for name in parts.replace(",", " ").split()]
    for name in names or [parts]:
        if name not in SPEAKERS:
            raise UserError(
                f"--download: GRID has no video of '{name}'; "
                f"give 'all' or some of {name_speakers(SPEAKERS)}"
            )
    return list(dict.fromkeys(names))


def _has_files(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()
