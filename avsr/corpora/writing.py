"""Writing a corpus's train, dev and test sets as data directories that Kaldi and Lhotse accept.

A `Partition` holds the sets of one training run, and its `split` names and describes that run.
The `Manifest` (`corpus.json`) describes the corpus and lists those runs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import yaml

from avsr.console import log
from avsr.corpora.base import Corpus
from avsr.corpora.protocols import Partition
from avsr.corpora.recordings import measure_durations
from avsr.data.directory import Segment, Utterance, write_directory
from avsr.data.manifest import Manifest
from avsr.data.overlap import check_disjoint
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.cache import cached

_CONFIG_HEADING = "# Stage 0 chose this from the data, and will rewrite it. Change it with --set.\n"

# Tried in turn between speaker and id, until one sorts before the characters of speakers' names.
_SEPARATORS = "-+!"


def check_utterances(utterances: list[Utterance], folder: Path) -> None:
    """Refuse duplicate ids, and ids, paths or texts that Kaldi's line-based files cannot hold."""
    if not utterances:
        raise UserError(f"{folder}: holds no clips of this corpus; check --corpus")
    key, count = Counter(each.id for each in utterances).most_common(1)[0]
    if count > 1:
        raise UserError(f"{folder}: {count} clips have the id '{key}'; give each its own")
    files: dict[str, tuple[Path, Path | None]] = {}
    for each in utterances:
        own = each.video, each.audio
        if each.segment and files.setdefault(each.recording, own) != own:
            raise UserError(
                f"{each.video}: its recording id is another file's too; give it its own"
            )
        if len(f"{each.id} {each.speaker} {each.recording}".split()) != 3:
            raise UserError(f"{each.video}: its id and speaker must be one word each; rename it")
        for line in (str(each.video), each.text):
            if "\n" in line or "\r" in line or line.encode(errors="replace").decode() != line:
                raise UserError(f"{line!r}: not one line of UTF-8 text; rename or rewrite it")


def write_data(
    name: str,
    source: Corpus,
    folder: Path,
    utterances: list[Utterance],
    partitions: list[Partition],
    data: Path,
    jobs: int | None = None,
) -> Manifest:
    """Write all sets and the manifest under `data`, unless they are up to date."""
    synthetic = source.is_synthetic(utterances)
    if synthetic:
        for split in (each.split for each in partitions):
            split.comparable, split.note = False, f"Synthetic faces and voices. {split.note}"
    manifest = Manifest(
        corpus=name,
        synthetic=synthetic,
        task=source.task,
        splits=[each.split for each in partitions],
        published=list(source.published),
        published_note=source.published_note,
        slots=list(source.slots),
        unspaced=source.unspaced,
        language=source.language,
    )
    files = dict(source.extra_files)
    if config := source.suited_config(partitions):
        files[f"{name}.yaml"] = _CONFIG_HEADING + yaml.safe_dump(config)
    _log_summary(folder, utterances, partitions, synthetic)

    if any(each.unlabelled or each.held_out_talks for each in partitions):
        # Rebuild the list from the sets. This drops unused clips, and lists a clip under both its
        # plain and its hashed id if one run tests on it and another trains on it without text.
        sets = (members for p in partitions for members in p.directories().values())
        listed = {each.id: each for members in sets for each in members}
        utterances = [listed[key] for key in sorted(listed)]
    inputs = [manifest.model_dump(), files, _cache_inputs(utterances, partitions)]
    result = cached(data, version=3, inputs=inputs)
    if result.is_current:
        log.info("%s is up to date", data)
        return manifest
    videos = (each.video for each in utterances)
    if source.clip_seconds and not synthetic and not any(x.unlabelled for x in partitions):
        durations = dict.fromkeys(videos, source.clip_seconds)
    else:
        durations = measure_durations(videos, jobs)
    for_kaldi = _for_kaldi(utterances, durations)
    with result.writing() as temporary_folder:
        write_directory(temporary_folder / "all", for_kaldi.values(), durations)
        for partition in partitions:
            for directory, members in partition.directories(temporary_folder).items():
                write_directory(directory, (for_kaldi[each.id] for each in members), durations)
            check_disjoint(temporary_folder, partition.split)
        manifest.write(temporary_folder)
        for file_name, text in files.items():
            write_text(temporary_folder / file_name, text)
    return manifest


def _for_kaldi(utterances: list[Utterance], durations: dict[Path, float]) -> dict[str, Utterance]:
    """Adapt the utterances to Kaldi's rules, and key them by the ids that the corpus gave them.

    Ids must sort by speaker, and if any utterance is a segment then all must be.
    """
    ids, segmented = sortable_ids(utterances), any(each.segment for each in utterances)
    written = {}
    for each in utterances:
        if segmented and not each.segment:
            each = replace(each, segment=Segment(each.id, 0, durations[each.video]))
        written[each.id] = (
            replace(each, id=ids[each.id], original_id=each.stable_id) if ids else each
        )
    return written


def _cache_inputs(utterances: list[Utterance], partitions: list[Partition]) -> list[object]:
    """Everything that the data directories hold, as values that are quick to hash."""
    sets = (each for partition in partitions for each in partition.directories().items())
    return [
        [(u.id, u.original_id, u.speaker, u.text, u.words, u.segment) for u in utterances],
        [(u.video, u.audio, u.cropped) for u in utterances],
        [(directory, sorted(each.id for each in members)) for directory, members in sets],
    ]


def _log_summary(
    folder: Path, utterances: list[Utterance], partitions: list[Partition], synthetic: bool
) -> None:
    log.info(
        "%s: %d %s, %d with word timings; speakers: %d",
        folder,
        len(utterances),
        "synthetic clips" if synthetic else "clips",
        sum(bool(each.words) for each in utterances),
        len({each.speaker for each in utterances}),
    )
    for partition in partitions:
        sets = partition.directories().items()
        sizes = ", ".join(f"{directory.name} {len(members)}" for directory, members in sets)
        log.info("%s: %s. %s", partition.split.name, sizes, partition.split.note)


def sortable_ids(utterances: Sequence[Utterance]) -> dict[str, str]:
    """Map old ids to new ones, such that sorting by id also sorts by speaker.

    `s10_a` sorts before `s1_a` although `s10` sorts after `s1`, so they become `s10-a` and `s1-a`.
    The result is empty if the old ids already sort correctly.
    """
    if _sorts_by_speaker([each.id for each in utterances], utterances):
        return {}
    for separator in _SEPARATORS:
        for ids in _prefixed(utterances, separator):
            if _sorts_by_speaker(ids, utterances):
                return {each.id: key for each, key in zip(utterances, ids, strict=True)}
    raise UserError("the speakers' names cannot be put in Kaldi's order; remove '!' from them")


def _prefixed(utterances: Sequence[Utterance], separator: str) -> Iterable[list[str]]:
    """Yield two lists of ids: without a repeated speaker prefix, and then with the whole old id."""
    yield [f"{x.speaker}{separator}{x.id.removeprefix(x.speaker + '_')}" for x in utterances]
    yield [f"{x.speaker}{separator}{x.id}" for x in utterances]


def _sorts_by_speaker(ids: list[str], utterances: Sequence[Utterance]) -> bool:
    rows = sorted(zip(ids, (each.speaker for each in utterances), strict=True))
    return all(a[0] < b[0] and a[1] <= b[1] for a, b in pairwise(rows))
