"""Building the unlabelled set for semi-supervised training.

`--labelled N` keeps the transcripts of only N training clips, and `--unlabelled FOLDER` adds videos
that have none. A `Partition` holds the train, dev and test sets of one training run. An "unseen"
speaker is a test speaker who must not appear in training.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from itertools import chain, pairwise
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.collection import Entry
from avsr.corpora.custom.comparison import compare
from avsr.corpora.custom.copies import sources
from avsr.corpora.custom.folder_names import NUMBERED_SPEAKER
from avsr.corpora.grouped import map_grouped
from avsr.corpora.lrs.timings import LONGEST_FRAMES
from avsr.corpora.protocols import Partition, draw
from avsr.corpora.recordings import HEADERS_PER_JOB, measure, probe_recordings
from avsr.corpora.synthetic import has_synthetic_clips
from avsr.data.directory import Segment, Utterance
from avsr.data.manifest import hashed_clip_id, segment_id
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.io.folders import content_digest, size_of, videos_under, warn_of
from avsr.media.container import MAX_SECONDS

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
        partition.with_note(
            f"Only {len(kept):,} of the {total:,} training clips keep their transcripts"
        ),
        train=[each for each in partition.train if each.id in kept],
        unlabelled=[each for each in partition.train if each.id not in kept],
    )


def without_transcript(utterance: Utterance) -> Utterance:
    """Return the utterance without its text, and with a hashed id: GRID's ids encode the text."""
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
    is_held_out, held_out_names = _file_matcher(held_out), partition.held_out_talks | unseen
    matching = _matching_held_out(
        videos, held_out, unseen, cache and cache / partition.split.name, jobs
    )
    added, left_out = [], []
    for each in videos:
        names = each.video.relative_to(folder.parent).with_suffix("").parts
        if held_out_names & set(names) or each.video in matching or is_held_out(each.video):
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
    partition = partition.with_note(f"Training also has {count:,} videos without transcripts")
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
    # The demo's cartoon faces all look alike.
    unseen = set() if has_synthetic_clips(each.video for each in held_out) else unseen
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
        guessed = unlabelled and not NUMBERED_SPEAKER.fullmatch(video.parent.name)
        clip = Clip(video, "", speaker_from_folder=guessed)
        entries.append(Entry(files[video], clip, recording, recording.seconds))
    return entries


def _file_matcher(utterances: Iterable[Utterance]) -> Callable[[Path], bool]:
    """Return a predicate: does a video match an utterance's, in bytes or in folder and stem?"""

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


def cut_long_videos(videos: list[Utterance], cropped: bool, jobs: int | None) -> list[Utterance]:
    """Return `videos`, with each long one replaced by its segments.

    `cropped` says that the corpus consists of mouth crops; videos of that size then count as crops.
    """
    cut = map_grouped("opening the videos", partial(_cut, cropped), videos, HEADERS_PER_JOB, jobs)
    pieces = sorted(chain.from_iterable(cut), key=lambda each: each.id)
    long = sorted({each.video for each in pieces if each.segment})
    warn_of(f"unlabelled videos cut into pieces of at most {LONGEST_FRAMES // FPS} s", long)
    return pieces


def _cut(cropped: bool, whole: Utterance) -> list[Utterance]:
    try:
        seconds, size = measure(whole.video)
    except UserError:
        return [whole]  # mouth cropping later reports it as failed, with the cause
    if seconds > MAX_SECONDS:
        raise UserError(f"{whole.video}: is over {MAX_SECONDS // 3600} hours long; split it")
    if cropped and size == (CropSpec().height, CropSpec().width):
        sound = whole.video.with_suffix(".wav")
        whole = replace(whole, audio=sound if sound.is_file() else None, cropped=True)
    frames = round(seconds * FPS)
    if (count := math.ceil(frames / LONGEST_FRAMES)) <= 1:
        return [whole]
    times = [frames * number // count / FPS for number in range(count + 1)]
    return [
        replace(whole, id=segment_id(whole.id, number), segment=Segment(whole.id, start, end))
        for number, (start, end) in enumerate(pairwise(times), 1)
    ]
