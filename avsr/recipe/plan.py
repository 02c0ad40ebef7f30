"""Checking a recipe's options before any long work, and choosing its tags (folders in `exp/`)."""

from collections.abc import Sequence
from pathlib import Path

from avsr.config import is_config, read_yaml, shipped_configs, validate
from avsr.console import log
from avsr.data.noise import noise_files
from avsr.errors import UserError
from avsr.files import read_text
from avsr.recipe.experiment import Experiment, choose_views, is_search_override
from avsr.recipe.layout import Layout
from avsr.recipe.pretrained import given_config, pretrained_tag
from avsr.recipe.train import check_tag_is_free, prerequisites
from avsr.recipe.training_run import count_parameters
from avsr.recognizers.config import SavedConfig, is_whisper, read_grammar
from avsr.recognizers.source import find_model
from avsr.slurm.options import parse_options
from avsr.text.grammar import Grammar
from avsr.train.config import ExperimentConfig


def plan(
    layout: Layout,
    experiments: Sequence[Experiment],
    trains: bool,
    grammar: Path | None,
) -> list[str]:
    """Check the experiments, and return each one's tag.

    If the run skips training, the tag may be that of an existing model with more input streams,
    such as an audio-visual model that is to be tested on video alone.
    """
    sentences = Grammar.read(grammar) if grammar else None
    tags = []
    for experiment in experiments:
        record = layout.experiment(experiment.tag) / "config.yaml"
        current = record.is_file() and _records_config(record, experiment.config)
        if not current:
            _check_parts(experiment)
        if trains:
            _check_training(layout, experiment)
            tags.append(experiment.tag)
            continue
        if record.is_file() and experiment.full_tag and not current:
            if experiment.path not in shipped_configs().values():
                raise UserError(f"{experiment.path}: changed since stage 3; rerun with --stage 3")
            # A built-in config may have changed in an avsr upgrade, so this is only a warning.
            log.warning("%s: changed since stage 3; using the model of %s", experiment.path, record)
        tags.append(_trained_tag(layout, experiment))
        for model in layout.experiment(tags[-1]).glob("*/model"):
            if sentences and read_grammar(model) != sentences:
                raise UserError(f"{grammar}: changed since stage 3; rerun with --stage 3")
    return tags


def plan_pretrained(
    layout: Layout, model: Path, tag: str | None, overrides: Sequence[str], streams: str | None
) -> str:
    """Check the options of a run that only scores the pretrained `--model`, and return its tag."""
    for each in overrides:
        if not is_search_override(each):
            raise UserError(f"--set {each}: --model trains nothing; set only keys of 'search'")
    choose_views(given_config(model).streams, streams, model)
    return pretrained_tag(layout, model, tag)


def check_machines(gpus: int | None, nodes: int, slurm: Sequence[str]) -> None:
    """Check the GPU and Slurm options. `slurm` has the sbatch options of each kind of job."""
    for options in slurm:
        parse_options(options)
    if gpus and not slurm:
        from avsr.models.device import choose_device

        if nodes > 1:
            raise UserError(f"--num-nodes {nodes}: needs Slurm; set backend=slurm in cmd.sh")
        choose_device(gpus)


def _records_config(record: Path, config: ExperimentConfig) -> bool:
    """Whether the file `record` equals `config`. A key that it lacks counts as its default."""
    try:
        recorded = validate(ExperimentConfig, read_yaml(record), record)
    except UserError:
        return False
    return recorded.model_dump(mode="json") == config.model_dump(mode="json")


def _trained_tag(layout: Layout, experiment: Experiment) -> str:
    tags = filter(None, [experiment.tag, experiment.full_tag])
    return next((tag for tag in tags if layout.experiment(tag).exists()), experiment.tag)


def _check_training(layout: Layout, experiment: Experiment) -> None:
    check_tag_is_free(layout, experiment)
    for name in filter(None, experiment.config.train.source_model_names):
        if not (is_config(name) or is_whisper(name)):
            SavedConfig.read(find_model(name))
    for each in prerequisites(experiment).values():
        _check_training(layout, each)
    if folder := experiment.config.augment.noise_folder:
        noise_files(Path(folder))
    if (lm := experiment.config.lm) and lm.text:
        read_text(Path(lm.text))


def _check_parts(experiment: Experiment) -> None:
    """Build the networks without allocating weights, which validates each module's options."""
    import torch

    from avsr.models.registry import build
    from avsr.recognizers.weights import Uninitialised

    for each in prerequisites(experiment).values():
        _check_parts(each)
    if experiment.is_late_fusion:
        return
    count_parameters(experiment)
    if lm := experiment.config.lm:
        size = experiment.config.tokens.nominal_size
        with torch.device("meta"), Uninitialised():
            build("language model", lm.model, (size,), experiment.source, "lm.model")
