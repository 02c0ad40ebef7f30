"""Listing the clips to check, from a raw corpus or from a recipe's Kaldi data directories."""

from dataclasses import dataclass, field
from pathlib import Path

from avsr.corpora.custom.clip import Clip, Fault, Faults
from avsr.corpora.custom.collection import UNKNOWN, Entry, collect
from avsr.corpora.custom.text_formats import without_markup
from avsr.corpora.recordings import probe_recordings
from avsr.data.directory import Utterance, read_directory
from avsr.data.manifest import Manifest, protocol_directory, recording_id_of
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.recipe.checking import characters


@dataclass
class Listing:
    """A corpus's clips, and how they are divided if that is known yet."""

    form: str  # a description of the corpus's format, for the report
    entries: list[Entry]
    # For each split (one division of the corpus), a map from clip id to "train", "dev" or "test".
    splits: list[dict[str, str]] = field(default_factory=list)
    unseen: list[set[str]] = field(default_factory=list)  # each split's test-only speakers
    shares_recordings: bool = False  # train and test clips are cut from the same recordings


def read_listing(data: Path, language: str, faults: Faults, jobs: int | None) -> Listing:
    """Read `data`, which is a user's corpus, a recipe's --out, or its `data` folder."""
    for folder in (data, data / "data"):
        if (folder / "corpus.json").is_file():
            return _read_prepared(folder, jobs)
    return _read_raw(data.absolute(), language, faults, jobs)


def _read_raw(root: Path, language: str, faults: Faults, jobs: int | None) -> Listing:
    form, entries = collect(root, language, faults, jobs)
    if not (entries or faults):
        raise UserError(f"{root}: lists no clips; add some")
    written = {each.clip.origin: without_markup(each.clip.text) for each in entries}
    faults[Fault.CHARACTER] += characters.symbols(written, language)
    parts = {each.utterance.id: each.clip.split or "train" for each in entries}
    if len(set(parts.values())) < 2:
        return Listing(form, entries)
    seen = {each.utterance.speaker for each in entries if each.clip.split != "test"}
    unseen = {each.utterance.speaker for each in entries} - seen - {UNKNOWN}
    return Listing(form, entries, [parts], [unseen])


def _read_prepared(data: Path, jobs: int | None) -> Listing:
    """Read each set's own data directory, since the user may have edited it."""
    manifest, splits, unseen = Manifest.read(data), [], []
    clips: dict[str, tuple[Utterance, str]] = {}
    for split in manifest.splits:
        folders = [data / split.name / name for name in ("train", "unlabelled", "dev")]
        folders += [protocol_directory(data, split.name, each) for each in split.protocols]
        set_by_id: dict[str, str] = {}
        for folder in (x for x in folders if x.name != "unlabelled" or x.exists()):
            for each in read_directory(folder):
                clips.setdefault(each.id, (each, f"{folder / 'text'}, '{each.id}'"))
                name = "train" if folder.name == "unlabelled" else folder.name.partition("_")[0]
                set_by_id[each.id] = (
                    f"{set_by_id[each.id]} and {name}" if each.id in set_by_id else name
                )
        splits.append(set_by_id)
        speakers = protocol_directory(data, split.name, "unseen") / "utt2spk"
        unseen.append(set(read_table(speakers).values() if "unseen" in split.protocols else ()))
    recordings, entries = probe_recordings((each.video for each, _ in clips.values()), jobs), []
    for each, origin in clips.values():
        start, end = each.segment[1:] if each.segment else (0, recordings[each.video].seconds)
        clip = Clip(each.video, each.text, source=recording_id_of(each.recording), origin=origin)
        entries.append(Entry(each, clip, recordings[each.video], end - start))
    shares = any(each.shares_recordings for each in manifest.splits)
    return Listing(f"the prepared corpus '{manifest.corpus}'", entries, splits, unseen, shares)
