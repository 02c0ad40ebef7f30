"""Training one model, from its config and the archives of its inputs (`dump`) to its saved folder.

A view is an input combination that the model is trained on: video (`v`), audio (`a`) or `av`.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from avsr.clock import FPS
from avsr.console import log
from avsr.data.config import AugmentConfig
from avsr.data.example import ExampleStore
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.cache import Cached
from avsr.io.outputs import discard_file
from avsr.models.config import ModelConfig
from avsr.parallel import run_on_gpus
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import Experiment
from avsr.recipe.features import STATISTICS
from avsr.recipe.pretrained import allows_plugins, teacher_view
from avsr.recipe.training_sets import TrainingSets, report_failed
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.training_record import TrainingRecord
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import ExperimentConfig, TrainConfig
from avsr.train.distributed import Ranks
from avsr.train.launch import Work, on_ranks, useful_cpu_processes

if TYPE_CHECKING:
    from avsr.models.model import Model
    from avsr.train.distillation import Teacher
    from avsr.train.units import Features, Units


@dataclass(frozen=True)
class TrainingRun:
    """Everything that one training needs. It is pickled to each GPU's process.

    `features` is the folder of `tokens.txt` and the audio statistics. `init` and `teacher` are
    saved models to initialise from and to distil from.
    """

    experiment: Experiment
    sets: TrainingSets
    dump: Dump
    features: Path
    synthetic: bool
    init: Path | None
    teacher: Path | None

    def train(self, result: Cached, record: TrainingRecord, gpus: int | None, nodes: int) -> None:
        """Train, or resume, and save the model as `result`. An earlier model there is renamed."""
        if not self.experiment.config.train.epochs:
            gpus, nodes = 0, 1
        work = partial(self._train_on_rank, result, record)
        run_on_gpus(partial(self._start_ranks, work, gpus, nodes), gpus, nodes)

    def _start_ranks(self, work: Work, gpus: int | None, nodes: int) -> None:
        settings, cpu_processes = self.experiment.config.train, 1
        if settings.epochs and not gpus:
            parameters = count_parameters(self.experiment)
            if self.teacher:  # its weights are float32
                parameters += (self.teacher / "model.safetensors").stat().st_size // 4
            batch_size = settings.batch_size
            if settings.batch_frames:
                longest = self.dump.store.frames.of(self.sets.train.ids).max(initial=1)
                batch_size = int(
                    settings.batch_frames // min(longest, settings.max_frames or longest)
                )
            cpu_processes = useful_cpu_processes(parameters, batch_size)
        on_ranks(work, gpus, nodes, cpu_processes)

    def _train_on_rank(self, result: Cached, record: TrainingRecord, ranks: Ranks) -> None:
        from avsr.recognizers.saved import SavedModel

        if result.is_current:  # Slurm restarted the job after the model was saved
            return
        config, views, store = self.experiment.config, self.experiment.views, self.dump.store
        beside = result.folder.with_name
        checkpoint, logs = (
            beside("checkpoints") / f"{result.fingerprint}.ckpt",
            beside("tensorboard"),
        )
        model, tokenizer, teacher = self._build(resuming=checkpoint.exists())
        has_ctc = any(head.kind == "ctc" for head in model.heads.values())
        sets, failed = self.sets.usable(store, config, tokenizer if has_ctc else None)
        if not ranks.rank:
            report_failed(failed, beside("failed"))
        if not sets.train:
            raise UserError(
                f"{result.folder}: no training clip can be used; see the list of failed clips"
            )
        size = sum(weight.numel() for weight in model.parameters())
        log.info(
            "%s: %.2f M parameters, streams %s, %d training and %d dev clips",
            *(self.experiment.tag, size / 1e6, ",".join(views)),
            *(len(sets.train) + len(sets.unlabelled), len(sets.dev)),
        )
        layer = None
        if self.init and (name := config.train.masked_prediction.features):
            layer = partial(self._layer_to_cluster, self.init, name, ranks)
        history = fit_model(
            model, tokenizer, config, views, sets, store, ranks, checkpoint, logs, teacher, layer
        )
        if ranks.rank:
            return
        saved = SavedConfig.of(config, streams=views, synthetic=self.synthetic)
        model.config = without_local_paths(model.config)
        with result.writing(keep_old=True) as draft:
            words = Counter(word for text in self.sets.train.texts() for word in text.split())
            SavedModel(saved, model, tokenizer, words=words).save(draft)
            write_text(draft / "history.json", json.dumps(history, indent=1) + "\n")
            record.write(draft)
        discard_file(checkpoint)

    def _layer_to_cluster(self, init: Path, name: str, ranks: Ranks) -> "Features":
        """Load the model `init`, to compute its output `name`."""
        from avsr.recognizers.saved import SavedModel
        from avsr.train.units import layer_features

        saved = SavedModel.load(init, allows_plugins(init, self.experiment.config))
        return layer_features(saved.model, name, saved.config.streams[-1], ranks.device)

    def _build(self, resuming: bool) -> tuple["Model", Tokenizer, "Teacher | None"]:
        """Build the model, tokenizer and teacher. When resuming, the weights are left unset."""
        import torch
        from safetensors.torch import load_file

        from avsr.models.model import Model
        from avsr.models.parts import Frontend
        from avsr.recognizers.saved import SavedModel
        from avsr.recognizers.weights import Uninitialised
        from avsr.train.distillation import Teacher
        from avsr.train.initialise import initialise, starting_tokenizer

        config, texts = self.experiment.config, self.sets.train.texts()
        tokenizer = Tokenizer.load(config.tokens, self.features)
        if config.train.pseudo_labels or config.train.words:  # these change the training text
            tokenizer = Tokenizer.fit(config.tokens, texts)
        saved, saved_teacher = (
            x and SavedModel.load(x, allows_plugins(x, config)) for x in (self.init, self.teacher)
        )
        # A word classifier that is fine-tuned takes its classes from the new data, not from `init`.
        classifies = config.model.classifies_words
        if source_model := saved_teacher or (None if classifies and config.train.epochs else saved):
            tokenizer = starting_tokenizer(tokenizer, source_model, texts)
        torch.manual_seed(config.train.seed)
        with Uninitialised() if resuming else nullcontext():
            model = Model(config, len(tokenizer), source=self.experiment.source)
        teacher = None
        if self.teacher and saved_teacher and (distil := config.train.distil):
            if tokenizer.tokens != saved_teacher.tokenizer.tokens:
                raise UserError(f"{self.teacher}: has other tokens than this config; match them")
            view = teacher_view(self.teacher, distil.streams)
            teacher = Teacher(saved_teacher.model, view, model, distil)
        if resuming:
            return model, tokenizer, teacher
        if "audio" in model.inputs:
            model.inputs["audio"].load_state_dict(load_file(self.features / STATISTICS))
        for frontend in model.frontends.values():
            assert isinstance(frontend, Frontend)
            frontend.load_pretrained()
        if saved:
            initialise(config, model, tokenizer, saved)
        return model, tokenizer, teacher


def fit_model(
    model: "Model",
    tokenizer: Tokenizer,
    config: ExperimentConfig,
    views: Sequence[View],
    sets: TrainingSets,
    store: ExampleStore,
    ranks: Ranks,
    checkpoint: Path,
    logs: Path,
    teacher: "Teacher | None" = None,
    load_features: "Callable[[], Features] | None" = None,
) -> list[dict[str, float]]:
    """Train `model` in place on the examples of `sets`, and return each epoch's metrics.

    `store` may hold the examples in archives or in memory. See `avsr.train.loop.fit` for `ranks`,
    `checkpoint` and `logs`. Masked prediction clusters the features that `load_features` gives, or
    else MFCCs. It is called only if no other process or earlier run has stored the clusters.
    """
    from avsr.data.loading import Batches
    from avsr.train.loop import fit
    from avsr.train.objective import Objective
    from avsr.train.recognition import Recognition

    if not config.train.epochs:
        return []
    train, dev, unlabelled = sets
    with ExitStack() as stack:
        units = None
        if heads := [head for head in model.heads.values() if head.kind == "masked_units"]:
            from avsr.train.units import cepstra, cluster_frames, stored_units

            def cluster() -> "Units":
                features = load_features() if load_features else cepstra
                count, seed = min(cast(int, head.classes) for head in heads), config.train.seed
                return cluster_frames(store, train + unlabelled, dev, features, count, seed)

            units = stack.enter_context(stored_units(checkpoint.with_suffix(".npz"), cluster))
        batches = partial(
            Batches,
            store=store,
            tokenizer=tokenizer,
            streams=model.streams,
            units=units,
            masking=None if units is None else config.train.masked_prediction,
            head_targets=model.head_targets,
        )
        clean = teacher.streams if teacher else ()
        task = Recognition(
            Objective(model, views, config.augment, teacher),
            batches(train, augment=config.augment, unlabelled=unlabelled, clean_streams=clean),
            batches(dev, augment=AugmentConfig()),
        )
        _check_limits(config.train, task.train_set.lengths)
        return fit(task, config.train, ranks, checkpoint, logs)


def count_parameters(experiment: Experiment) -> int:
    """The model's approximate size. It is built without weights, which also checks its options."""
    import torch

    from avsr.models.model import Model
    from avsr.recognizers.weights import Uninitialised

    config = experiment.config
    # A random draw on the meta device would import torch's compiler, which doubles the time.
    with torch.device("meta"), Uninitialised():
        model = Model(config, config.tokens.nominal_size, source=experiment.source)
    return sum(weight.numel() for weight in model.parameters())


def without_local_paths(config: ModelConfig) -> ModelConfig:
    """Shorten the path of any pretrained weights to its last part.

    A saved model holds those weights itself, and the path could reveal the user's name when the
    model is shared.
    """
    values = config.model_dump()
    for frontend in values["frontends"].values():
        pretrained = frontend.get("pretrained")
        options, key = (
            (pretrained, "name") if isinstance(pretrained, dict) else (frontend, "pretrained")
        )
        if isinstance(name := options.get(key), str) and Path(name).expanduser().exists():
            options[key] = Path(name).name
    return ModelConfig.model_validate(values)


def _check_limits(config: TrainConfig, frames: np.ndarray) -> None:
    """Warn of the clips that the length limits leave out, and refuse limits that leave none."""
    limits = [limit or int(frames.max()) for limit in config.epoch_frame_limits(len(frames))]
    if min(limits) < frames.min():
        key = "max_frames" if min(limits) == config.max_frames else "curriculum"
        raise UserError(
            f"train.{key}: no clip has {min(limits)} frames or fewer; "
            f"raise the limit to {frames.min()} at least"
        )
    if len(long := frames[frames > max(limits)]):
        key = "max_frames" if max(limits) == config.max_frames else "curriculum, in every epoch"
        log.warning(
            "%d of %d training clips (%.1f of %.1f h) have over %d frames and are left out "
            "(train.%s)",
            *(len(long), len(frames), long.sum() / FPS / 3600, frames.sum() / FPS / 3600),
            *(max(limits), key),
        )
