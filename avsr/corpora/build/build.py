"""The steps of `avsr corpus build`: transcribe each video, select clips, cut them and list them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.corpora.build.candidates import Candidate
from avsr.corpora.build.corpus import ClipTable, corpus_folder
from avsr.corpora.build.cutting import cut_clips
from avsr.corpora.build.labeller import LabelledVideo, Labeller
from avsr.corpora.build.review import review_page
from avsr.corpora.build.selection import select
from avsr.corpora.build.settings import PAGE, TABLE, Labelling, Limits
from avsr.corpora.build.videos import WORK, Video, find_videos
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.locks import locked


@dataclass(frozen=True)
class Outcome:
    """The summary of one run."""

    folder: Path  # holds the table `clips.tsv`; it is --out, or words/ or sentences/ in it
    kept: int  # clips of the given videos that pass the filters
    minutes: float  # the total length of those clips
    added: int  # how many of those clips are new to the table
    total: int  # clips in the table
    dropped: Counter[str]  # rejected clips, counted by the most serious reason for each
    failed: list[str]  # a line for each video that could not be used


def build_corpus(
    given: Sequence[Path],
    out: Path,
    labelling: Labelling,
    limits: Limits,
    words: int | None = None,
    overwrite: bool = False,
) -> Outcome:
    """Add clips of the `given` videos to the corpus at `out`, whose table is `clips.tsv`.

    The clips are sentences or, if `words` is N, occurrences of the N commonest words. `limits`
    holds the filters' thresholds. With `overwrite`, the table lists only these videos, and the
    earlier table is kept as a backup.
    """
    videos = find_videos(given, out, labelling.audio_track)
    labeller = Labeller(labelling, out)
    is_built = (out / WORK).is_dir() or ((out / TABLE).is_file() and (out / PAGE).is_file())
    if out.exists() and not is_built and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out}: holds files that avsr did not make; choose another --out")
    failed: dict[Video, str] = {}
    with locked(out / WORK):
        corpus = ClipTable(corpus_folder(out, bool(words)), bool(words), overwrite)
        labelled = []
        for video in videos:
            with _skipping_on_error(video, failed):
                labelled.append(labeller.label(video))
        if not labelled:
            raise UserError(f"{out}: is left as it was, since no video could be used; see above")
        selection = select(labelled, limits, words, corpus.word_counts(without=labelled))
        kept = [each for each in selection.clips if not each.faults]
        for one_video, its_clips in groupby(kept, lambda each: each.labelled):
            with _skipping_on_error(one_video.video, failed):
                _add_video(corpus, one_video, list(its_clips))
        corpus.save()
        clips = [each for each in selection.clips if each.labelled.video not in failed]
        selection = replace(selection, clips=clips)
        page = review_page(corpus, selection, limits, list(failed.values()))
        write_text(corpus.folder / PAGE, page)
    if corpus.relabelled:
        log.warning(
            "%s: %d clips are listed already with other words than this run found, and are left "
            "as they are; to list the new words, give all of the videos and --overwrite",
            *(corpus.folder / TABLE, corpus.relabelled),
        )
    kept = [each for each in clips if not each.faults]
    return Outcome(
        folder=corpus.folder,
        kept=len(kept),
        minutes=sum(len(each.frames) for each in kept) / FPS / 60,
        added=len(corpus.added),
        total=len(corpus.rows) + len(corpus.added),
        dropped=Counter(each.faults[0] for each in clips if each.faults),
        failed=list(failed.values()),
    )


@contextmanager
def _skipping_on_error(video: Video, failed: dict[Video, str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        failed[video] = str(error)
        log.warning("%s", error)


def _add_video(corpus: ClipTable, labelled: LabelledVideo, kept: list[Candidate]) -> None:
    new = corpus.new_clips(labelled, kept)
    to_cut = [each for each in new if not (corpus.folder / each.path).exists()]
    to_cut += filter(corpus.lacks_file, kept)
    if to_cut:
        with progress(f"Cutting clips from {labelled.video.name}", len(to_cut)) as advance:
            cut_clips(labelled, to_cut, corpus.folder, advance)
    corpus.add(labelled, new)
