"""Commands about configs and saved models."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avsr.cli import options as o
from avsr.errors import UserError


def info(
    config: Annotated[str, Argument(help="A config in conf/, or a YAML file.")],
    overrides: o.Overrides = None,
    streams: o.Streams = None,
    as_json: o.AsJson = False,
) -> None:
    """A model's layers, parameters and GMAC."""
    from avsr.models.summary import summarise
    from avsr.recipe.experiment import Experiment

    experiment = Experiment.named(config, overrides or (), streams)
    if experiment.is_late_fusion:
        raise UserError("late fusion is two models; see each with --streams v and --streams a")
    summary = summarise(experiment.config, experiment.source)
    print(json.dumps(summary.as_dict()) if as_json else summary.table())


def import_checkpoint(
    file: Annotated[Path, Argument(help="A .pth, .pth.tar or .ckpt file.")],
    tokens: Annotated[
        Path,
        Option(metavar="UNITS.txt", help="Its unigram5000_units.txt or 500WordsSortedList.txt."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The saved model to make.")],
    config: Annotated[
        Path | None,
        Option(metavar="FILE.json", help="Its settings, where the weights do not tell them."),
    ] = None,
) -> None:
    """Turn a checkpoint of Auto-AVSR, MS-TCN or DC-TCN into a saved model."""
    from avsr.recognizers.importing.importer import import_checkpoint

    import_checkpoint(file, tokens, out, config)
