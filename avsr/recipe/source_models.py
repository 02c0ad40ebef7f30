"""The other models that a config uses: one to initialise from, and teachers."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from avsr.config import is_config
from avsr.data.directory import stable_ids
from avsr.data.manifest import Split
from avsr.data.overlap import leaked
from avsr.data.streams import VIEWS, View
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.io.stages import file_state, stamp_of
from avsr.recipe.experiment import Experiment
from avsr.recipe.layout import Layout
from avsr.recognizers.config import LM_FOLDER, SavedConfig, is_whisper, read_grammar, read_words
from avsr.recognizers.training_record import TrainingRecord
from avsr.train.config import ExperimentConfig

if TYPE_CHECKING:
    from avsr.recognizers.saved import SavedModel


def prerequisites(experiment: Experiment, waiting: Sequence[str] = ()) -> dict[str, Experiment]:
    """The experiments that must be trained before this one.

    The keys are the views of a late fusion, or else the config names. `waiting` has the tags that
    already depend on this experiment, and detects cycles.
    """
    if experiment.full_tag in waiting:
        raise UserError(f"{experiment.source}: needs itself as a start or a teacher; name another")
    if experiment.is_late_fusion:
        return {view: experiment.restricted_to([view]) for view in ("v", "a")}
    needed, seed = {}, experiment.config.train.seed
    for name in filter(is_config, filter(None, experiment.config.train.source_model_names)):
        beside = experiment.path.parent / name  # as with `base`
        needed[name] = each = Experiment.named(str(beside) if beside.is_file() else name, seed=seed)
        prerequisites(each, [*waiting, experiment.full_tag or ""])
        if each.tag == experiment.tag:
            raise UserError(
                f"--tag {each.tag}: {name} is trained first, under that tag; choose another"
            )
    return needed


def load_named(folder: Path, config: ExperimentConfig) -> "SavedModel":
    """Load a model that `config` names. Its plug-ins are allowed only if `config` uses them too."""
    from avsr.recognizers.saved import SavedModel

    return SavedModel.load(folder, SavedConfig.read(folder).model.plugins <= config.model.plugins)


def teacher_view(folder: Path, asked: View | None) -> View:
    """The view that a teacher reads: `asked`, or else the one with the most streams."""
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
    """A value for fingerprints that changes when the model's weights do."""
    return stamp_of(folder), file_state(folder / "model.safetensors")


def recognition_identity(folder: Path) -> object:
    """A value for fingerprints that changes when the model's transcripts could."""
    if is_whisper(folder):
        return weights_identity(folder)
    search = SavedConfig.read(folder).model_dump(), read_grammar(folder), read_words(folder)
    return weights_identity(folder), stamp_of(folder / LM_FOLDER), search


def seen_by(
    folder: Path, layout: Layout, split: Split, advice: str = "choose another model"
) -> TrainingRecord:
    """The model's training record. Raises `UserError` if it overlaps the split's test data."""
    record = TrainingRecord.read(folder)
    if leak := leaked(layout.data, split, record.has_clip, record.has_speaker):
        raise UserError(f"{folder}: was trained on '{leak}', a test case here; {advice}")
    unlabelled = layout.data / split.name / "unlabelled"
    for key in stable_ids(unlabelled, read_table(unlabelled / "utt2spk", optional=True)):
        if key.rpartition("_")[2] in record.utterances:  # an opaque id ends in the real one's hash
            raise UserError(
                f"{folder}: was trained on the text of '{key}', withheld here; {advice}"
            )
    return record
