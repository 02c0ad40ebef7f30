"""`avsr corpus build`: hear each video, choose clips, cut them, and list them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.table import write_clips
from avsr.data.directory import TimedWord
from avsr.errors import UserError
from avsr.files import remove, write_text
from avsr.media.source import FileSource
from avsr.stages import fingerprint, locked
from avsr.workflows.harvest.cutting import cut_clips
from avsr.workflows.harvest.footage import Footage
from avsr.workflows.harvest.labeller import Labeller
from avsr.workflows.harvest.review import review_page
from avsr.workflows.harvest.selection import CLIPS, Choice, select
from avsr.workflows.harvest.settings import Labelling, Limits
from avsr.workflows.harvest.videos import WORK, Video, find_videos

TABLE, PAGE = "clips.tsv", "review.html"


@dataclass(frozen=True)
class Outcome:
    kept: int
    minutes: float
    dropped: Counter[str]  # by each clip's gravest fault
    failed: list[str]  # a line for each video that could not be used


def build(
    given: Sequence[Path], out: Path, labelling: Labelling, limits: Limits, words: int | None = None
) -> Outcome:
    """`out` becomes the corpus of just these videos: of sentences, or of the commonest `words`."""
    videos = find_videos(given, out)
    labeller = Labeller(labelling, out)
    if out.exists() and not (out / WORK).is_dir() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out}: holds files that avsr did not make; choose another --out")
    failed: dict[Video, str] = {}
    with locked(out / WORK):
        heard = []
        for video in videos:
            with _noting_failure(video, failed):
                heard.append(labeller.hear(video))
        if not heard:
            raise UserError(f"{out}: is left as it was, since no video could be used; see above")
        selection = select(heard, limits, words)
        _cut([each for each in selection.choices if not each.faults], out, failed)
        choices = [each for each in selection.choices if each.heard.video not in failed]
        kept = [each for each in choices if not each.faults]
        if kept:  # or a mistyped limit would delete a whole corpus
            _write_table(out, [_listed(each, out, bool(words)) for each in kept])
            _remove_others(out / CLIPS, {out / each.path for each in kept}, list(failed))
        page = review_page(out, replace(selection, choices=choices), limits, list(failed.values()))
        write_text(out / PAGE, page)
    minutes = sum(len(each.clip.frames) for each in kept) / FPS / 60
    dropped = Counter(each.faults[0] for each in choices if each.faults)
    return Outcome(len(kept), minutes, dropped, list(failed.values()))


@contextmanager
def _noting_failure(video: Video, failed: dict[Video, str]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        failed[video] = str(error)
        log.warning("%s", error)


def _cut(kept: list[Choice], out: Path, failed: dict[Video, str]) -> None:
    missing = [each for each in kept if not (out / each.path).exists()]
    if not missing:
        return
    with progress("Cutting clips", len(missing)) as advance:
        for heard, own in groupby(missing, lambda each: each.heard):
            clips = {out / each.path: each.clip for each in own}
            with _noting_failure(heard.video, failed):
                cut_clips(FileSource(heard.video.path), clips, Footage(heard.first), advance)


def _listed(choice: Choice, out: Path, is_word: bool) -> Clip:
    """No speaker is named, since a face's number holds only within one video.

    A sentence's words are left for the recipe to time, which it does more closely than Whisper.
    """
    origin, word = choice.clip.frames.start / FPS, choice.clip.words[0]
    return Clip(
        out / choice.path,
        choice.clip.text,
        source=choice.heard.video.name,
        source_start=origin,
        labelled_by=choice.heard.labelled_by,
        words=(TimedWord(word.word, word.start - origin, word.end - origin),) if is_word else (),
    )


def _write_table(out: Path, clips: list[Clip]) -> None:
    """One that the user has corrected is moved aside."""
    table, record = out / TABLE, out / WORK / "table"
    if table.exists() and record.exists():
        stamp = fingerprint(table.read_bytes())
        if stamp != record.read_text():
            aside = table.rename(out / f"{TABLE}.{stamp[:6]}.edited")
            log.warning("%s: was edited, and is written anew; yours is now %s", table, aside.name)
    write_clips(table, clips)
    write_text(record, fingerprint(table.read_bytes()))


def _remove_others(clips: Path, kept: set[Path], failed: list[Video]) -> None:
    """A video that failed may be mended, so its clips stay."""
    spared = {video.label for video in failed}
    folders = {path.parent for path in kept}
    for folder in [x for x in clips.glob("*") if x.name.rpartition("_")[0] not in spared]:
        for path in list(folder.iterdir()) if folder in folders else [folder]:
            if path not in kept:
                remove(path)
