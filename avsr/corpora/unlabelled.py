"""The unlabelled training set: clips whose text --labelled withholds, and --unlabelled videos."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.collection import Entry
from avsr.corpora.custom.comparison import compare
from avsr.corpora.custom.division import sources
from avsr.corpora.custom.recordings import probe_recordings
from avsr.corpora.custom.speaker_faces import is_speaker_number
from avsr.corpora.protocols import Partition, draw
from avsr.corpora.synthetic import has_drawn_clips
from avsr.data.directory import Utterance
from avsr.data.manifest import hashed_clip_id
from avsr.errors import UserError
from avsr.io.folders import content_digest, size_of, videos_under, warn_of

_COMPARED_AT_ONCE = 5000  # unlabelled clips; this bounds memory, and keeps the time linear


def keep_labelled(partition: Partition, count: int) -> Partition:
    """Move all but `count` training clips to the unlabelled set."""
    total = len(partition.train)
    if count > total:
        raise UserError(
            f"--labelled {count}: {partition.split.name} has {total} training clips; give fewer"
        )
    if count == total:
        return partition
    kept = {each.id for each in draw(partition.train, count, "labelled")}
    return replace(
        partition.noting(
            f"Only {len(kept):,} of the {total:,} training clips keep their transcripts"
        ),
        train=[each for each in partition.train if each.id in kept],
        unlabelled=[each for each in partition.train if each.id not in kept],
    )


def hidden(utterance: Utterance) -> Utterance:
    """Return the utterance without its text, and with a hashed id, since ids may spell the text."""
    speaker, segment = utterance.speaker, utterance.segment
    if segment:
        segment = segment._replace(recording=hashed_clip_id(speaker, segment.recording))
    key = hashed_clip_id(speaker, utterance.stable_id)
    return replace(utterance, id=key, text="", words=(), segment=segment, original_id="")


def read_unlabelled(folder: Path) -> list[Utterance]:
    """Return an utterance for each video under `folder`. Each counts as a separate speaker."""
    if not folder.is_dir():
        raise UserError(f"{folder}: no such folder; give --unlabelled a folder of videos")
    if not (videos := videos_under(folder)):
        raise UserError(f"{folder}: holds no videos; check --unlabelled")
    keys = (hashed_clip_id("unlabelled", video.relative_to(folder).as_posix()) for video in videos)
    return [Utterance(key, key, "", video) for key, video in zip(keys, videos, strict=True)]


def add_unlabelled(
    partition: Partition,
    videos: list[Utterance],
    folder: Path,
    cache: Path | None = None,
    jobs: int | None = None,
) -> Partition:
    """Add `videos`, except copies of dev or test clips and those that show an unseen speaker."""
    held_out = partition.dev + [each for test in partition.tests.values() for each in test]
    unseen = {each.speaker for each in partition.tests.get("unseen", ())}
    is_held_out, apart = _file_matcher(held_out), partition.apart | unseen
    matching = _matching_held_out(
        videos, held_out, unseen, cache and cache / partition.split.name, jobs
    )
    added, left_out = [], []
    for each in videos:
        names = each.video.relative_to(folder.parent).with_suffix("").parts
        if apart.intersection(names) or each.video in matching or is_held_out(each.video):
            left_out.append(each.video)
        else:
            added.append(each)
    name = partition.split.name
    if not added:
        raise UserError(
            f"{folder}: holds only dev and test clips or unseen speakers of {name}; "
            "give --unlabelled other videos"
        )
    warn_of(
        f"unlabelled videos left out of {name}, as its dev or test material", sorted(set(left_out))
    )
    count = len({each.recording for each in added})
    partition = partition.noting(f"Training also has {count:,} videos without transcripts")
    return replace(partition, unlabelled=[*partition.unlabelled, *added])


def _matching_held_out(
    videos: list[Utterance],
    held_out: list[Utterance],
    unseen: set[str],
    cache: Path | None,
    jobs: int | None,
) -> set[Path]:
    """Return the `videos` that are copies of a held-out file or show an `unseen` face."""
    held, matching = _whole_files(held_out, jobs), set()
    # The demo's drawn faces all look alike.
    unseen = set() if has_drawn_clips(each.video for each in held_out) else unseen
    for start in range(0, len(videos), _COMPARED_AT_ONCE):
        own = _whole_files(videos[start : start + _COMPARED_AT_ONCE], jobs, unlabelled=True)
        found = compare(held + own, cache and cache / str(start), jobs, with_faces=bool(unseen))
        by_speaker = {each.utterance.speaker: each.utterance.video for each in own}
        for speaker in unseen:
            matching |= {by_speaker[x] for x in found.faces.lookalikes(speaker, by_speaker)}
        for source in sources(held + own, found.copies):
            if any(each.utterance.speaker not in by_speaker for each in source):
                matching |= {each.utterance.video for each in source}
    return matching


def _whole_files(clips: list[Utterance], jobs: int | None, unlabelled: bool = False) -> list[Entry]:
    files = {x.video: replace(x, text="", words=(), segment=None) for x in clips}
    entries = []
    for video, recording in probe_recordings(files, jobs).items():
        # Only a folder such as s12 says who is in an unlabelled video.
        guessed = unlabelled and not is_speaker_number(video.parent.name)
        clip = Clip(video, "", speaker_from_folder=guessed)
        entries.append(Entry(files[video], clip, recording, recording.seconds))
    return entries


def _file_matcher(utterances: Iterable[Utterance]) -> Callable[[Path], bool]:
    """Return a test for whether a video has the bytes, or folder and stem, of an utterance's."""

    def name(video: Path) -> tuple[str, str]:
        return video.parent.name, video.stem

    digest = cache(content_digest)
    names, by_size = set(), defaultdict(list)
    for video in {each.video for each in utterances}:
        names.add(name(video))
        if length := size_of(video):
            by_size[length].append(video)

    def matches(video: Path) -> bool:
        twins = by_size.get(size_of(video), ())
        return name(video) in names or any(digest(video) == digest(each) for each in twins)

    return matches
