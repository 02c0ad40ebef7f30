"""What `run.sh` does between its stages: choosing the folder and the config, and holding the lock.

The stages themselves are the commands in `tools/recipe.sh`. That script is started once for each
stage: 0 prepares the corpus, 1 crops mouths, 2 extracts audio and fits tokens, 3 trains, 4 decodes
and 5 scores. The demo is a run on a small synthetic corpus. A tag names a folder in `exp/`.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from avsr.console import log
from avsr.data.manifest import Manifest
from avsr.errors import UserError
from avsr.files import read_text, write_text
from avsr.io.locks import locked_for_recipe
from avsr.recipe.layout import Layout
from avsr.recipe.run_options import RunOptions

_RECORD = ".stage0.json"
_WRITTEN_BY_STAGE_0 = "custom"  # this config name refers to the generated `data/custom.yaml`
_COMPLETE_SPLITS = {"unseen", "complete"}  # train/test divisions that need the whole corpus


@dataclass(frozen=True)
class Recipe:
    """The settings in a recipe's `run.sh` and `cmd.sh`."""

    script: Path  # tools/recipe.sh
    folder: Path
    corpus_name: str
    config: str
    gpu_config: str  # the default for the complete corpus on a GPU
    demo_config: str
    grammar: str  # the path of a file that defines the allowed sentences, or empty
    after_demo: str  # instructions for the real corpus, printed after a demo
    slurm: Sequence[str]  # sbatch options for stages 1 and 2, for 3 and for 4; empty without Slurm


class Stage0Record(BaseModel):
    """What the last stage 0 in a folder chose, so that later stages continue with it."""

    in_demo: bool = False  # whether it prepared the folder's `demo/`, and not the folder itself
    config: str | None = None  # the default config
    corpus_options: dict[str, str] | None = None

    @classmethod
    def read(cls, out: Path) -> "Stage0Record":
        if (out / _RECORD).is_file():
            try:
                return cls.model_validate_json(read_text(out / _RECORD))
            except ValidationError:
                raise UserError(f"{out / _RECORD}: damaged; delete it and run stage 0") from None
        config = out / ".default_config"  # release 0.4.0 kept a file for each choice
        return cls(
            in_demo=(out / ".use_demo").exists(),
            config=read_text(config).strip() if config.is_file() else None,
        )

    def write(self, out: Path) -> None:
        write_text(out / _RECORD, self.model_dump_json(indent=2) + "\n")


def run_recipe(recipe: Recipe, options: RunOptions) -> None:
    """Run the stages that `options` select. A failed command raises `CalledProcessError`."""
    base = Path(options.value("--out") or recipe.folder)
    base = Path() if base.resolve() == Path.cwd() else base
    out = base / "demo" if _uses_demo_folder(base, options) else base
    layout, stages = Layout(out), options.stages
    corpus = options.value("--corpus")
    layout.check_paths(Path(corpus) if corpus else None, must_exist=not options.value("--download"))

    if 0 in stages:
        default = recipe.demo_config if options.is_demo else recipe.config
    else:
        record = Stage0Record.read(out)
        _check_same_corpus(record, options, out)
        default = record.config or recipe.config
    config = options.config(default)
    tags = [] if config == _WRITTEN_BY_STAGE_0 else _plan(recipe, options, out, config)
    if 0 not in stages:
        Manifest.read(layout.data)  # which refuses a folder that stage 0 has not prepared

    with locked_for_recipe(out) as environment:
        if 0 in stages:
            _run_stage(recipe, 0, out, options.of_stage(0), environment)
            if _suits_gpu_config(recipe, options, layout):
                default = recipe.gpu_config
            _record_stage_0(base, out, default, options)
        if stages[-1] == 0:
            return
        if not tags or config != options.config(default):
            config = options.config(default)
            if config == _WRITTEN_BY_STAGE_0:
                config = str(layout.data / f"{config}.yaml")
            tags = _plan(recipe, options, out, config)
        for stage in filter(None, stages):
            arguments = _stage_arguments(recipe, options, stage, config, tags)
            _run_stage(recipe, stage, out, arguments, environment)

    if 5 in stages:
        for tag in tags:
            log.info("report: %s", layout.experiment(tag) / "report.html")
        if _is_synthetic(out):
            log.info("\nThat was the synthetic demo. For real speakers:\n%s", recipe.after_demo)


def _uses_demo_folder(base: Path, options: RunOptions) -> bool:
    """Whether the run writes to `base/demo`, which keeps synthetic results apart from real ones."""
    if not options.is_demo:
        return False
    if 0 not in options.stages:
        return Stage0Record.read(base).in_demo
    return options.value("--out") is None or _is_synthetic(base) is False


def _is_synthetic(out: Path) -> bool | None:
    """Whether the corpus that is prepared in `out` is a demo. None if there is no corpus."""
    data = Layout(out).data
    return Manifest.read(data).synthetic if (data / "corpus.json").is_file() else None


def _check_same_corpus(record: Stage0Record, options: RunOptions, out: Path) -> None:
    """Refuse an option of stage 0 that would be ignored, because the run starts later."""
    for name, value in options.corpus_options().items():
        if record.corpus_options is not None and record.corpus_options.get(name) != value:
            raise UserError(
                f"{name} {value}: stage 0 ran without this in {out}; "
                "use --stage 0, or another --out"
            )


def _record_stage_0(base: Path, out: Path, config: str, options: RunOptions) -> None:
    Stage0Record(config=config, corpus_options=options.corpus_options()).write(out)
    if out != base:
        Stage0Record.read(base).model_copy(update={"in_demo": True}).write(base)


def _suits_gpu_config(recipe: Recipe, options: RunOptions, layout: Layout) -> bool:
    """Whether the corpus is complete, and will be trained on with a GPU."""
    splits = {split.name for split in Manifest.read(layout.data).splits}
    if not splits & _COMPLETE_SPLITS or options.number("--ngpu") == 0:
        return False
    if recipe.slurm or recipe.gpu_config == recipe.config:
        return True
    if not shutil.which("nvidia-smi"):
        return False
    from avsr.models.device import choose_device

    return choose_device().type == "cuda"


def _plan(recipe: Recipe, options: RunOptions, out: Path, config: str) -> list[str]:
    """Check the options before any long work, and return the experiments' tags.

    This runs as a command, so that torch does not stay in this process's memory during training.
    """
    command = ["avsr", "plan", "--config", config, "--out", str(out), *options.of_plan()]
    command.append("--trains" if options.stages[0] <= 3 else "--no-trains")
    command += ["--grammar", recipe.grammar] if recipe.grammar else []
    command += [f"--slurm={each}" for each in recipe.slurm]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, close_fds=False)
    return result.stdout.splitlines()


def _stage_arguments(
    recipe: Recipe, options: RunOptions, stage: int, config: str, tags: Sequence[str]
) -> list[str]:
    """The arguments of the command of one of the stages 1 to 5, apart from `--out`."""
    arguments = ["--config", config] if stage <= 3 else [x for tag in tags for x in ("--tag", tag)]
    arguments += options.of_stage(stage)
    if stage == 3 and recipe.grammar:
        arguments += ["--grammar", recipe.grammar]
    if stage == 4 and not options.value("--model") and "--allow-plugins" not in arguments:
        arguments.append("--allow-plugins")  # the model's plug-in code came from the user's config
    if stage <= 4 and recipe.slurm:
        cpu, train, decode = recipe.slurm
        arguments += ["--slurm", {3: train, 4: decode}.get(stage, cpu)]
    return arguments


def _run_stage(
    recipe: Recipe, stage: int, out: Path, arguments: Sequence[str], environment: Mapping[str, str]
) -> None:
    command = ["bash", recipe.script, str(stage), recipe.folder, recipe.corpus_name, out]
    process = subprocess.Popen(
        [*map(str, command), *arguments], env={**os.environ, **environment}, close_fds=False
    )
    try:
        process.wait()
    except KeyboardInterrupt:
        process.wait()  # Ctrl-C has reached the stage too, which may have Slurm jobs to cancel
        raise
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
