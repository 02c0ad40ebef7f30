"""Stage 3 of a recipe: deciding which models need training, and training them in order.

An experiment is a config and its folder `exp/<tag>`. It has one model for each split (division into
train, dev and test). A model is retrained only if the fingerprint (hash) of its inputs changes.
`avsr.recipe.training_run` trains a single model.
"""

from collections.abc import Sequence
from pathlib import Path

from avsr.config import dump_yaml, is_config, shipped_configs
from avsr.console import log
from avsr.data.manifest import Manifest, Split
from avsr.data.noise import noise_files, noise_hash
from avsr.data.overlap import check_disjoint
from avsr.data.table import read_table
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.files import read_text, write_text
from avsr.io.cache import Cached, cached, file_state, stored_fingerprint
from avsr.parallel import one_gpu
from avsr.recipe.dump import Dump
from avsr.recipe.experiment import Experiment
from avsr.recipe.features import tokens_and_statistics
from avsr.recipe.language_model import train_language_model
from avsr.recipe.late_fusion import fuse_experiments
from avsr.recipe.layout import Layout
from avsr.recipe.pretrained import check_no_test_overlap, teacher_streams, weights_identity
from avsr.recipe.pseudo_labels import Labeller, check_labelling, label_directory
from avsr.recipe.training_run import TrainingRun
from avsr.recipe.training_sets import TrainingSets
from avsr.recognizers.config import LM_FOLDER, SavedConfig, write_grammar
from avsr.recognizers.model_files import copy_model
from avsr.recognizers.source import find_model
from avsr.recognizers.training_record import TrainingRecord
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import EXECUTION_KEYS

_CONFIG_PATH = ".config_path"  # in an experiment's folder, it holds the path of the config file


def train(
    layout: Layout,
    experiment: Experiment,
    grammar_file: Path | None,
    gpus: int | None = None,
    nodes: int = 1,
) -> None:
    """Bring the experiment's model for each split up to date, after any that it depends on."""
    _Stage3(layout, grammar_file, gpus, nodes).train(experiment)


class _Stage3:
    """The options of one `avsr train` command, which its experiments and their teachers share."""

    def __init__(
        self, layout: Layout, grammar_file: Path | None, gpus: int | None, nodes: int
    ) -> None:
        self.layout, self.manifest = layout, Manifest.read(layout.data)
        self.gpus, self.nodes, self.one_gpu = gpus, nodes, one_gpu(gpus)
        self.grammar_file = grammar_file
        self.grammar = Grammar.read(grammar_file) if grammar_file else None

    def train(self, experiment: Experiment) -> None:
        check_tag_is_free(self.layout, experiment)
        for split in self.manifest.splits:
            if labels := experiment.config.train.pseudo_labels:
                check_labelling(labels, self.layout.data / split.name / "unlabelled")
        needed = prerequisites(experiment)
        for each in needed.values():
            self.train(each)
        if experiment.is_late_fusion:
            # The config is the user's own, so any plug-in code that it names may be imported.
            tags = needed["v"].tag, needed["a"].tag, experiment.tag
            fuse_experiments(self.layout, *tags, self.one_gpu, allow_plugins=True)
        else:
            for split in self.manifest.splits:
                models = {name: self.layout.model(x.tag, split.name) for name, x in needed.items()}
                self._fit(experiment, split, models)
        folder = self.layout.experiment(experiment.tag)
        write_text(folder / "config.yaml", dump_yaml(experiment.config))
        write_text(folder / _CONFIG_PATH, str(experiment.path))

    def _fit(self, experiment: Experiment, split: Split, models: dict[str, Path]) -> None:
        """Train one split's model if its inputs have changed, and then its language model.

        `models` has the folders of the prerequisite models, by config name.
        """
        layout, config, settings = self.layout, experiment.config, experiment.config.train
        check_disjoint(layout.data, split)
        folder = layout.model(experiment.tag, split.name)
        sources = init, teacher, label_teacher, aligner = tuple(
            (models.get(name) or find_model(name)) if name else None
            for name in settings.source_model_names
        )
        streams = experiment.streams | teacher_streams(teacher, config)
        if config.model.predicts_audio_units:
            streams.add("audio")  # the head's targets are clusters of audio frames
        dump = Dump.of(layout, config.crop, streams)
        features = tokens_and_statistics(layout, split.name, config)
        sets = TrainingSets.read(layout.data / split.name, config)
        if self.grammar:
            tokenizer = Tokenizer.load(config.tokens, features)
            _check_grammar(self.grammar, self.grammar_file, sets.train, tokenizer)
        record = TrainingRecord()
        for source_model in filter(None, sources):
            record |= check_no_test_overlap(source_model, layout, split)
        if label_teacher:
            language = self.manifest.language
            labeller = Labeller(config, label_teacher, self.grammar, self.one_gpu, language)
            source = layout.data / split.name / "unlabelled"
            labels = folder.with_name("pseudo_labels")
            sets = sets.with_labels(label_directory(labeller, aligner, layout, source, labels))
        noise_folder = config.augment.noise_folder
        noises = list(map(noise_hash, noise_files(Path(noise_folder)))) if noise_folder else []
        inputs = (
            config.model_dump(
                mode="json", exclude={"search": True, "lm": True, "train": EXECUTION_KEYS}
            ),
            sets.digests,
            dump.fingerprints,
            self.manifest.synthetic,
            init and file_state(init / "model.safetensors"),
            teacher and weights_identity(teacher),
            noises,
        )
        result = cached(folder, version=1, inputs=inputs)
        current = result.is_current
        if not current and not _reuse_weights(layout, split, result, config.lm is not None):
            clips = sets.train + sets.dev + sets.unlabelled
            speakers = dict(zip(clips.stable_ids(), clips.speakers(), strict=True))
            record |= TrainingRecord.of(speakers, noises)
            synthetic = self.manifest.synthetic
            run = TrainingRun(experiment, sets, dump, features, synthetic, init, teacher)
            run.train(result, record, self.gpus, self.nodes)
        log.info("model: %s%s", folder, ", up to date" if current else "")
        # The search, the grammar and the language model can change without retraining.
        SavedConfig.read(folder).model_copy(update={"search": config.search}).write(folder)
        write_grammar(folder, self.grammar)
        train_text, dev_text = sets.train.texts(), sets.dev.texts()
        tests = (read_table(layout.test_set(split.name, x) / "text") for x in split.protocols)
        test_text = [text for test in tests for text in test.values()] if config.lm else []
        train_language_model(
            config.lm, folder, train_text, dev_text, settings.seed, self.one_gpu, test_text
        )


def prerequisites(experiment: Experiment, waiting: Sequence[str] = ()) -> dict[str, Experiment]:
    """The experiments that must be trained before this one.

    For late fusion these are the video and audio models, keyed `v` and `a`. Otherwise they are the
    initial model and the teachers, keyed by config name. `waiting` has the tags that already depend
    on this experiment, and detects cycles.
    """
    if experiment.full_tag in waiting:
        raise UserError(
            f"{experiment.source}: needs itself as its initial model or teacher; name another"
        )
    if experiment.is_late_fusion:
        return {view: experiment.restricted_to([view]) for view in ("v", "a")}
    needed, seed = {}, experiment.config.train.seed
    for name in filter(is_config, filter(None, experiment.config.train.source_model_names)):
        beside = experiment.path.parent / name  # look beside this config file first
        needed[name] = each = Experiment.named(str(beside) if beside.is_file() else name, seed=seed)
        prerequisites(each, [*waiting, experiment.full_tag or ""])
        if each.tag == experiment.tag:
            raise UserError(
                f"--tag {each.tag}: {name} is trained first, under that tag; choose another"
            )
    return needed


def check_tag_is_free(layout: Layout, experiment: Experiment) -> None:
    """Refuse a config file whose tag already belongs to another file of the same name."""
    record = layout.experiment(experiment.tag) / _CONFIG_PATH
    if experiment.full_tag and record.is_file() and experiment.path.stem not in shipped_configs():
        other = Path(read_text(record))
        if other != experiment.path and other.is_file():
            raise UserError(f"{record.parent}: is the experiment of {other}; give this one a --tag")


def _reuse_weights(layout: Layout, split: Split, result: Cached, with_lm: bool) -> bool:
    """Copy the model of another experiment with the same fingerprint; return whether one exists."""
    for other in sorted(layout.experiment("").glob("*")):
        model = layout.model(other.name, split.name)
        if stored_fingerprint(model) == result.fingerprint:
            log.info("taking the weights of %s, which were trained in the same way", model)
            with result.writing(keep_old=True) as draft:
                copy_model(model, draft, without=["grammar.txt", *[LM_FOLDER] * (not with_lm)])
            return True
    return False


def _check_grammar(
    grammar: Grammar, file: Path | None, utterances: Utterances, tokenizer: Tokenizer
) -> None:
    for row, text in enumerate(utterances.texts()):
        if not grammar.accepts(text):
            raise UserError(
                f"{file}: does not allow '{text}', the text of {utterances[row].id}; correct it"
            )
    words = [word for slot in grammar.slots.values() for word in slot]
    if unknown := [word for word in words if not tokenizer.spell(word)]:
        log.warning("%s: no training clip has these words: %s", file, " ".join(unknown))
