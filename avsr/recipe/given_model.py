"""Scoring a saved model that is given with `--model`, instead of one that stage 3 trained.

The model is copied into an experiment's folder, so that stages 4 and 5 treat it like any other.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from avsr.console import log
from avsr.data.directory import read_directory, stable_ids, write_directory
from avsr.data.manifest import Manifest, Split, hash_id
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import read_text, write_text
from avsr.io.out_folder import check_outside
from avsr.io.outputs import discard, replacing_folder, set_aside
from avsr.io.stages import file_state, fingerprint, producing, stamp_of, write_stamp
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import checked_tag, tag_from
from avsr.recipe.layout import DEV, Layout
from avsr.recipe.source_models import seen_by
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.model_files import copy_model, model_files
from avsr.recognizers.training_record import TrainingRecord

_ORIGIN = ".origin"  # marks the copy of a given model, and holds the original's name


def given_tag(layout: Layout, model: Path, tag: str | None) -> str:
    """The tag for the model's results. The tag of a trained experiment is refused."""
    SavedConfig.read(model)
    check_outside(layout.out, model)
    source = model.resolve()
    tag = checked_tag(tag) if tag else tag_from([source.name, fingerprint(source)[:6]])
    folder = layout.experiment(tag)
    if source.is_relative_to(folder.resolve()):
        raise UserError(f"{folder}: holds the model that is to be scored; give another --tag")
    trained = [each for each in folder.glob("*/model") if not is_given(each)]
    if trained or any(folder.glob("*/checkpoints")):
        raise UserError(f"{folder}: holds an experiment that was trained here; give another --tag")
    return tag


def is_given(model: Path) -> bool:
    """Whether this model folder is the copy of a given model."""
    return (model / _ORIGIN).is_file()


def copy_given_model(layout: Layout, model: Path, tag: str) -> list[Split]:
    """Copy the model into each split whose test data it was not trained on; return those splits."""
    source = model.resolve()
    stamp = fingerprint([(file, file_state(file)) for file in model_files(source)])
    splits, overlaps = [], []
    for split in Manifest.read(layout.data).splits:
        copy = layout.model(tag, split.name)
        try:
            seen_by(model, layout, split, "score it on other test data")
        except UserError as overlap:
            overlaps.append((split.name, overlap))
            for decoding in sorted(copy.with_name("decode").glob("[!.]*")):
                discard(decoding)
            if copy.exists():
                log.warning("%s: the earlier model is kept in %s", copy, set_aside(copy))
            continue
        splits.append(split)
        if stamp_of(copy) != stamp:
            # The original of an earlier copy may have been deleted since.
            with producing(copy, stamp, keep_old=True) as draft:
                copy_model(source, draft)
                write_text(draft / _ORIGIN, source.name)
    if not splits:
        raise overlaps[0][1]
    for name, reason in overlaps:
        log.warning("the split %s is left out: %s", name, reason)
    return splits


def provenance(layout: Layout, model: Path, split: str) -> tuple[bool, str]:
    """Whether a given model was trained on exactly this split, and a note for the report."""
    name = f"The model is {Path(read_text(model / _ORIGIN)).name}"
    if SavedConfig.read(model).synthetic:
        return False, f"{name}, which was trained on synthetic data."
    if not (trained := TrainingRecord.read(model).utterances):
        return False, f"{name}, whose training data are unknown: overlap was NOT checked."
    folders = (layout.data / split / part for part in ("train", "dev", "unlabelled"))
    train, *others = (
        set(map(hash_id, stable_ids(each, read_table(each / "utt2spk", optional=True))))
        for each in folders
    )
    if train <= trained <= train.union(*others):
        return True, f"{name}, which was trained on this split."
    return False, f"{name}, which was trained on other clips; no test clip is listed among them."


def held_out_dump(layout: Layout, spec: CropSpec, streams: Collection[str]) -> Dump:
    """The corpus's archives if stages 1 and 2 made them, or else ones of the dev and test sets."""
    needed = (layout.audio if name == "audio" else layout.crops(spec) for name in streams)
    if all(map(stamp_of, needed)):
        return Dump.of(layout, spec, streams)
    sets = [
        layout.test_set(split.name, protocol)
        for split in Manifest.read(layout.data).splits
        for protocol in (DEV, *split.protocols)
    ]
    clips = {each.id: each for folder in sets for each in read_directory(folder)}.values()
    placed = [
        replace(each, video=each.video.absolute(), audio=each.audio and each.audio.absolute())
        for each in clips
    ]
    held_out, stamp = layout.held_out, fingerprint(placed)
    if stamp_of(held_out.data) != stamp:
        for archives in (held_out.out / "dump").glob("[!.]*"):
            write_stamp(archives, None)  # so that they are checked against the new clips
        with replacing_folder(held_out.data) as draft:
            write_directory(draft / "all", placed)
            write_stamp(draft, stamp)
    return Dump.of(held_out, spec, streams)
