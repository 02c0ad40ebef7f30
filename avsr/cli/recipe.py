"""The commands that run a recipe's stages, as in ESPnet. Their docstrings are the `--help` text.

The stages are 1 `roi` (mouth crops), 2 `features`, 3 `train`, 4 `decode` and 5 `report`. A tag
names an experiment's folder in `exp/`. A split is one division of the corpus into train, dev and
test sets. A `Layout` holds the paths of `data/`, `dump/` and `exp/` under `--out`.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from avsr.cli import options as o
from avsr.errors import UserError
from avsr.io.outputs import check_free

if TYPE_CHECKING:
    from avsr.recipe.experiment import Experiment
    from avsr.recipe.layout import Layout


def run(
    script: Annotated[Path, Option(help="The script that holds the stages: tools/recipe.sh.")],
    folder: Annotated[Path, Option(help="The recipe's folder, which holds its cmd.sh.")],
    corpus_name: Annotated[str, Option(help="The corpus, as avsr prepare names it.")],
    config: Annotated[str, Option(help="The default config.")],
    gpu_config: Annotated[str, Option(help="The default for the complete corpus on a GPU.")],
    demo_config: Annotated[str, Option(help="The default for the demo.")],
    grammar: Annotated[str, Option(help="A grammar file for the trained model.")] = "",
    corpus_options: Annotated[str, Option(help="The recipe's own options of stage 0.")] = "",
    after_demo: Annotated[str, Option(help="The advice that is printed after the demo.")] = "",
    slurm: o.SlurmOfEachJob = None,
    arguments: Annotated[list[str] | None, Argument(help="After --, those of run.sh.")] = None,
) -> None:
    """Run a recipe's stages. Its run.sh calls this for you."""
    from subprocess import CalledProcessError

    from avsr.recipe.driver import Recipe, run_recipe
    from avsr.recipe.run_options import RunOptions

    options = RunOptions.parse(arguments or (), corpus_options.split())
    defaults = config, gpu_config, demo_config
    recipe = Recipe(script, folder, corpus_name, *defaults, grammar, after_demo, slurm or ())
    try:
        run_recipe(recipe, options)
    except CalledProcessError as failure:  # the command has printed its own message
        status = failure.returncode
        raise Exit(status if status > 0 else 128 - status) from None


def plan(
    out: o.Out = Path(),
    config: o.Configs = o.CONFIG,
    overrides: o.Overrides = None,
    streams: o.Streams = None,
    seed: o.Seed = None,
    tag: o.Tag = None,
    init: o.Init = None,
    grammar: o.GrammarFile = None,
    snr: o.Snr = o.SNR,
    noise: o.Noise = None,
    damage: o.Damage = None,
    on: o.On = "test",
    gpus: o.Gpus = None,
    nodes: o.Nodes = 1,
    slurm: o.SlurmOfEachJob = None,
    model: o.GivenModel = None,
    trains: Annotated[bool, Option(help="Whether the run includes stage 3.")] = True,
) -> None:
    """Check a run's options and print the tag of each config."""
    from avsr.recipe.conditions import Conditions
    from avsr.recipe.experiment import init_overrides
    from avsr.recipe.layout import Layout
    from avsr.recipe.plan import check_machines, plan, plan_pretrained
    from avsr.recognizers.source import find_model

    overrides = [*(overrides or ()), *init_overrides(init)]
    Conditions.parse(snr, noise or o.NOISE, damage or ())
    check_machines(gpus, nodes, slurm or ())
    if model:
        print(plan_pretrained(Layout(out), find_model(model), tag, overrides, streams))
        return
    experiments = _experiments(config, overrides, streams, seed, tag)
    print(*plan(Layout(out), experiments, trains, grammar), sep="\n")


def _experiments(
    configs: str,
    overrides: list[str] | None,
    streams: str | None,
    seed: int | None = None,
    tag: str | None = None,
) -> list["Experiment"]:
    from avsr.recipe.experiment import Experiment

    names = [configs] if Path(configs).is_file() else configs.split(",")  # a path may hold a comma
    experiments = [Experiment.named(name, overrides or (), streams, seed, tag) for name in names]
    if len({each.tag for each in experiments}) < len(experiments):
        raise UserError("--config: two configs would share one tag; rename one, or drop --tag")
    return experiments


@contextmanager
def _stage(out: Path, name: str, slurm: str | None) -> Iterator["Layout"]:
    """Lock `out` and, if `slurm` holds sbatch options, send the stage's jobs to Slurm."""
    from avsr.recipe.layout import Layout
    from avsr.slurm.jobs import on_slurm

    backend = nullcontext() if slurm is None else on_slurm(out, name, slurm)
    with Layout(out).lock() as layout, backend:
        yield layout


def _gpus(gpus: int | None, slurm: str | None) -> int | None:
    """Default to one GPU on Slurm, since a login node cannot detect the cluster's GPUs."""
    return 1 if gpus is None and slurm is not None else gpus


def roi(
    video: Annotated[Path | None, Argument(help="One file. Default: the prepared corpus.")] = None,
    out: Annotated[
        Path, Option(help="CROPS.npz for one file; else the folder of results.")
    ] = Path(),
    config: o.Configs = o.CONFIG,
    overrides: o.Overrides = None,
    streams: o.Streams = None,
    jobs: o.Jobs = None,
    most_failed: o.MostFailed = None,
    compress: Annotated[
        bool | None, Option(help="Store the crops as JPEG. Default: for a large corpus.")
    ] = None,
    slurm: o.Slurm = None,
    overwrite: o.Overwrite = False,
    audio_track: Annotated[
        int | None,
        Option(min=1, metavar="N", help="For one file, counted from 1. Default: the main track."),
    ] = None,
) -> None:
    """Stage 1: find landmarks and crop the mouth."""
    from avsr.recipe.roi import check_precropped, crop_corpus, crop_file

    first, *others = experiments = _experiments(config, overrides, streams)
    if video and others:
        raise UserError(f"--config {config}: one file holds one kind of crop; give one config")
    if video:
        check_free(out, overwrite or out.is_dir())  # a folder gets its own message
        crop_file(video, out, first.config.crop, "landmarks" in first.streams, audio_track)
    elif audio_track:
        raise UserError("--audio-track: applies to one file; give a video, or leave it out")
    elif with_video := [each for each in experiments if "video" in each.streams]:
        with _stage(out, "roi", slurm) as layout:
            for each in with_video:
                check_precropped(layout, each.config.crop, each.streams)
            for crop in dict.fromkeys(each.config.crop for each in with_video):
                crop_corpus(layout, crop, jobs, most_failed, compress)


def features(
    out: o.Out = Path(),
    config: o.Configs = o.CONFIG,
    overrides: o.Overrides = None,
    streams: o.Streams = None,
    jobs: o.Jobs = None,
    most_failed: o.MostFailed = None,
    kaldi: Annotated[bool, Option("--kaldi", help="Also write WAV files and features.")] = False,
    slurm: o.Slurm = None,
) -> None:
    """Stage 2: extract the sound, and fit tokens and statistics."""
    from avsr.recipe.features import make_features
    from avsr.recipe.kaldi_export import export_for_kaldi

    experiments = _experiments(config, overrides, streams)
    if kaldi and len(experiments) > 1:
        raise UserError(f"--config {config}: --kaldi writes one kind of features; give one config")
    with _stage(out, "features", slurm) as layout:
        for each in experiments:
            make_features(layout, each.config, jobs, most_failed)
        if kaldi:
            export_for_kaldi(layout, experiments[0].config)


def train(
    out: o.Out = Path(),
    config: o.Configs = o.CONFIG,
    overrides: o.Overrides = None,
    streams: o.Streams = None,
    seed: o.Seed = None,
    tag: o.Tag = None,
    init: o.Init = None,
    grammar: o.GrammarFile = None,
    gpus: o.Gpus = None,
    nodes: o.Nodes = 1,
    slurm: o.Slurm = None,
) -> None:
    """Stage 3: train a model for each split, or resume."""
    from avsr.recipe.experiment import init_overrides
    from avsr.recipe.train import train

    overrides = [*(overrides or ()), *init_overrides(init)]
    experiments = _experiments(config, overrides, streams, seed, tag)
    with _stage(out, "train", slurm) as layout:
        for each in experiments:
            train(layout, each, grammar, _gpus(gpus, slurm), nodes)


def decode(
    out: o.Out = Path(),
    tag: Annotated[
        list[str] | None,
        Option(help=f"A folder in exp/; may be repeated. Default: {o.CONFIG}, or from --model."),
    ] = None,
    model: o.GivenModel = None,
    overrides: o.Overrides = None,
    streams: o.Streams = None,
    snr: o.Snr = o.SNR,
    noise: o.Noise = None,
    damage: o.Damage = None,
    on: o.On = "test",
    seed: o.Seed = None,
    gpus: o.Gpus = None,
    nodes: o.Nodes = 1,
    jobs: Annotated[
        int | None,
        Option(
            "--nj",
            min=1,
            help="Processes on a CPU, or Slurm jobs with --ngpu 0. "
            "Default: one a core, or up to 32 jobs.",
        ),
    ] = None,
    slurm: o.Slurm = None,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Stage 4: decode the test sets, clean, in noise and damaged."""
    from avsr.recipe.conditions import Conditions
    from avsr.recipe.decode import DecodeOptions, decode
    from avsr.recipe.plan import check_machines
    from avsr.recipe.pretrained import pretrained_tag
    from avsr.recognizers.source import find_model

    model = model and find_model(model)
    conditions = Conditions.parse(snr, noise or o.NOISE, damage or ())
    check_machines(gpus, nodes, [] if slurm is None else [slurm])
    gpus = _gpus(gpus, slurm)
    total_gpus, on_dev = gpus and gpus * nodes, on == "dev"
    options = DecodeOptions(
        streams, conditions, seed or 0, overrides or (), total_gpus, allow_plugins, on_dev, jobs
    )
    with _stage(out, "decode", slurm) as layout:
        for each in tag or [""]:
            named = pretrained_tag(layout, model, each) if model else each or o.CONFIG
            decode(layout, named, options, model)


def report(
    out: o.Out = Path(),
    tag: Annotated[list[str] | None, Option(help="A folder in exp/; may be repeated.")] = None,
) -> None:
    """Stage 5: score everything decoded; print the table and write the report."""
    from avsr.recipe.layout import Layout
    from avsr.recipe.report import report

    with Layout(out).lock():
        print(report(out, tag or [o.CONFIG]))
