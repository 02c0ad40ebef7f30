"""Dividing a user's clips into train, dev and test sets.

The sets share no recording, where there are enough recordings, and never share a copy of a clip.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from operator import attrgetter

from avsr.corpora.custom.collection import UNKNOWN, Entry
from avsr.corpora.custom.comparison import Comparison
from avsr.corpora.custom.copies import Copy
from avsr.corpora.custom.paths import fold_name, is_video
from avsr.corpora.custom.speaker_faces import SpeakerFaces
from avsr.corpora.protocols import Partition, dev_size, name_speakers, rank
from avsr.data.directory import Utterance
from avsr.data.manifest import Split
from avsr.errors import UserError

Source = list[Entry]  # the clips of one recording, and of its copies

_TEST_SHARE, _UNSEEN_SHARE = 0.1, 0.05
_MIN_CLIPS = 3
_MAX_LOOKALIKES = 200  # after so many speakers match another, no more are tried as unseen
_NOTED_LOOKALIKES = 5


def sources(entries: Sequence[Entry], copies: Iterable[Copy] = ()) -> list[Source]:
    """Group the clips by the recording that they come from.

    Files belong together if they name the same source, have the same bytes, differ only in their
    extension, or hold a pair of `copies`.
    """
    parents: dict[object, object] = {}

    def find_root(key: object) -> object:
        while (above := parents.setdefault(key, key)) != key:
            parents[key] = key = parents[above]
        return key

    for each in entries:
        source = fold_name(each.clip.source)
        source = source.rpartition(".")[0] if is_video(source) else source
        named = ("source", source) if source else each.recording.content
        for key in (named, each.clip.video.with_suffix("")):
            parents[find_root(key)] = find_root(each.recording.content)
    for first, second in copies:
        parents[find_root(first.recording.content)] = find_root(second.recording.content)
    grouped = defaultdict(list)
    for each in entries:
        grouped[find_root(each.recording.content)].append(each)
    return list(grouped.values())


def divide(
    entries: Sequence[Entry],
    speakers: Iterable[str],
    dev_clips: int | None,
    by_text: bool,
    comparison: Comparison | None = None,
) -> Partition:
    """Divide the clips into train, dev and test sets, and hold out `speakers` as unseen.

    The sets are stratified by speaker or, with `by_text`, by label. Sets that the user marked are
    kept.
    """
    comparison = comparison or Comparison()
    if len(entries) < _MIN_CLIPS:
        raise UserError(
            f"{entries[0].clip.video}: only {len(entries)} usable clips in all, and train, dev "
            "and test need one each; add more"
        )
    stratum = attrgetter("utterance.text" if by_text else "utterance.speaker")
    rest = sources(entries, comparison.copies)
    test, dev = (_take_marked(rest, part) for part in ("test", "dev"))
    if not test and (marked := [each for each in entries if each.clip.part == "test"]):
        raise UserError(
            f"{marked[0].clip.origin}: every clip is a test clip or shows the same footage as "
            "one, so none can be trained on; add training clips, or do not mark these as test"
        )
    own_test, unseen, lookalikes = bool(test), set(speakers), dict[str, str]()
    if not (unseen or own_test):
        unseen, lookalikes = _default_unseen(rest, comparison.faces)
    rest, held = _filter_by_speakers(rest, unseen), _filter_by_speakers(rest, unseen, wanted=False)
    test += chain(*held)
    if not rest:  # they all speak in the same recordings as the others
        rest = [own for x in held if (own := [e for e in x if e.utterance.speaker not in unseen])]
        test = [each for each in test if own_test or each.utterance.speaker in unseen]
    if _size(rest) < 2 - bool(dev):
        raise UserError(f"{entries[0].clip.video}: too few clips are left to train on; add more")

    if not own_test and (not test or len(rest) > 2 - bool(dev)):
        kinds = len({stratum(each) for each in chain(*rest)}) if by_text else 0
        count = max(1, round(_TEST_SHARE * _size(rest)), min(kinds, _size(rest) // 4))
        test += _take(rest, count, stratum, "test")
    if dev_clips and (dev or dev_clips >= _size(rest)):
        cause = "has a dev set of its own" if dev else f"has {_size(rest)} clips besides the test"
        raise UserError(f"--dev-clips {dev_clips}: this corpus {cause}; leave the option out")
    count = dev_clips or max(1, min(dev_size(_size(rest)), _size(rest) // 6))
    dev = dev or _take(rest, count, stratum, "dev")
    train = list(chain(*rest))
    dev = [each for each in dev if each.utterance.speaker not in unseen]
    # Copies share a source, but a source is split where there are too few of them.
    train = _without_copies(train, dev + test, comparison.copies)
    dev = _without_copies(dev, test, comparison.copies)
    if not train:
        raise UserError(
            f"{test[0].clip.video}: every training clip is a copy of a test or dev clip; "
            "add other recordings"
        )
    return _partition(entries, train, dev, test, comparison, lookalikes)


def _without_copies(
    clips: list[Entry], held_out: list[Entry], copies: Iterable[Copy]
) -> list[Entry]:
    held = {each.utterance.id for each in held_out}
    pairs = [(first.utterance.id, second.utterance.id) for first, second in copies]
    leaked = {a for a, b in pairs if b in held} | {b for a, b in pairs if a in held}
    return [each for each in clips if each.utterance.id not in leaked]


def _size(groups: Iterable[Source]) -> int:
    return sum(map(len, groups))


def _filter_by_speakers(
    groups: list[Source], speakers: set[str], wanted: bool = True
) -> list[Source]:
    """Return the groups in which none of `speakers` speaks or, if not `wanted`, the others."""
    return [x for x in groups if speakers.isdisjoint(e.utterance.speaker for e in x) == wanted]


def _take_marked(groups: list[Source], part: str) -> list[Entry]:
    """Remove from `groups`, and return, the clips that the user marked as the set `part`.

    Other clips of their recordings are dropped, unless nothing else is left to train on.
    """
    own = [x for x in groups if any(each.clip.part == part for each in x)]
    others = [x for x in groups if not any(each.clip.part == part for each in x)]
    taken = [each for each in chain(*own) if each.clip.part == part]
    if not any(each.clip.part in ("", "train") for each in chain(*others)):
        shown = set(chain(*map(_covered_times, taken)))
        apart = (
            [x for x in source if x.clip.part != part and shown.isdisjoint(_covered_times(x))]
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


def _default_unseen(groups: list[Source], faces: SpeakerFaces) -> tuple[set[str], dict[str, str]]:
    """Choose unseen speakers: those with the fewest clips, until they hold 5% of the corpus.

    Half of the clips must remain for training. The second result maps each speaker who was rejected
    because of their face to the training speaker whom they resemble.
    """
    clips = Counter(each.utterance.speaker for each in chain(*groups))
    places = defaultdict(set)
    for number, group in enumerate(groups):
        for each in group:
            places[each.utterance.speaker].add(number)
    chosen: set[str] = set()
    lost: set[int] = set()
    lookalikes: dict[str, str] = {}
    known = sorted(clips.keys() - {UNKNOWN}, reverse=True)
    for speaker in sorted(known, key=clips.__getitem__)[:-1]:
        enough = sum(clips[each] for each in chosen) >= _UNSEEN_SHARE * clips.total()
        if enough or len(lookalikes) >= _MAX_LOOKALIKES:
            break
        left = clips.total() - _size(groups[number] for number in lost | places[speaker])
        spare = len(groups) - len(lost | places[speaker])  # for train and dev, if there are three
        if 2 * left < clips.total() or spare < min(2, len(groups) - 1):
            continue
        # Someone who appears only in this speaker's recordings is held out with them.
        trained = (
            x for x in faces.lookalikes(speaker, clips) if places[x] - lost - places[speaker]
        )
        if other := next(trained, None):
            lookalikes[speaker] = other
        else:
            chosen.add(speaker)
            lost |= places[speaker]
    return chosen, lookalikes


def _take(
    groups: list[Source], count: int, stratum: Callable[[Entry], str], seed: str
) -> list[Entry]:
    """Remove from `groups`, and return, about `count` clips.

    Whole recordings are taken. If there is only one recording, its end is taken.
    """
    if len(groups) == 1:
        return _take_end(groups[0], count)
    strata = defaultdict(list)
    for at in sorted(range(len(groups)), key=lambda at: rank(groups[at][0].utterance.id, seed)):
        strata[stratum(groups[at][0])].append(at)
    # Each stratum gives in proportion, and its last source last.
    priority = {at: (n + 1) / len(own) for own in strata.values() for n, at in enumerate(own)}
    chosen, clips = set(), 0
    for at in sorted(priority, key=priority.__getitem__)[:-1]:
        if clips < count and clips + len(groups[at]) <= 2 * count:
            chosen.add(at)
            clips += len(groups[at])
    chosen = chosen or {min(priority, key=lambda at: len(groups[at]))}
    taken = [each for at in sorted(chosen) for each in groups[at]]
    groups[:] = [group for at, group in enumerate(groups) if at not in chosen]
    return taken


def _take_end(source: Source, count: int) -> list[Entry]:
    """Remove and return the last `count` clips. An earlier clip that overlaps them is dropped."""
    source.sort(key=lambda each: each.start)
    taken, cut = source[-count:], source[-count].start
    # A cut at 0 means that the files do not say where in their source they lie.
    source[:] = [x for x in source[:-count] if not 0 < cut < x.start + x.seconds - 0.1]
    if not source:
        raise UserError(f"{taken[0].clip.video}: too few clips are left to train on; add more")
    return taken


def _partition(
    entries: Sequence[Entry],
    train: list[Entry],
    dev: list[Entry],
    test: list[Entry],
    comparison: Comparison,
    passed_over: dict[str, str],
) -> Partition:
    """Sort the test clips into the unseen and overlapped protocols, and write the report's note."""

    def utterances(members: Iterable[Entry]) -> list[Utterance]:
        return sorted((each.utterance for each in members), key=lambda each: each.id)

    trained = {each.utterance.speaker for each in train + dev}
    lookalikes = {
        speaker: other
        for speaker in sorted({each.utterance.speaker for each in test} - trained - {UNKNOWN})
        if (other := next(comparison.faces.lookalikes(speaker, trained), None))
    }
    seen = {UNKNOWN, *trained, *lookalikes}
    tests = {
        protocol: members
        for protocol, known in (("unseen", False), ("overlapped", True))
        if (members := utterances(x for x in test if (x.utterance.speaker in seen) == known))
    }
    if "unseen" in tests:
        notes = _unseen_notes({x.speaker for x in tests["unseen"]}, trained, comparison.faces)
    elif lookalikes:
        notes = ["There is no unseen-speaker test."]
    elif seen == {UNKNOWN}:
        notes = ["The clips name no speakers, so there is no unseen-speaker test."]
    else:
        notes = ["No speaker is held out, so there is no unseen-speaker test."]
    if matched := lookalikes if "unseen" in tests else passed_over | lookalikes:
        notes.append(
            "Not counted as unseen, since a face in their clips looks like one in another "
            f"speaker's: {_name_pairs(matched)}."
        )
    sets = {"train": train, "dev": dev, "test": test}
    set_by_id = {each.utterance.id: name for name, members in sets.items() for each in members}
    groups = sources(entries, comparison.copies)
    spread = [{set_by_id.get(each.utterance.id) for each in source} - {None} for source in groups]
    shared = [name for name in sets if any(name in each and len(each) > 1 for each in spread)]
    if shared:
        notes.append(
            f"With so few recordings, {' and '.join(shared)} are different stretches of the same "
            "one; expect more errors on a new recording than on such a stretch."
        )
    split = Split(
        name="main",
        protocols=list(tests),
        comparable=False,
        note=" ".join(notes),
        shares_recordings=bool(shared),
    )
    return Partition(split, utterances(train), utterances(dev), tests)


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
