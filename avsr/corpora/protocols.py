"""Dividing utterances into training, dev and test sets, whatever the training seed."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from avsr.data.directory import Utterance
from avsr.data.manifest import Split, protocol_directory
from avsr.errors import UserError

_DEV_SHARE, _FEWEST_DEV, _MOST_DEV = 0.04, 8, 500


@dataclass(frozen=True)
class HoldOut:
    """What the user asked to test on. Whatever is empty is left to the corpus."""

    speakers: tuple[str, ...] = ()
    test_list: Path | None = None
    test_ids: frozenset[str] = frozenset()  # those in `test_list`

    def check_empty(self, corpus: str) -> None:
        if self.speakers or self.test_list:
            option = "--unseen-speakers" if self.speakers else "--overlapped-list"
            raise UserError(f"{option}: {corpus} has its own test set; leave the option out")

    def check_speakers(self, present: Collection[str]) -> None:
        for speaker in self.speakers:
            if speaker not in present:
                raise UserError(
                    f"--unseen-speakers: the corpus has no clips of '{speaker}'; "
                    f"choose from {name_speakers(present)}"
                )
        if self.speakers and set(self.speakers) == set(present):
            raise UserError("--unseen-speakers: no speaker is left to train on; hold out fewer")

    def check_list(self, matches: bool, speakers: Collection[str]) -> None:
        if self.test_list and not matches:
            raise UserError(
                f"{self.test_list}: names no clip of the training speakers "
                f"({name_speakers(set(speakers) - set(self.speakers))}); "
                "give another list, or leave out --overlapped-list"
            )


@dataclass(frozen=True)
class Partition:
    split: Split
    train: list[Utterance]
    dev: list[Utterance]
    tests: dict[str, list[Utterance]]  # by protocol
    unlabelled: list[Utterance] = field(default_factory=list)
    drawn_dev: bool = False  # cut from the training clips, and not the corpus's own
    apart: frozenset[str] = frozenset()  # talks of which nothing may be trained on

    def directories(self, data: Path = Path()) -> dict[Path, list[Utterance]]:
        """Each set, by where it lies under `data`."""
        name = self.split.name
        return {
            data / name / "train": self.train,
            data / name / "dev": self.dev,
            **({data / name / "unlabelled": self.unlabelled} if self.unlabelled else {}),
            **{protocol_directory(data, name, key): test for key, test in self.tests.items()},
        }

    def noting(self, change: str) -> "Partition":
        """With a `change` to the training data that sets it apart from published work."""
        ending = ", so it is not comparable with published figures" * self.split.comparable
        note = f"{self.split.note} {change}{ending}."
        return replace(
            self, split=self.split.model_copy(update={"note": note, "comparable": False})
        )


def name_speakers(speakers: Iterable[str]) -> str:
    """The names with s2 before s10, cut short where a corpus has very many."""
    names = sorted(speakers, key=lambda name: (len(name), name))
    return ", ".join(names if len(names) <= 40 else [*names[:40], "..."])


def rank(name: str, seed: str) -> bytes:
    return hashlib.sha256(f"{seed} {name}".encode()).digest()


def dev_size(clips: int) -> int:
    """How many of so many training clips become the dev set."""
    return min(max(_FEWEST_DEV, round(_DEV_SHARE * clips)), _MOST_DEV, clips // 2)


def draw(utterances: Iterable[Utterance], count: int, seed: str) -> list[Utterance]:
    """The `count` lowest by a hash of the id, so that a new clip moves at most one other.

    Segments go by their recording, and the last recording is taken whole.
    """
    ranked = sorted(utterances, key=lambda each: rank(each.recording, seed))
    taken = {each.recording for each in ranked[:count]}
    return [each for each in ranked if each.recording in taken]


def hold_back(
    name: str,
    utterances: Sequence[Utterance],
    tests: dict[str, list[Utterance]],
    note: str,
    comparable: bool = False,
) -> Partition:
    """Train on whatever is not in `tests`, less a dev set."""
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
    """The listed clips or, with no list, `quota(n)` from each speaker who has n."""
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
    """Those `preferred` who leave half the clips to train on, or else the smallest speaker."""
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
    """One training run that is tested on unseen speakers and on new clips of its own speakers."""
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
