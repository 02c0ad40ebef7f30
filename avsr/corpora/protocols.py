"""Dividing utterances into train, dev and test sets. The training seed has no effect on this.

There are two test protocols. The `unseen` test holds speakers who are absent from training. The
`overlapped` test holds new clips of the training speakers. To "draw" is to sample by a fixed hash.
"""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from avsr.data.directory import Utterance
from avsr.data.manifest import Split, protocol_directory
from avsr.errors import UserError

_DEV_SHARE, _MIN_DEV, _MAX_DEV = 0.04, 8, 500


@dataclass(frozen=True)
class HoldOut:
    """The speakers or clips that the user asked to test on. Empty means the corpus's default."""

    speakers: tuple[str, ...] = ()
    test_list: Path | None = None
    test_ids: frozenset[str] = frozenset()  # those in `test_list`

    def check_empty(self, corpus: str) -> None:
        """Raise if the user chose test speakers or clips, for a corpus with an official test."""
        if self.speakers or self.test_list:
            option = "--unseen-speakers" if self.speakers else "--overlapped-list"
            raise UserError(f"{option}: {corpus} has its own test set; leave the option out")

    def check_speakers(self, present: Collection[str]) -> None:
        """Refuse speakers who are not `present`, or a choice that leaves none to train on."""
        for speaker in self.speakers:
            if speaker not in present:
                raise UserError(
                    f"--unseen-speakers: the corpus has no clips of '{speaker}'; "
                    f"choose from {name_speakers(present)}"
                )
        if self.speakers and set(self.speakers) == set(present):
            raise UserError("--unseen-speakers: no speaker is left to train on; hold out fewer")

    def check_list(self, matches: bool, speakers: Collection[str]) -> None:
        """Raise if there is a test list and `matches` (it names a training clip) is False."""
        if self.test_list and not matches:
            raise UserError(
                f"{self.test_list}: names no clip of the training speakers "
                f"({name_speakers(set(speakers) - set(self.speakers))}); "
                "give another list, or leave out --overlapped-list"
            )


@dataclass(frozen=True)
class Partition:
    """The train, dev and test sets of one training run."""

    split: Split  # the run's name, its protocols, and a note on how the sets were chosen
    train: list[Utterance]
    dev: list[Utterance]
    tests: dict[str, list[Utterance]]  # by protocol
    unlabelled: list[Utterance] = field(default_factory=list)
    drawn_dev: bool = False  # whether the dev set was drawn from the training clips
    held_out_talks: frozenset[str] = frozenset()  # dev and test talks; barred from `unlabelled` too

    def directories(self, data: Path = Path()) -> dict[Path, list[Utterance]]:
        """Return each set's utterances, keyed by its data directory under `data`."""
        name = self.split.name
        return {
            data / name / "train": self.train,
            data / name / "dev": self.dev,
            **({data / name / "unlabelled": self.unlabelled} if self.unlabelled else {}),
            **{protocol_directory(data, name, key): test for key, test in self.tests.items()},
        }

    def with_note(self, change: str) -> "Partition":
        """Return a copy whose note reports `change`, marked as not comparable with papers."""
        ending = ", so it is not comparable with published figures" * self.split.comparable
        note = f"{self.split.note} {change}{ending}."
        return replace(
            self, split=self.split.model_copy(update={"note": note, "comparable": False})
        )


def name_speakers(speakers: Iterable[str]) -> str:
    """Join the names for a message, with s2 before s10, and at most 40 of them."""
    names = sorted(speakers, key=lambda name: (len(name), name))
    return ", ".join(names if len(names) <= 40 else [*names[:40], "..."])


def rank(name: str, seed: str) -> bytes:
    """Return a hash that sorts names in a fixed pseudo-random order."""
    return hashlib.sha256(f"{seed} {name}".encode()).digest()


def dev_size(clips: int) -> int:
    """Return the size of the dev set that is drawn from `clips` training clips."""
    return min(max(_MIN_DEV, round(_DEV_SHARE * clips)), _MAX_DEV, clips // 2)


def draw_groups(
    sizes: Mapping[str, int],
    count: int,
    seed: str,
    *,
    strata: Mapping[str, str] | None = None,
    leave_one: bool = False,
    at_most: float = math.inf,
) -> set[str]:
    """Draw whole groups of clips, such as recordings or talks, until they hold `count` clips.

    The order depends only on a hash of each group's name, so adding a group changes little.
    `sizes` gives each group's number of clips. `strata` gives its speaker or label, for stratified
    sampling. `leave_one` keeps the last group from being drawn. A group that would bring the total
    over `at_most` is skipped, and if all are, the smallest is drawn.
    """
    names = sorted(sizes, key=lambda name: rank(name, seed))
    if strata:
        members = defaultdict(list)
        for name in names:
            members[strata[name]].append(name)
        position = {x: n / len(own) for own in members.values() for n, x in enumerate(own, 1)}
        names = sorted(position, key=position.__getitem__)
    drawn, clips = set(), 0
    for name in names[:-1] if leave_one else names:
        if clips < count and clips + sizes[name] <= at_most:
            drawn.add(name)
            clips += sizes[name]
    if not drawn and at_most < math.inf:
        return {min(names, key=sizes.__getitem__)}
    return drawn


def draw(utterances: Sequence[Utterance], count: int, seed: str) -> list[Utterance]:
    """Draw `count` utterances, or more where that keeps the segments of a recording together."""
    drawn = draw_groups(Counter(each.recording for each in utterances), count, seed)
    return [each for each in utterances if each.recording in drawn]


def hold_back(
    name: str,
    utterances: Sequence[Utterance],
    tests: dict[str, list[Utterance]],
    note: str,
    comparable: bool = False,
) -> Partition:
    """Return the partition that has these `tests`, and divides the rest into train and dev."""
    tested = {each.id for test in tests.values() for each in test}
    rest = [each for each in utterances if each.id not in tested]
    if len(rest) < 2:
        raise UserError(
            f"only {len(rest)} of {len(utterances)} clips are left for training and dev; add "
            "clips to --corpus, or hold out fewer with --unseen-speakers and --overlapped-list"
        )
    split = Split(name=name, protocols=list(tests), comparable=comparable, note=note)
    whole = Partition(split, rest, [], tests, drawn_dev=True)
    return resize_dev(whole, dev_size(len(rest)))


def resize_dev(partition: Partition, count: int) -> Partition:
    """Draw `count` dev clips from the training and dev clips together."""
    if not partition.drawn_dev:
        raise UserError("--dev-clips: this corpus has a dev set of its own; leave the option out")
    rest = partition.train + partition.dev
    if count >= len(rest):
        raise UserError(
            f"--dev-clips {count}: {partition.split.name} has {len(rest)} clips for training and "
            "dev together; give fewer"
        )
    dev = draw(rest, count, "dev")
    dev_ids = {each.id for each in dev}
    return replace(partition, train=[each for each in rest if each.id not in dev_ids], dev=dev)


def overlapped_test(
    utterances: Sequence[Utterance], hold_out: HoldOut, quota: Callable[[int], int]
) -> list[Utterance]:
    """Return the clips in the user's list, or else `quota(n)` from each speaker who has n clips."""
    if hold_out.test_list:
        listed = [each for each in utterances if each.id in hold_out.test_ids]
        hold_out.check_list(bool(listed), {each.speaker for each in utterances})
        return listed
    by_speaker = defaultdict(list)
    for each in utterances:
        by_speaker[each.speaker].append(each)
    drawn = [each for own in by_speaker.values() for each in draw(own, quota(len(own)), "test")]
    return drawn or draw(utterances, 1, "test")


def default_unseen(clips: Counter[str], preferred: Collection[str]) -> list[str]:
    """Choose the speakers to hold out, given each speaker's number of clips.

    The `preferred` speakers are chosen, smallest first, while at least half of the clips remain.
    If that chooses nobody, the speaker with the fewest clips is held out.
    """
    if len(clips) < 2:
        return []
    smallest_first = sorted(sorted(clips, reverse=True), key=clips.__getitem__)
    chosen = [speaker for speaker in smallest_first if speaker in preferred]
    while 2 * sum(clips[speaker] for speaker in chosen) > clips.total():
        chosen.pop()
    return chosen or smallest_first[:1]


def joint_partition(
    name: str,
    utterances: Sequence[Utterance],
    hold_out: HoldOut,
    test_share: float,
    preferred_unseen: Collection[str] = (),
    caveat: str = "",
) -> Partition:
    """Return one partition with an `overlapped` test and, given several speakers, `unseen`."""
    clips = Counter(each.speaker for each in utterances)
    hold_out.check_speakers(clips)
    unseen = set(hold_out.speakers or default_unseen(clips, preferred_unseen))
    seen = [each for each in utterances if each.speaker not in unseen]
    tests = {"unseen": [each for each in utterances if each.speaker in unseen]} if unseen else {}
    tests["overlapped"] = overlapped_test(seen, hold_out, lambda n: round(test_share * n))
    speakers = (
        f"Unseen speakers: {name_speakers(unseen)}."
        if unseen
        else "There is only one speaker, so there is no unseen-speaker test."
    )
    source = f"those in {hold_out.test_list.name}" if hold_out.test_list else "a seeded draw"
    note = f"{speakers} Overlapped test clips: {source}. {caveat}".strip()
    return hold_back(name, utterances, tests, note)
