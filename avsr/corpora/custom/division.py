"""Dividing a user's clips into train, dev and test sets.

The sets share no recording, where there are enough recordings, and never share a copy of a clip.
An `Entry` is one clip, and a `Group` holds the clips of one recording and of its copies. Test clips
are scored under two "protocols": `unseen` for speakers who are not in the train or dev set, and
`overlapped` for the rest. A lookalike is a speaker whose face matches another speaker's.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from operator import attrgetter

from avsr.corpora.custom.collection import UNKNOWN, Entry
from avsr.corpora.custom.comparison import Comparison, SpeakerFaces
from avsr.corpora.custom.copies import Copy, Group, sources
from avsr.corpora.protocols import Partition, dev_size, draw_groups, name_speakers
from avsr.data.manifest import Split
from avsr.errors import UserError

Sets = tuple[list[Entry], list[Entry], list[Entry]]  # train, dev and test

_SETS = "train", "dev", "test"
_TEST_SHARE, _UNSEEN_SHARE = 0.1, 0.05
_MIN_CLIPS = 3
_MAX_LOOKALIKES = 200  # after so many speakers match another, no more are tried as unseen
_NOTED_LOOKALIKES = 5


def divide(
    entries: Sequence[Entry],
    speakers: Iterable[str],
    dev_clips: int | None,
    by_text: bool,
    comparison: Comparison | None = None,
) -> Partition:
    """Divide the clips into train, dev and test sets, and hold out `speakers` as unseen.

    The sets are stratified by speaker or, with `by_text`, by label. Sets that the user assigned are
    kept. A manifest (the table of clips that an earlier run wrote) that assigns every clip is used
    as it is, except that copies of held-out clips are removed.
    """
    comparison, unseen = comparison or Comparison(), set(speakers)
    if len(entries) < _MIN_CLIPS:
        raise UserError(
            f"{entries[0].clip.video}: only {len(entries)} usable clips in all, and train, dev "
            "and test need one each; add more"
        )
    groups, rejected = sources(entries, comparison.copies), dict[str, str]()
    if not dev_clips and _is_divided(entries, unseen):
        train, dev, test = ([x for x in entries if x.clip.split == name] for name in _SETS)
    else:
        rest, dev, test = _marked_sets(groups)
        if not (unseen or test):
            unseen, rejected = _default_unseen(rest, comparison.faces)
        train, dev, test = _draw_sets(rest, dev, test, unseen, dev_clips, by_text)
    # A clip and its copy are in one group, but with too few groups, one is divided between sets.
    train = _without_copies(train, dev + test, comparison.copies)
    dev = _without_copies(dev, test, comparison.copies)
    if not train:
        raise UserError(
            f"{test[0].clip.video}: every training clip is a copy of a test or dev clip; "
            "add other recordings"
        )
    return _partition(groups, (train, dev, test), comparison.faces, rejected)


def _is_divided(entries: Sequence[Entry], unseen: set[str]) -> bool:
    """Whether a manifest puts every clip in a set, with the `unseen` speakers in the test set."""
    return (
        all(each.clip.from_manifest for each in entries)
        and {each.clip.split for each in entries} == set(_SETS)
        and all(x.clip.split == "test" for x in entries if x.utterance.speaker in unseen)
    )


def _marked_sets(groups: list[Group]) -> tuple[list[Group], list[Entry], list[Entry]]:
    """Return the groups that are left, and the dev and test sets that the user marked."""
    rest = [list(group) for group in groups]
    test, dev = (_remove_marked(rest, split) for split in ("test", "dev"))
    if not test and (marked := [each for each in chain(*groups) if each.clip.split == "test"]):
        raise UserError(
            f"{marked[0].clip.origin}: every clip is a test clip or shows the same footage as "
            "one, so none can be trained on; add training clips, or do not mark these as test"
        )
    return rest, dev, test


def _draw_sets(
    rest: list[Group],
    dev: list[Entry],
    test: list[Entry],
    unseen: set[str],
    dev_clips: int | None,
    by_text: bool,
) -> Sets:
    """Move the `unseen` speakers to the test set, and draw from `rest` the sets that are empty."""
    stratum = attrgetter("utterance.text" if by_text else "utterance.speaker")
    has_own_test, first_video = bool(test), rest[0][0].clip.video

    def seen(clips: Iterable[Entry]) -> list[Entry]:
        return [each for each in clips if each.utterance.speaker not in unseen]

    if apart := [group for group in rest if len(seen(group)) == len(group)]:
        test += chain(*(group for group in rest if len(seen(group)) < len(group)))
        rest = apart
    else:  # an unseen speaker is in every recording, so recordings must be shared
        test += (each for each in chain(*rest) if each.utterance.speaker in unseen)
        rest = list(filter(None, map(seen, rest)))
    sets_to_fill = 1 if dev else 2  # train, and perhaps dev
    if _size(rest) < sets_to_fill:
        raise UserError(f"{first_video}: too few clips are left to train on; add more")

    if not has_own_test and (not test or len(rest) > sets_to_fill):
        labels = len({stratum(each) for each in chain(*rest)}) if by_text else 0
        count = max(1, round(_TEST_SHARE * _size(rest)), min(labels, _size(rest) // 4))
        test += _draw_clips(rest, count, stratum, "test")
    if dev_clips and (dev or dev_clips >= _size(rest)):
        cause = "has a dev set of its own" if dev else f"has {_size(rest)} clips besides the test"
        raise UserError(f"--dev-clips {dev_clips}: this corpus {cause}; leave the option out")
    count = dev_clips or max(1, min(dev_size(_size(rest)), _size(rest) // 6))
    dev = dev or _draw_clips(rest, count, stratum, "dev")
    return list(chain(*rest)), seen(dev), test


def _without_copies(
    clips: list[Entry], held_out: list[Entry], copies: Iterable[Copy]
) -> list[Entry]:
    held = {each.utterance.id for each in held_out}
    pairs = [(first.utterance.id, second.utterance.id) for first, second in copies]
    leaked = {a for a, b in pairs if b in held} | {b for a, b in pairs if a in held}
    return [each for each in clips if each.utterance.id not in leaked]


def _size(groups: Iterable[Group]) -> int:
    return sum(map(len, groups))


def _remove_marked(groups: list[Group], split: str) -> list[Entry]:
    """Remove from `groups`, and return, the clips that the user marked as the set `split`.

    Other clips of their recordings are dropped, unless nothing else is left to train on.
    """
    own = [x for x in groups if any(each.clip.split == split for each in x)]
    others = [x for x in groups if not any(each.clip.split == split for each in x)]
    taken = [each for each in chain(*own) if each.clip.split == split]
    if not any(each.clip.split in ("", "train") for each in chain(*others)):
        shown = set(chain(*map(_covered_times, taken)))
        apart = (
            [x for x in source if x.clip.split != split and shown.isdisjoint(_covered_times(x))]
            for source in own
        )
        others += filter(None, apart)
    if not others:
        return []
    groups[:] = others
    return taken


def _covered_times(entry: Entry) -> list[tuple[str, int]]:
    """Return the tenths of a second of its file that a clip covers, without the first and last."""
    start = entry.clip.start or 0
    tenths = range(round(10 * start) + 1, round(10 * (start + entry.seconds)) - 1)
    return [(entry.recording.content, each) for each in tenths]


def _default_unseen(groups: list[Group], faces: SpeakerFaces) -> tuple[set[str], dict[str, str]]:
    """Choose unseen speakers: those with the fewest clips, until they hold 5% of the corpus.

    Half of the clips must remain for training. The second result maps each speaker who was rejected
    because of their face to the training speaker whom they resemble.
    """
    clips = Counter(each.utterance.speaker for each in chain(*groups))
    places = defaultdict(set)  # the indices of the groups that each speaker is in
    for number, group in enumerate(groups):
        for each in group:
            places[each.utterance.speaker].add(number)
    chosen: set[str] = set()
    held_out: set[int] = set()  # groups
    lookalikes: dict[str, str] = {}
    known = sorted(clips.keys() - {UNKNOWN}, reverse=True)
    for speaker in sorted(known, key=clips.__getitem__)[:-1]:
        enough = sum(clips[each] for each in chosen) >= _UNSEEN_SHARE * clips.total()
        if enough or len(lookalikes) >= _MAX_LOOKALIKES:
            break
        left = clips.total() - _size(groups[number] for number in held_out | places[speaker])
        spare = len(groups) - len(held_out | places[speaker])  # groups left for train and dev
        if 2 * left < clips.total() or spare < min(2, len(groups) - 1):
            continue
        # Someone who appears only in this speaker's recordings is held out with them.
        trained = (
            x for x in faces.lookalikes(speaker, clips) if places[x] - held_out - places[speaker]
        )
        if other := next(trained, None):
            lookalikes[speaker] = other
        else:
            chosen.add(speaker)
            held_out |= places[speaker]
    return chosen, lookalikes


def _draw_clips(
    groups: list[Group], count: int, stratum: Callable[[Entry], str], seed: str
) -> list[Entry]:
    """Remove from `groups`, and return, about `count` clips.

    Whole recordings are drawn. If there is only one recording, its last clips are used.
    """
    if len(groups) == 1:
        return _remove_last_clips(groups[0], count)
    named = {group[0].utterance.id: group for group in groups}
    sizes = {name: len(group) for name, group in named.items()}
    strata = {name: stratum(group[0]) for name, group in named.items()}
    drawn = draw_groups(sizes, count, seed, strata=strata, leave_one=True, at_most=2 * count)
    groups[:] = [group for name, group in named.items() if name not in drawn]
    return [each for name in sorted(drawn) for each in named[name]]


def _remove_last_clips(group: Group, count: int) -> list[Entry]:
    """Remove and return the last `count` clips. An earlier clip that overlaps them is dropped."""
    group.sort(key=lambda each: each.start)
    taken, cut = group[-count:], group[-count].start
    # A cut at 0 means that the files do not say where in their source they lie.
    group[:] = [x for x in group[:-count] if not 0 < cut < x.start + x.seconds - 0.1]
    if not group:
        raise UserError(f"{taken[0].clip.video}: too few clips are left to train on; add more")
    return taken


def _partition(
    groups: list[Group], sets: Sets, faces: SpeakerFaces, rejected: dict[str, str]
) -> Partition:
    """Sort the test clips into the unseen and overlapped protocols, and write the report's note.

    `rejected` is the second result of `_default_unseen`.
    """
    train, dev, test = (sorted((x.utterance for x in own), key=attrgetter("id")) for own in sets)
    trained = {each.speaker for each in train + dev}
    lookalikes = {
        speaker: other
        for speaker in sorted({each.speaker for each in test} - trained - {UNKNOWN})
        if (other := next(faces.lookalikes(speaker, trained), None))
    }
    declared_seen = {each.utterance.speaker for each in sets[2] if each.clip.overlapped}
    unseen = {each.speaker for each in test} - {UNKNOWN, *trained, *lookalikes, *declared_seen}
    tests = {
        "unseen": [each for each in test if each.speaker in unseen],
        "overlapped": [each for each in test if each.speaker not in unseen],
    }
    tests = {protocol: members for protocol, members in tests.items() if members}
    if unseen:
        notes = _unseen_notes(unseen, trained, faces)
    elif lookalikes or declared_seen - trained:
        notes = ["There is no unseen-speaker test."]
    elif trained == {UNKNOWN}:
        notes = ["The clips name no speakers, so there is no unseen-speaker test."]
    else:
        notes = ["No speaker is held out, so there is no unseen-speaker test."]
    if matched := lookalikes if unseen else rejected | lookalikes:
        notes.append(
            "Not counted as unseen, since a face in their clips looks like one in another "
            f"speaker's: {_name_pairs(matched)}."
        )
    set_by_id = {x.utterance.id: name for name, own in zip(_SETS, sets, strict=True) for x in own}
    spread = [{set_by_id.get(each.utterance.id) for each in group} - {None} for group in groups]
    shared = [name for name in _SETS if any(name in each and len(each) > 1 for each in spread)]
    if shared:
        notes.append(
            f"The {' and '.join(shared)} sets hold parts of the same recording; expect more errors "
            "on a new recording."
        )
    split = Split(
        name="main",
        protocols=list(tests),
        comparable=False,
        note=" ".join(notes),
        shares_recordings=bool(shared),
    )
    return Partition(split, train, dev, tests)


def _unseen_notes(unseen: set[str], trained: set[str], faces: SpeakerFaces) -> list[str]:
    """Return sentences that name the unseen speakers, and say whether their faces were checked."""
    notes = [f"Unseen speakers: {name_speakers(unseen)}."]
    faceless = {speaker for speaker in unseen | trained if speaker not in faces}
    if unseen <= faceless or trained <= faceless:
        notes.append("Faces could not be compared, so this rests on the speakers' names.")
    elif faceless:
        notes.append(
            f"No face was found for {name_speakers(faceless)}, so this rests partly on the "
            "speakers' names."
        )
    similar = {x: pair[0] for x in sorted(unseen) for pair in islice(faces.similar(x, trained), 1)}
    if similar:
        notes.append(f"Similar faces, taken for different people by name: {_name_pairs(similar)}.")
    return notes


def _name_pairs(lookalikes: dict[str, str]) -> str:
    pairs = [f"{speaker} (like {other})" for speaker, other in lookalikes.items()]
    return ", ".join(pairs[:_NOTED_LOOKALIKES] + ["..."] * (len(pairs) > _NOTED_LOOKALIKES))
