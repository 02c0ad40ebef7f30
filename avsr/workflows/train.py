"""Stage 3: which splits need a model trained, and what is kept beside the weights."""

import shutil
from pathlib import Path

from avsr.config import dump_yaml, shipped_configs
from avsr.console import log
from avsr.data.directory import Utterance, read_directory, read_table
from avsr.data.manifest import Manifest, Split, check_disjoint, leaked
from avsr.errors import UserError
from avsr.files import read_text, write_text
from avsr.recognizers.config import SavedConfig, write_grammar
from avsr.stages import file_state, fingerprint, producing, stamp_of
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import Tokenizer
from avsr.workflows.dump import Dump
from avsr.workflows.experiment import Experiment
from avsr.workflows.features import fitted
from avsr.workflows.language_model import train_language_model
from avsr.workflows.layout import Layout
from avsr.workflows.training_run import TrainingRun

_SOURCE = ".config_path"


def train(
    layout: Layout, experiment: Experiment, grammar_file: Path | None, gpus: int | None = None
) -> None:
    manifest, config = Manifest.read(layout.data), experiment.config
    grammar = Grammar.read(grammar_file) if grammar_file else None
    check_tag_is_free(layout, experiment)
    for split in manifest.splits:
        check_disjoint(layout.data, split)
        train_set, dev_set = (
            read_directory(layout.data / split.name / x) for x in ("train", "dev")
        )
        dump = Dump.of(layout, config.crop, experiment.streams)
        features = fitted(layout, split.name, config)
        if grammar:
            _check_grammar(
                grammar, grammar_file, train_set, Tokenizer.load(config.tokens, features)
            )
        init = Path(config.train.init) if config.train.init else None
        seen = _seen_by(init, layout, split) | {x.id: x.speaker for x in train_set + dev_set}
        stamp = fingerprint(
            config.model_dump(mode="json", exclude={"search", "lm"}),
            [[(x.id, x.speaker, x.text, x.words) for x in each] for each in (train_set, dev_set)],
            dump.stamps,
            manifest.synthetic,
            init and file_state(init / "model.safetensors"),
        )
        folder = layout.model(experiment.tag, split.name)
        current = stamp_of(folder) == stamp
        if not (current or _copy_twin(layout, split, folder, stamp)):
            run = TrainingRun(experiment, train_set, dev_set, dump, features, manifest.synthetic)
            run.produce(folder, stamp, seen, gpus)
        log.info("model: %s%s", folder, ", up to date" if current else "")
        # None of these bears on the weights.
        SavedConfig.read(folder).model_copy(update={"search": config.search}).write(folder)
        write_grammar(folder, grammar)
        train_text, dev_text = ([x.text for x in each] for each in (train_set, dev_set))
        train_language_model(config.lm, folder, train_text, dev_text, config.train.seed, gpus)
    write_text(layout.experiment(experiment.tag) / "config.yaml", dump_yaml(config))
    write_text(layout.experiment(experiment.tag) / _SOURCE, str(experiment.path))


def check_tag_is_free(layout: Layout, experiment: Experiment) -> None:
    """Two config files of one name would take turns to overwrite one experiment."""
    record = layout.experiment(experiment.tag) / _SOURCE
    if experiment.full_tag and record.is_file() and experiment.path.stem not in shipped_configs():
        other = Path(read_text(record))
        if other != experiment.path and other.is_file():
            raise UserError(f"{record.parent}: is the experiment of {other}; give this one a --tag")


def _copy_twin(layout: Layout, split: Split, folder: Path, stamp: str) -> bool:
    """Take the weights of an experiment that differs in nothing that bears on them."""
    for other in sorted(layout.experiment("").glob("*")):
        if stamp_of(twin := layout.model(other.name, split.name)) == stamp:
            log.info("taking the weights of %s, which were trained in the same way", twin)
            with producing(folder, stamp) as draft:
                shutil.copytree(twin, draft, dirs_exist_ok=True)
            return True
    return False


def _seen_by(init: Path | None, layout: Layout, split: Split) -> dict[str, str]:
    """The utterances and speakers that the starting model was trained on, as far as it says."""
    seen = read_table(init / "utt2spk") if init and (init / "utt2spk").exists() else {}
    if leak := leaked(layout.data, split, seen):
        raise UserError(f"{init}: was trained on '{leak}', a test case here; choose another --init")
    return seen


def _check_grammar(
    grammar: Grammar, file: Path | None, utterances: list[Utterance], tokenizer: Tokenizer
) -> None:
    for utterance in utterances:
        if not grammar.accepts(utterance.text):
            raise UserError(
                f"{file}: does not allow '{utterance.text}', the text of {utterance.id}; correct it"
            )
    words = [word for slot in grammar.slots.values() for word in slot]
    if unknown := [word for word in words if not tokenizer.spell(word)]:
        log.warning("%s: no training clip has these words: %s", file, " ".join(unknown))
