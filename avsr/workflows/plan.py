"""Checking a run's options before any long work."""

from collections.abc import Sequence
from pathlib import Path

from avsr.config import dump_yaml
from avsr.errors import UserError
from avsr.files import read_text
from avsr.recognizers.config import SavedConfig
from avsr.text.grammar import Grammar
from avsr.workflows.conditions import NoiseChoice, parse_snrs
from avsr.workflows.experiment import Experiment
from avsr.workflows.layout import Layout


def plan(
    layout: Layout,
    experiments: Sequence[Experiment],
    trains: bool,
    grammar: Path | None,
    snr: str,
    noise: str,
    gpus: int | None,
) -> list[str]:
    """Each experiment's tag. A run that trains nothing may use a model trained on more streams."""
    parse_snrs(snr)
    NoiseChoice(noise)
    if grammar:
        Grammar.read(grammar)
    if gpus:
        from avsr.models.device import choose_device

        choose_device(gpus)
    tags = []
    for experiment in experiments:
        if trains and experiment.config.train.init:
            SavedConfig.read(Path(experiment.config.train.init))
        if trains and (lm := experiment.config.lm) and lm.text:
            read_text(Path(lm.text))
        own = layout.experiment(experiment.tag)
        record = own / "config.yaml"
        if not (record.is_file() and read_text(record) == dump_yaml(experiment.config)):
            _check_parts(experiment)
        falls_back = (
            not (trains or own.exists()) and layout.experiment(experiment.full_tag).exists()
        )
        tags.append(experiment.full_tag if falls_back else experiment.tag)
    if len(set(tags)) < len(tags):
        raise UserError("--config: two configs would share one tag; rename one, or drop --tag")
    return tags


def _check_parts(experiment: Experiment) -> None:
    import torch

    from avsr.models.model import Model
    from avsr.models.registry import build

    size = experiment.config.tokens.nominal_size
    with torch.device("meta"):
        Model(experiment.config, size, source=experiment.source)
        if lm := experiment.config.lm:
            build("language model", lm.model, (size,), experiment.source, "lm.model")
