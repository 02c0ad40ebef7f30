"""The commands that list, describe, import, export and fuse models.

A saved model is a folder with a config, weights and a tokenizer. A tag is the name of an
experiment's folder in `exp/`. Streams are `v` (video), `a` (audio) or `av` (both).
"""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from avsr.cli import options as o
from avsr.errors import UserError, suggest
from avsr.io.outputs import check_free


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


def models(as_json: o.AsJson = False) -> None:
    """The models that --model takes by name, with their licences and published scores."""
    from avsr.recognizers.named.listing import list_models, table

    rows = list_models()
    print(json.dumps(rows, ensure_ascii=False) if as_json else table(rows))


def import_checkpoint(
    file: Annotated[Path, Argument(help="A .pt, .pth, .pth.tar, .ckpt or .safetensors file.")],
    out: Annotated[Path, Option(metavar="DIR", help="The saved model to make.")],
    tokens: Annotated[
        Path | None,
        Option(
            metavar="UNITS.txt",
            help="Its unigram5000_units.txt or 500WordsSortedList.txt. "
            "Default: the tokens in it or in its model.json.",
        ),
    ] = None,
    config: Annotated[
        Path | None,
        Option(metavar="FILE.json", help="Its settings, where the weights do not tell them."),
    ] = None,
    lm: Annotated[
        Path | None,
        Option(metavar="FILE", help="Its language model, with that one's model.json beside it."),
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="NAME", help="Decode as this model of avsr models was published."),
    ] = None,
) -> None:
    """Turn a checkpoint of Auto-AVSR, AV-HuBERT, MS-TCN or DC-TCN into a saved model."""
    from avsr.recognizers.named.catalogue import named_models

    named = named_models()
    if like is not None and like not in named:
        raise UserError(f"--like {like}: no such model; {suggest(like, named)}")
    from avsr.recognizers.importing.importer import import_checkpoint

    import_checkpoint(file, tokens, out, config, lm, named[like].search if like else None)


def export(
    model: Annotated[str, Argument(help="A saved model's folder, or a model's name.")],
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    streams: Annotated[
        Literal["v", "a", "av"] | None, Option(help="Default: all that it was trained on.")
    ] = None,
    overwrite: o.Overwrite = False,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Write a model's frontends, encoder and CTC or classifier head as ONNX."""
    if out.is_dir() or out.suffix.lower() != ".onnx":
        raise UserError(f"--out {out}: give the name of a file that ends in .onnx")
    check_free(out, overwrite)
    from avsr.recognizers.exporting.export import export
    from avsr.recognizers.source import find_model

    difference = export(find_model(model), out, streams, allow_plugins)
    print(f"{out}: in onnxruntime, its log-probabilities are within {difference:.1g} of torch's")


def fuse(
    video_tag: Annotated[str, Argument(help="The experiment in exp/ that reads the lips.")],
    audio_tag: Annotated[str, Argument(help="The experiment in exp/ that reads the sound.")],
    tag: Annotated[str, Option(help="The folder in exp/ to make.")],
    out: o.Out = Path(),
    gpus: o.Gpus = None,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Fuse two trained models in the search, with a weight chosen on the dev set."""
    from avsr.recipe.late_fusion import fuse_experiments
    from avsr.recipe.layout import Layout

    with Layout(out).lock() as layout:
        fuse_experiments(layout, video_tag, audio_tag, tag, gpus, allow_plugins)
