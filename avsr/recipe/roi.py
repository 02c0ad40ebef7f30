"""Stage 1 of a recipe: finding the speaker's face, and cropping the mouth (the ROI).

Recordings are processed in groups called shards. A "doubt" is a message that says why the speaker's
face could not be identified in a segment.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from avsr.console import log
from avsr.data.archive import Archive, writing
from avsr.data.directory import Directory, Utterance
from avsr.data.segments import UtteranceArchive, read_segments
from avsr.data.table import read_table, write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.face.choice import Span
from avsr.face.clip import Mouths, read_clip, read_points, read_precropped
from avsr.face.recording import WHOLE
from avsr.face.spec import CropSpec
from avsr.files import remove, replacing, write_text
from avsr.recipe.contact_sheet import write_contact_sheet
from avsr.recipe.landmarks import (
    mouth_reader,
    segments_digest,
    span_of,
    track_speakers,
    video_shards,
)
from avsr.recipe.layout import Layout
from avsr.recipe.shards import Recording, Shard, extract, join_shards

COMPRESSED = ".jpeg"  # the suffix of compressed shards, and the file that records the choice

_SEGMENTS_DIGEST = ".labels"  # a hash of the segments that the faces were chosen for
_LARGE_RECORDINGS, _LARGE_HOURS = 40_000, 30  # either is about 25 GB of raw crops
_SHEET_CANDIDATES = 5000


def crop_corpus(
    layout: Layout,
    spec: CropSpec,
    jobs: int | None = None,
    most_failed: float | None = None,
    compress: bool | None = None,
) -> None:
    """Crop every recording that is not yet cropped, and write a picture of sample crops.

    `most_failed` is the percentage of clips that may fail. `compress` stores the crops as JPEG.
    """
    check_precropped(layout, spec, {"video"})
    directory, folder = Directory(layout.data / "all"), layout.crops(spec)
    suffix = COMPRESSED if _compresses(folder, directory, compress) else ""
    shards = video_shards(directory, folder, suffix)
    work = partial(_crop_shard, spec, layout.landmarks)
    advice = "check the videos, or run avsr roi with a higher --most-failed"
    sheet = folder / "contact_sheet.png"
    changed = extract("mouth crops", folder, shards, work, jobs, most_failed, advice)
    if changed or not sheet.exists():
        join_shards(layout.landmarks, [shard.fingerprint for shard in shards])
        clips = Utterances.read(directory.folder, timings=False)
        candidates = clips[:: 1 + len(clips) // _SHEET_CANDIDATES]
        write_contact_sheet(sheet, mouth_crops(layout, spec), candidates)
        log.info("a sample of the crops: %s", sheet)
    write_text(folder / _SEGMENTS_DIGEST, segments_digest(directory.folder))
    failed, recordings = read_table(folder / "failed"), read_table(folder / "utt2num_frames")
    if without_mouth := [x for x in failed if directory.recordings.get(x) in recordings]:
        log.warning(
            "%d segments do not show their speaker's mouth, so only their sound is used "
            "(the first is %s); they are listed in %s",
            *(len(without_mouth), failed[without_mouth[0]], folder / "failed"),
        )
    if warned := read_table(folder / "warnings"):
        log.info("%d clips were read with warnings: %s", len(warned), folder / "warnings")


def segments_changed(layout: Layout, spec: CropSpec) -> bool:
    """Whether `segments` or its speakers have changed since these crops were made."""
    record = layout.crops(spec) / _SEGMENTS_DIGEST
    return record.exists() and record.read_text() != segments_digest(layout.data / "all")


def check_precropped(layout: Layout, spec: CropSpec, streams: Collection[str]) -> None:
    """Refuse landmarks or a non-standard crop if the recordings already are mouth crops."""
    if not read_table(listing := layout.data / "all" / "cropped", optional=True):
        return
    cause = f"{listing}: these recordings are 96x96 mouth crops, with no face"
    if "landmarks" in streams:
        raise UserError(f"{cause} to find landmarks in; choose a config without landmarks")
    if "video" in streams and spec != CropSpec(colour=spec.colour):
        raise UserError(f"{cause} to cut {spec.key} from; choose a config with the standard crop")


def _compresses(folder: Path, directory: Directory, asked: bool | None) -> bool:
    """Whether to store the crops as JPEG, which is also recorded in `folder`.

    The option `asked` decides. Without it, a folder keeps its format, and a new one is compressed
    if the corpus is large.
    """
    segments, record = directory.segments, folder / COMPRESSED
    large = (
        len(set(directory.recordings.values())) > _LARGE_RECORDINGS
        or (segments.ends - segments.starts).clip(0).sum() > _LARGE_HOURS * 3600
    )
    begun = record.exists() or (folder / "shards").exists()
    chosen = asked if asked is not None else record.exists() if begun else bool(large)
    if chosen:
        write_text(record, "")
    else:
        (folder / "shards").mkdir(parents=True, exist_ok=True)
        remove(record)
    if large and not chosen and asked is None:
        log.warning("%s: holds raw crops; --compress would make them an eighth the size", folder)
    return chosen


def mouth_crops(layout: Layout, spec: CropSpec, array: str = "mouth") -> Mapping[str, np.ndarray]:
    """The crops by utterance id or, with `array="found"`, the frames that have a face.

    The result is empty if stage 1 has not run.
    """
    index = layout.crops(spec) / f"{array}.scp"
    if not index.is_file():
        return {}
    segments = read_segments(layout.data / "all")
    return UtteranceArchive(index, segments) if segments else Archive(index)


def read_utterances(utterances: Sequence[Utterance], spec: CropSpec) -> dict[str, Mouths]:
    """Crop the utterances of one video as stage 1 would, without writing anything.

    Stage 1 would list an utterance as failed if its `doubt` is not empty.
    """
    first, spans = utterances[0], {x.id: span_of(x.segment, x.speaker) for x in utterances}
    if first.cropped:
        whole, own, doubts = read_precropped(first.video, spec), {}, {}
    else:
        read = track_speakers(first.id, Recording(first.video, spans, audio=first.audio), spec)
        own = {
            key: Mouths.of(read.crops[key], x, read.warnings)
            for key, x in read.mouth_tracks.items()
        }
        whole, doubts = own.pop(WHOLE), read.doubts

    def cut_from_whole(span: Span) -> Mouths:
        frames = span.within(len(whole.found))
        rows = slice(frames.start, frames.stop)
        arrays = whole.mouth[rows], whole.found[rows], whole.landmarks[rows]
        return Mouths(*arrays, whole.warnings, anchors=whole.anchors[rows])

    return {
        key: replace(own.get(key) or cut_from_whole(span), doubt=doubts.get(key, ""))
        for key, span in spans.items()
    }


def _crop_shard(spec: CropSpec, landmark_folder: Path, shard: Shard, draft: Path) -> None:
    """Crop one shard. Each recording is written immediately, so only one is ever in memory."""
    warnings, doubts = dict[str, str](), dict[str, str]()

    def read(key: str, recording: Recording) -> int:
        if recording.cropped:
            mouths = read_precropped(recording.path, spec)
            if not mouths.found.any():
                raise UserError(f"{recording.path}: no video")
            entries, warning = {key: (mouths.mouth, mouths.found)}, "; ".join(mouths.warnings)
        else:
            chosen = read_mouths(key, recording, spec)
            entries = {
                name: (chosen.crops[name], x.found) for name, x in chosen.mouth_tracks.items()
            }
            warning = chosen.warnings
            doubts.update(chosen.doubts)
        for name, (crops, found) in entries.items():
            add_mouth(name, crops)
            add_found(name, found)
        if warning:
            warnings[key] = warning
        return len(entries[key][1])

    with (
        mouth_reader(landmark_folder, shard) as read_mouths,
        writing(draft / "mouth.scp", shard.folder.suffix == COMPRESSED) as add_mouth,
        writing(draft / "found.scp") as add_found,
    ):
        shard.read_each(read, draft, doubts)
        write_table(draft / "warnings", warnings)


def crop_file(
    video: Path, out: Path, spec: CropSpec, points: bool = False, audio_track: int | None = None
) -> None:
    """Write one video's crops, audio and landmarks to an `.npz` file.

    With `points`, the file also gets the input stream of the landmark models.
    """
    if out.suffix != ".npz" or out.is_dir():
        raise UserError(f"--out {out}: the crops of one video go in a file that ends in .npz")
    clip = read_clip(video, spec, audio_track)
    for warning in clip.warnings:
        log.warning("%s", warning)
    arrays = {name: getattr(clip, name) for name in ("mouth", "found", "audio", "landmarks")}
    if points:
        arrays["points"] = read_points(video, clip.landmarks, clip.anchors)
    # Not np.savez, which leaves the archive open after a failed write, to fail again at exit.
    with replacing(out) as draft, ZipFile(draft, "w") as archive:
        for name, array in {**arrays, "crop": np.array(spec.key)}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, array)
