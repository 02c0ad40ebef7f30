"""Utterance ids and durations that satisfy Kaldi's `validate_data_dir.sh` and Lhotse."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.grouped import map_grouped
from avsr.corpora.long_videos import measure
from avsr.data.directory import Utterance
from avsr.errors import UserError

# A separator works if it sorts before every character that continues a speaker's name.
_SEPARATORS = "-+!"
_FILES_PER_JOB = 2000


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


def measure_durations(videos: Iterable[Path], jobs: int | None) -> dict[Path, float]:
    """Return each video's duration in seconds, as its header states it."""
    files = sorted(set(videos))
    seconds = map_grouped("measuring the videos", _duration, files, _FILES_PER_JOB, jobs)
    return dict(zip(files, seconds, strict=True))


def _duration(video: Path) -> float:
    """Kaldi takes no duration of 0, so an unreadable file gets one frame. Stage 1 names it."""
    try:
        return max(measure(video)[0], 1 / FPS)
    except UserError:
        return 1 / FPS
