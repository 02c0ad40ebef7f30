"""Writing a corpus's sets as Kaldi data directories."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import yaml

from avsr.console import log
from avsr.corpora.base import Corpus
from avsr.corpora.kaldi_rules import measure_durations, sortable_ids
from avsr.corpora.protocols import Partition
from avsr.data.directory import Segment, Utterance, write_directory
from avsr.data.manifest import Manifest
from avsr.data.overlap import check_disjoint
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.stages import fingerprint, producing, stamp_of

_LAYOUT_VERSION = 2  # of the data directories; another value makes stage 0 write them again
_CONFIG_HEADING = "# Stage 0 chose this from the data, and will rewrite it. Change it with --set.\n"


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
    config = source.suited_config(partitions)
    _log_summary(folder, utterances, partitions, synthetic)

    if any(each.unlabelled or each.apart for each in partitions):
        # A clip that one split tests on and another trains on without text is here under both ids,
        # and one that is in no set is not here.
        sets = (members for p in partitions for members in p.directories().values())
        listed = {each.id: each for members in sets for each in members}
        utterances = [listed[key] for key in sorted(listed)]
    stamp = fingerprint(_fingerprint(manifest, utterances, partitions), config)
    if stamp_of(data) == stamp:
        log.info("%s is up to date", data)
        return manifest
    videos = (each.video for each in utterances)
    if source.clip_seconds and not synthetic and not any(x.unlabelled for x in partitions):
        durations = dict.fromkeys(videos, source.clip_seconds)
    else:
        durations = measure_durations(videos, jobs)
    for_kaldi = _for_kaldi(utterances, durations)
    with producing(data, stamp) as draft:
        write_directory(draft / "all", for_kaldi.values(), durations)
        for partition in partitions:
            for directory, members in partition.directories(draft).items():
                write_directory(directory, (for_kaldi[each.id] for each in members), durations)
            check_disjoint(draft, partition.split)
        manifest.write(draft)
        if config:
            write_text(draft / f"{name}.yaml", _CONFIG_HEADING + yaml.safe_dump(config))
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


def _fingerprint(
    manifest: Manifest, utterances: list[Utterance], partitions: list[Partition]
) -> str:
    return fingerprint(
        _LAYOUT_VERSION,
        manifest.model_dump(),
        [
            (u.id, u.original_id, u.speaker, u.text, u.video, u.audio, u.words, *(u.segment or ()))
            for u in utterances
        ],
        [
            (directory, sorted(each.id for each in members))
            for partition in partitions
            for directory, members in partition.directories().items()
        ],
        *(each.id for each in utterances if each.cropped),
    )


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
