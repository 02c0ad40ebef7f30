"""Stage 0: from a corpus on disk to the data directories of its protocols."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from avsr.console import log
from avsr.corpora import BUILTIN
from avsr.corpora.base import Corpus
from avsr.corpora.custom.alignment import time_words
from avsr.corpora.custom.corpus import Custom
from avsr.corpora.footage import cut_footage
from avsr.corpora.protocols import HoldOut, Partition
from avsr.corpora.unlabelled import add_unlabelled, hidden, keep_labelled, read_unlabelled
from avsr.data.directory import Utterance, write_directory
from avsr.data.manifest import Manifest, check_disjoint, protocol_directory
from avsr.errors import UserError
from avsr.files import write_text
from avsr.plugins import resolve
from avsr.stages import fingerprint, locked, producing, stamp_of
from avsr.text.scripts import language_code
from avsr.workflows.layout import Layout

_CONFIG_HEADING = "# Stage 0 chose this from the data, and will rewrite it. Change it with --set.\n"


def prepare(
    name: str,
    out: Path,
    *,
    corpus: Path | None = None,
    download: str | None = None,
    overlapped_list: Path | None = None,
    unseen_speakers: str | None = None,
    dev_clips: int | None = None,
    labelled: int | None = None,
    unlabelled: Path | None = None,
    language: str | None = None,
    jobs: int | None = None,
) -> Manifest:
    """Write `out/data` from the folder `corpus`, from a download or, with neither, from a demo."""
    source = _load_corpus(name, language, jobs)
    own = isinstance(source, Custom)
    hold_out = HoldOut(
        _speakers(unseen_speakers, spaced=own),
        overlapped_list,
        source.read_test_list(overlapped_list) if overlapped_list else frozenset(),
    )
    folder = corpus or out / ("demo_corpus" if download is None else "downloads")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link's name may tell the speaker)
    if not (own and folder.is_file()):  # a table of clips
        _check_folders(folder, out, must_exist=corpus is not None and download is None)
    if unlabelled:
        unlabelled = Path(os.path.abspath(unlabelled))  # noqa: PTH100
        videos = read_unlabelled(unlabelled)
        _check_utterances(videos, unlabelled)
    with locked(out):
        if download is not None:
            source.download(download, folder, hold_out)
        elif corpus is None:
            source.generate(folder, hold_out, jobs)
            if source.demo_unlabelled and not unlabelled:
                videos = read_unlabelled(unlabelled := folder / source.demo_unlabelled)
        utterances = sorted(source.read(folder), key=lambda each: each.id)
        _check_utterances(utterances, folder)
        if dev_clips is None:
            partitions = source.partition(utterances, hold_out)
        else:
            partitions = source.partition_with_dev(utterances, hold_out, dev_clips)
        if labelled is not None:
            partitions = [keep_labelled(each, labelled) for each in partitions]
        if isinstance(source, Custom):
            utterances, partitions = _timed(source, utterances, partitions[0], Layout(out))
        partitions = [_finished(source, each, folder) for each in partitions]
        utterances = [part for each in utterances for part in source.cut(each)]
        if unlabelled:
            videos = cut_footage(videos, any(each.cropped for each in utterances), jobs)
            partitions = [add_unlabelled(each, videos, unlabelled) for each in partitions]
        return _write_data(name, source, folder, utterances, partitions, Layout(out).data)


def _timed(
    source: Custom, utterances: list[Utterance], partition: Partition, layout: Layout
) -> tuple[list[Utterance], list[Partition]]:
    """With word timings from the sound, where there are none and the text may be used."""
    wanted = source.untimed() - {each.id for each in partition.unlabelled}
    clips, trained = [x for x in utterances if x.id in wanted], {x.id for x in partition.train}
    found = time_words(clips, trained, layout.timings) if wanted & trained else {}

    def timed(members: list[Utterance]) -> list[Utterance]:
        return [replace(x, words=tuple(found.get(x.id, x.words))) for x in members]

    tests = {protocol: timed(test) for protocol, test in partition.tests.items()}
    sets = replace(partition, train=timed(partition.train), dev=timed(partition.dev), tests=tests)
    return timed(utterances), [sets]


def _finished(source: Corpus, partition: Partition, folder: Path) -> Partition:
    """The sets as they are written: cut as the corpus wishes, and the unlabelled clips hidden."""

    def cut(members: list[Utterance]) -> list[Utterance]:
        return [part for each in members for part in source.cut(each)]

    finished = replace(
        partition,
        train=cut(partition.train),
        dev=cut(partition.dev),
        tests={protocol: cut(test) for protocol, test in partition.tests.items()},
        unlabelled=[hidden(each) for each in cut(partition.unlabelled)],
    )
    planned = _directories(Path(), partition)
    for directory, members in _directories(Path(), finished).items():
        if planned[directory] and not members:
            raise UserError(f"{folder}: no usable clip is left for {directory}; add recordings")
    return finished


def _write_data(
    name: str,
    source: Corpus,
    folder: Path,
    utterances: list[Utterance],
    partitions: list[Partition],
    data: Path,
) -> Manifest:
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
    config = source.config(partitions[0]) if isinstance(source, Custom) else None
    _log_summary(folder, utterances, partitions, synthetic)

    if any(each.unlabelled or each.apart for each in partitions):
        # A clip that one split tests on and another trains on without text is here under both ids,
        # and one that is in no set is not here.
        sets = (members for p in partitions for members in _directories(data, p).values())
        listed = {each.id: each for members in sets for each in members}
        utterances = [listed[key] for key in sorted(listed)]
    stamp = _fingerprint(manifest, utterances, partitions)
    stamp = fingerprint(stamp, config) if config else stamp
    if stamp_of(data) == stamp:
        log.info("%s is up to date", data)
        return manifest
    with producing(data, stamp) as draft:
        write_directory(draft / "all", utterances)
        for partition in partitions:
            for directory, members in _directories(draft, partition).items():
                write_directory(directory, members)
            check_disjoint(draft, partition.split)
        manifest.write(draft)
        if config:
            write_text(draft / f"{name}.yaml", _CONFIG_HEADING + yaml.safe_dump(config))
    return manifest


def _load_corpus(name: str, language: str | None, jobs: int | None) -> Corpus:
    found = resolve(name, BUILTIN, "corpus")
    if not (isinstance(found, type) and issubclass(found, Corpus)):
        raise UserError(f"{name}: not a corpus; derive it from avsr.corpora.base.Corpus")
    if found is Custom:
        return Custom(language_code(language), jobs)
    if language is not None:
        raise UserError(f"--language: the text of {name} is used as it is; leave the option out")
    return found()


def _speakers(option: str | None, spaced: bool) -> tuple[str, ...]:
    """Where names may be `spaced`, only commas part them."""
    if option is None:
        return ()
    parts = option.split(",") if spaced else option.replace(",", " ").split()
    if not (names := [each.strip() for each in parts if each.strip()]):
        raise UserError("--unseen-speakers: names no speaker; write it like s2,s3")
    return tuple(names)


def _check_folders(folder: Path, out: Path, must_exist: bool) -> None:
    if not folder.is_dir() and (must_exist or folder.exists()):
        cause = "not a folder" if folder.exists() else "no such folder"
        raise UserError(f"{folder}: {cause}; give --corpus the folder of the unpacked corpus")
    if out.exists() and not out.is_dir():
        raise UserError(f"{out}: not a folder; choose another --out")
    # By name as well as by place, since a speaker's folder may be a link to somewhere else.
    if any(each.resolve() == folder.resolve() for each in (out, *out.resolve().parents)) or (
        Path(os.path.abspath(out)).is_relative_to(folder)  # noqa: PTH100
    ):
        raise UserError(f"{out}: lies in the corpus folder {folder}; choose an --out outside it")
    if folder.resolve().is_relative_to(Layout(out).data.resolve()):
        raise UserError(f"{folder}: lies in data/, which stage 0 replaces; choose another --out")


def _check_utterances(utterances: list[Utterance], folder: Path) -> None:
    """Refuse what a data directory would lose or garble."""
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


def _directories(data: Path, partition: Partition) -> dict[Path, list[Utterance]]:
    name = partition.split.name
    return {
        data / name / "train": partition.train,
        data / name / "dev": partition.dev,
        **({data / name / "unlabelled": partition.unlabelled} if partition.unlabelled else {}),
        **{protocol_directory(data, name, key): test for key, test in partition.tests.items()},
    }


def _fingerprint(
    manifest: Manifest, utterances: list[Utterance], partitions: list[Partition]
) -> str:
    # What only word corpora use counts only there, so that stamps made without it stay valid.
    unused: dict[str, Any] = {"task": True, "published": {"__all__": {"top1"}}}
    return fingerprint(
        manifest.model_dump(exclude=unused if manifest.task == "sentences" else None),
        [
            (u.id, u.speaker, u.text, u.video, u.audio, u.words, *(u.segment or ()))
            for u in utterances
        ],
        [
            (directory, sorted(each.id for each in members))
            for partition in partitions
            for directory, members in _directories(Path(), partition).items()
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
        sets = _directories(Path(), partition).items()
        sizes = ", ".join(f"{directory.name} {len(members)}" for directory, members in sets)
        log.info("%s: %s. %s", partition.split.name, sizes, partition.split.note)
