"""Checking for train-test leaks: test utterances or held-out speakers that were trained on.

`data` is the folder of a prepared corpus, and `data/all` lists all its utterances. A `Split` is one
division of it into train, dev and test sets. Its `protocols` name the test sets; the one called
`unseen` must also have only new speakers. Ids are compared as they were before any renaming.
"""

from collections.abc import Callable
from pathlib import Path

from avsr.data.directory import stable_ids
from avsr.data.manifest import Split, hashed_clip_id, protocol_directory, recording_id_of
from avsr.data.segments import read_segments
from avsr.data.table import id_array, id_list, read_table
from avsr.errors import UserError

Seen = Callable[[str], bool]  # tells whether an id was in the training data


def check_disjoint(data: Path, split: Split) -> None:
    """Refuse a split whose sets share a recording, or with an `unseen` speaker in train or dev."""
    folder = data / split.name
    parts = ["train", "unlabelled"] if (folder / "unlabelled").exists() else ["train"]
    dev = _members(folder / "dev", split)
    clips, speakers = {*dev, *map(recording_id_of, dev)}, set(dev.values())
    for part in parts:
        table = read_table(folder / part / "utt2spk")
        segments = read_segments(folder / part) or read_segments(data / "all")
        own = {*stable_ids(folder / part, table), *id_list(segments.recordings_of(id_array(table)))}
        if shared := _shared(dev, own.__contains__):
            raise UserError(f"{folder}: '{min(shared)}' is in {part} and dev; remove one")
        clips.update(own, map(recording_id_of, own))
        speakers.update(table.values() if "unseen" in split.protocols else ())
    if leak := _first_leak(data, split, clips.__contains__, speakers.__contains__):
        raise UserError(
            f"{folder}: '{leak}' is in a test set and also in {' or '.join(parts)} or dev"
        )


def leaked(data: Path, split: Split, has_clip: Seen, has_speaker: Seen) -> str | None:
    """The id of a test utterance, test recording or unseen speaker that a model has seen, or None.

    `has_clip` and `has_speaker` tell whether an id was in the model's training data.
    """
    segments = read_segments(data / "all")
    pairs = zip(stable_ids(data / "all", segments), id_list(segments.recordings), strict=True)
    recordings = {recording for key, recording in pairs if has_clip(key)}
    return _first_leak(data, split, lambda key: key in recordings or has_clip(key), has_speaker)


def _first_leak(data: Path, split: Split, has_clip: Seen, has_speaker: Seen) -> str | None:
    for protocol in split.protocols:
        test = _members(protocol_directory(data, split.name, protocol), split)
        shared = _shared(test, has_clip)
        if protocol == "unseen":
            shared.update(filter(has_speaker, set(test.values())))
        if shared:
            return min(shared)
    return None


def _members(folder: Path, split: Split) -> dict[str, str]:
    """Map a set's utterance ids, and recording ids unless the split shares them, to speakers."""
    table = read_table(folder / "utt2spk")
    speakers = table.values()
    members = dict(zip(stable_ids(folder, table), speakers, strict=True))
    if not split.shares_recordings and (segments := read_segments(folder)):
        members.update(zip(id_list(segments.recordings_of(id_array(table))), speakers, strict=True))
    return members


def _shared(held_out: dict[str, str], seen: Seen) -> set[str]:
    """The ids in `held_out` that were seen, as they are or hashed (as for unlabelled clips)."""
    return {
        key for key, speaker in held_out.items() if seen(key) or seen(hashed_clip_id(speaker, key))
    }
