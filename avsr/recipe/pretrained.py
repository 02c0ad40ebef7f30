"""Saved models that a recipe uses without training them: `--init`, teachers and `--model`.

None of them may have been trained on the test data. A model that is given with `--model` is copied
into an experiment's folder, so that decoding and scoring treat it like any other. That folder's
name is its tag. A split is one train/dev/test division of the corpus.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from avsr.console import log
from avsr.data.directory import read_directory, stable_ids, write_directory
from avsr.data.manifest import Manifest, Split, hash_id
from avsr.data.overlap import leaked
from avsr.data.streams import VIEWS, View
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import read_text, write_text
from avsr.io.cache import cached, file_state, fingerprint, mark_unfinished, stored_fingerprint
from avsr.io.out_folder import check_outside
from avsr.io.outputs import discard, set_aside
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import checked_tag, tag_from
from avsr.recipe.layout import DEV, Layout
from avsr.recognizers.config import (
    LM_FOLDER,
    SavedConfig,
    WhisperConfig,
    is_whisper,
    read_grammar,
    read_words,
)
from avsr.recognizers.model_files import copy_model, model_files
from avsr.recognizers.training_record import TrainingRecord
from avsr.train.config import ExperimentConfig

_ORIGIN = ".origin"  # marks the copy of a given model, and holds the original's name


def allows_plugins(folder: Path, config: ExperimentConfig) -> bool:
    """Whether a saved model may import its third-party code: only if `config` imports it too."""
    return SavedConfig.read(folder).model.plugins <= config.model.plugins


def teacher_view(folder: Path, asked: View | None) -> View:
    """The teacher's input (`v`, `a` or `av`): `asked`, or else the one with the most streams."""
    trained = [view for view in VIEWS if view in SavedConfig.read(folder).streams]
    if asked not in (None, *trained):
        raise UserError(
            f"{folder}: reads only '{','.join(trained)}'; set the teacher's streams to one"
        )
    return asked or trained[-1]


def teacher_streams(teacher: Path | None, student: ExperimentConfig) -> set[str]:
    """The streams that a distillation teacher needs in the student's batches."""
    if not (teacher and student.train.distil):
        return set()
    theirs, view = SavedConfig.read(teacher), teacher_view(teacher, student.train.distil.streams)
    if "video" in VIEWS[view] and theirs.crop != student.crop:
        raise UserError(
            f"{teacher}: reads another crop than this config; set train.distil.streams to 'a'"
        )
    return theirs.model.streams_from(VIEWS[view])


def weights_identity(folder: Path) -> object:
    """A cache key that changes when the model's weights do."""
    return stored_fingerprint(folder), file_state(folder / "model.safetensors")


def recognition_identity(folder: Path) -> object:
    """A cache key that changes when the model's transcripts could."""
    if is_whisper(folder):
        return weights_identity(folder)
    search = SavedConfig.read(folder).model_dump(), read_grammar(folder), read_words(folder)
    return weights_identity(folder), stored_fingerprint(folder / LM_FOLDER), search


def check_no_test_overlap(
    folder: Path, layout: Layout, split: Split, advice: str = "choose another model"
) -> TrainingRecord:
    """Refuse a model that was trained on the split's test data, or return its training record."""
    record = TrainingRecord.read(folder)
    if leak := leaked(layout.data, split, record.has_clip, record.has_speaker):
        raise UserError(f"{folder}: was trained on '{leak}', a test case here; {advice}")
    unlabelled = layout.data / split.name / "unlabelled"
    for key in stable_ids(unlabelled, read_table(unlabelled / "utt2spk", optional=True)):
        if key.rpartition("_")[2] in record.utterances:  # anonymised ids end in the real id's hash
            raise UserError(
                f"{folder}: was trained on the text of '{key}', withheld here; {advice}"
            )
    return record


def given_config(model: Path, language: str | None = None) -> SavedConfig:
    """The config of the `--model`. A Whisper is told the corpus's `language`."""
    if not is_whisper(model):
        return SavedConfig.read(model)
    from avsr.models.hub import read_pretrained_config

    read_pretrained_config(model.as_posix(), "whisper")  # refuses a wrong name before any long work
    return WhisperConfig.naming(model, language)


def pretrained_tag(layout: Layout, model: Path, tag: str | None) -> str:
    """The tag for the model's results. The tag of a trained experiment is refused."""
    given_config(model)
    check_outside(layout.out, model)
    source = model.resolve() if model.exists() else model
    tag = checked_tag(tag) if tag else tag_from([source.name, fingerprint(source)[:6]])
    folder = layout.experiment(tag)
    if source.is_relative_to(folder.resolve()):
        raise UserError(f"{folder}: holds the model that is to be scored; give another --tag")
    trained = [each for each in folder.glob("*/model") if not is_pretrained(each)]
    if trained or any(folder.glob("*/checkpoints")):
        raise UserError(f"{folder}: holds an experiment that was trained here; give another --tag")
    return tag


def is_pretrained(model: Path) -> bool:
    """Whether this model folder is the copy of a given model."""
    return (model / _ORIGIN).is_file()


def copy_given_model(layout: Layout, model: Path, tag: str) -> list[Split]:
    """Copy the model into each split whose test data it was not trained on; return those splits."""
    source = model.resolve()
    files = [(file, file_state(file)) for file in model_files(source)]
    config = given_config(model, Manifest.read(layout.data).language or None)
    inputs = [*files, config.model_dump()] if is_whisper(model) else files
    splits, overlaps = [], []
    for split in Manifest.read(layout.data).splits:
        copy = layout.model(tag, split.name)
        try:
            check_no_test_overlap(model, layout, split, "score it on other test data")
        except UserError as overlap:
            overlaps.append((split.name, overlap))
            for decoding in sorted(copy.with_name("decode").glob("[!.]*")):
                discard(decoding)
            if copy.exists():
                log.warning("%s: the earlier model is kept in %s", copy, set_aside(copy))
            continue
        splits.append(split)
        if not (result := cached(copy, version=1, inputs=inputs)).is_current:
            # The original of an earlier copy may have been deleted since.
            with result.writing(keep_old=True) as draft:
                if is_whisper(model):
                    config.write(draft)
                else:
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
    """The whole corpus's input archives if they exist. Otherwise extract only dev and test sets."""
    needed = (layout.audio if name == "audio" else layout.crops(spec) for name in streams)
    if all(map(stored_fingerprint, needed)):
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
    held_out = layout.held_out
    if not (data := cached(held_out.data, version=1, inputs=placed)).is_current:
        for archives in (held_out.out / "dump").glob("[!.]*"):
            mark_unfinished(archives)  # so that they are checked against the new clips
        with data.writing() as draft:
            write_directory(draft / "all", placed)
    return Dump.of(held_out, spec, streams)
