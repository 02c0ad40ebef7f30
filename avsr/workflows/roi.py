"""Stage 1: landmarks and mouth crops."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from avsr.console import log
from avsr.data.archive import Archive, writing
from avsr.data.cuts import Cuts
from avsr.data.directory import Directory
from avsr.data.segments import read_segments
from avsr.data.table import Table, read_table, write_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import remove, replacing, write_text
from avsr.stages import producing, stamp_of
from avsr.workflows.contact_sheet import write_contact_sheet
from avsr.workflows.layout import Layout
from avsr.workflows.shards import Shard, cut, extract, join

COMPRESSED = ".jpeg"  # the form of compressed shards, and the file that records the choice

_LARGE_RECORDINGS, _LARGE_HOURS = 40_000, 30  # either is about 25 GB of raw crops
_SHEET_CANDIDATES = 5000


def crop_corpus(
    layout: Layout,
    spec: CropSpec,
    jobs: int | None = None,
    most_failed: float | None = None,
    compress: bool | None = None,
) -> None:
    check_precropped(layout, spec, {"video"})
    directory, folder = Directory(layout.data / "all", timings=False), layout.crops(spec)
    form = COMPRESSED if _compresses(folder, directory, compress) else ""
    shards = cut(directory.files(), folder, form, set(directory.cropped))
    work = partial(_crop_shard, spec, layout.landmarks)
    advice = "check the videos, or run avsr roi with a higher --most-failed"
    sheet = folder / "contact_sheet.png"
    if (
        extract("mouth crops", folder, shards, work, jobs, most_failed, advice)
        or not sheet.exists()
    ):
        join(layout.landmarks, [replace(x, folder=_kept(layout.landmarks, x)) for x in shards])
        candidates = Utterances([directory])[:: 1 + len(directory) // _SHEET_CANDIDATES]
        write_contact_sheet(sheet, mouth_crops(layout, spec), candidates)
        log.info("a sample of the crops: %s", sheet)
    if warned := read_table(folder / "warnings"):
        log.info("%d clips were read with warnings: %s", len(warned), folder / "warnings")


def check_precropped(layout: Layout, spec: CropSpec, streams: Collection[str]) -> None:
    """Refuse what recordings that already are mouth crops cannot give."""
    if not Table(listing := layout.data / "all" / "cropped", optional=True):
        return
    cause = f"{listing}: these recordings are 96x96 mouth crops, with no face"
    if "landmarks" in streams:
        raise UserError(f"{cause} to find landmarks in; choose a config without landmarks")
    if "video" in streams and spec != CropSpec(colour=spec.colour):
        raise UserError(f"{cause} to cut {spec.key} from; choose a config with the standard crop")


def _compresses(folder: Path, directory: Directory, asked: bool | None) -> bool:
    """As asked, or else as the folder was begun, or else by the size of the corpus."""
    segments, record = directory.segments, folder / COMPRESSED
    large = (
        len(np.unique(segments.recordings_of(directory.ids))) > _LARGE_RECORDINGS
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


def mouth_crops(layout: Layout, spec: CropSpec) -> Mapping[str, np.ndarray]:
    """The crops by utterance id, for looking at; none if stage 1 has not made them."""
    index = layout.crops(spec) / "mouth.scp"
    if not index.is_file():
        return {}
    segments = read_segments(layout.data / "all")
    return Cuts(index, segments) if segments else Archive(index)


def kept_landmarks(landmark_folder: Path, shard: Shard) -> Mapping[str, np.ndarray]:
    """Those that placed an earlier set of this shard's crops."""
    kept = _kept(landmark_folder, shard)
    return Archive(kept / "landmarks.scp") if stamp_of(kept) else {}


def _kept(landmark_folder: Path, shard: Shard) -> Path:
    return landmark_folder / "shards" / shard.stamp


def _crop_shard(spec: CropSpec, landmark_folder: Path, shard: Shard, draft: Path) -> None:
    """Each recording is written as soon as it is read, so only one is ever in memory."""
    from avsr.face.clip import read_mouths
    from avsr.face.precropped import read_precropped

    kept, known = _kept(landmark_folder, shard), kept_landmarks(landmark_folder, shard)
    warnings: dict[str, str] = {}

    def read(key: str, path: Path) -> int:
        cropped = key in shard.marked
        result = read_precropped(path, spec) if cropped else read_mouths(path, spec, known.get(key))
        if not result.found.any():
            raise UserError(f"{path}: no {'face was found' if len(result.found) else 'video'}")
        add_mouth(key, result.mouth)
        add_found(key, result.found)
        if add_landmarks and not cropped:
            add_landmarks(key, result.landmarks)
        if result.warnings:
            warnings[key] = "; ".join(result.warnings)
        return len(result.found)

    with ExitStack() as stack:
        add_landmarks = None
        if not stamp_of(kept):
            landmark_draft = stack.enter_context(producing(kept, shard.stamp))
            add_landmarks = stack.enter_context(writing(landmark_draft / "landmarks.scp"))
        add_mouth = stack.enter_context(writing(draft / "mouth.scp", shard.form == COMPRESSED))
        add_found = stack.enter_context(writing(draft / "found.scp"))
        shard.attempts(read, draft)
        write_table(draft / "warnings", warnings)


def crop_file(video: Path, out: Path, spec: CropSpec, points: bool = False) -> None:
    """One file's crops, sound and landmarks, as an `.npz`; with `points`, their stream too."""
    from avsr.face.clip import read_clip, read_points

    if out.suffix != ".npz" or out.is_dir():
        raise UserError(f"--out {out}: the crops of one video go in a file that ends in .npz")
    clip = read_clip(video, spec)
    for warning in clip.warnings:
        log.warning("%s", warning)
    with replacing(out) as draft:
        arrays = {name: getattr(clip, name) for name in ("mouth", "found", "audio", "landmarks")}
        if points:
            arrays["points"] = read_points(video, clip.landmarks)
        np.savez(draft, **arrays, crop=spec.key)
