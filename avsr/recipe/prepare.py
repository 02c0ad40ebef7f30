"""Stage 0 of a recipe: dividing a corpus into train, dev and test, as Kaldi data directories."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from avsr.corpora import BUILTIN
from avsr.corpora.base import Corpus
from avsr.corpora.custom.corpus import Custom
from avsr.corpora.protocols import HoldOut, Partition
from avsr.corpora.unlabelled import (
    add_unlabelled,
    cut_long_videos,
    keep_labelled,
    read_unlabelled,
    without_transcript,
)
from avsr.corpora.writing import check_utterances, write_data
from avsr.data.ctm import TimedWord
from avsr.data.directory import Utterance
from avsr.data.manifest import Manifest
from avsr.errors import UserError
from avsr.io.locks import locked
from avsr.plugins import resolve
from avsr.recipe.layout import Layout
from avsr.slurm.queue import wait_for_earlier_jobs
from avsr.text.scripts import language_code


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
    """Write `out/data` from the folder `corpus`, from a download, or else from synthetic clips.

    `overlapped_list` lists test clips whose speakers are also in training. `unseen_speakers` are
    held out of training. `labelled` is the number of training clips that keep their transcripts.
    `unlabelled` has further videos without transcripts.
    """
    source, layout = _load_corpus(name, language, jobs, out), Layout(out)
    is_custom = isinstance(source, Custom)
    hold_out = HoldOut(
        _speakers(unseen_speakers, spaced=is_custom),
        overlapped_list,
        source.read_test_list(overlapped_list) if overlapped_list else frozenset(),
    )
    folder = corpus or out / ("demo_corpus" if download is None else "downloads")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a symlink's name may be a speaker's)
    if folder.is_file() and not is_custom:  # a custom corpus may be a table of clips
        raise UserError(f"{folder}: not a folder; give --corpus the folder of the unpacked corpus")
    layout.check_paths(folder, must_exist=corpus is not None and download is None)
    if unlabelled:
        unlabelled = Path(os.path.abspath(unlabelled))  # noqa: PTH100
        videos = read_unlabelled(unlabelled)
        check_utterances(videos, unlabelled)
    with locked(out):
        wait_for_earlier_jobs(out)
        if download is not None:
            source.download(download, folder, hold_out)
        elif corpus is None:
            source.generate(folder, hold_out, jobs)
            if source.demo_unlabelled and not unlabelled:
                videos = read_unlabelled(unlabelled := folder / source.demo_unlabelled)
        utterances = sorted(source.read(folder), key=lambda each: each.id)
        check_utterances(utterances, folder)
        if dev_clips is None:
            partitions = source.partition(utterances, hold_out)
        else:
            partitions = source.partition_with_dev(utterances, hold_out, dev_clips)
        if labelled is not None:
            partitions = [keep_labelled(each, labelled) for each in partitions]
        finish = partial(_timed_and_cut, source, source.missing_timings(partitions, layout.timings))
        utterances = finish(utterances)
        partitions = [_finish_partition(each, finish, folder) for each in partitions]
        if unlabelled:
            videos = cut_long_videos(videos, any(each.cropped for each in utterances), jobs)
            cache = out / "dump" / "unlabelled_fingerprints"
            partitions = [add_unlabelled(x, videos, unlabelled, cache, jobs) for x in partitions]
        return write_data(name, source, folder, utterances, partitions, layout.data, jobs)


def _timed_and_cut(
    source: Corpus, timings: Mapping[str, Sequence[TimedWord]], members: list[Utterance]
) -> list[Utterance]:
    """Add the missing word timings, and let the corpus cut each utterance into parts."""
    timed = (replace(x, words=tuple(timings[x.id])) if x.id in timings else x for x in members)
    return [part for each in timed for part in source.cut(each)]


def _finish_partition(
    planned: Partition, finish: Callable[[list[Utterance]], list[Utterance]], folder: Path
) -> Partition:
    """Apply `finish` to every set, and hide the text of the unlabelled clips."""
    finished = replace(
        planned,
        train=finish(planned.train),
        dev=finish(planned.dev),
        tests={protocol: finish(test) for protocol, test in planned.tests.items()},
        unlabelled=[without_transcript(each) for each in finish(planned.unlabelled)],
    )
    for directory, members in finished.directories().items():
        if planned.directories()[directory] and not members:
            raise UserError(f"{folder}: no usable clip is left for {directory}; add recordings")
    return finished


def _load_corpus(name: str, language: str | None, jobs: int | None, out: Path) -> Corpus:
    found = resolve(name, BUILTIN, "corpus")
    if not (isinstance(found, type) and issubclass(found, Corpus)):
        raise UserError(f"{name}: not a corpus; derive it from avsr.corpora.base.Corpus")
    if found is Custom:
        return Custom(language_code(language), jobs, out.absolute() / "dump")
    if language is not None:
        raise UserError(f"--language: the text of {name} is used as it is; leave the option out")
    return found()


def _speakers(option: str | None, spaced: bool) -> tuple[str, ...]:
    """Parse `--unseen-speakers`. If names may hold spaces (`spaced`), only commas separate them."""
    if option is None:
        return ()
    parts = option.split(",") if spaced else option.replace(",", " ").split()
    if not (names := [each.strip() for each in parts if each.strip()]):
        raise UserError("--unseen-speakers: names no speaker; write it like s2,s3")
    return tuple(names)
