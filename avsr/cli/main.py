"""The `avsr` command. Subcommands import heavy modules only when run, to keep `--help` quick."""

import atexit
import gc
import logging
import os
import sys

import typer

from avsr.cli import (
    corpus,
    doctor,
    models,
    personalise,
    prepare,
    recipe,
    score,
    serve,
    transcribe,
)
from avsr.console import log
from avsr.errors import AvsrError, one_line
from avsr.media.libraries import tune_video_libraries
from avsr.parallel import worker_setup

app = typer.Typer(
    help="Audio-visual speech recognition: from raw video to words and error rates.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    transcribe.transcribe,
    transcribe.subtitles,
    serve.serve,
    personalise.enrol,
    personalise.adapt,
    prepare.check,
    models.models,
    models.info,
    models.import_checkpoint,
    models.export,
    doctor.doctor,
    recipe.run,
    recipe.plan,
    prepare.prepare,
    recipe.roi,
    recipe.features,
    recipe.train,
    models.fuse,
    recipe.decode,
    score.score,
    recipe.report,
    score.compare,
):
    app.command()(command)
app.add_typer(corpus.corpus, name="corpus")


class _StderrHandler(logging.Handler):
    """Prints log records to the current `sys.stderr`, which a progress bar may have replaced."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


def _tune_process() -> None:
    """Set thread, cache and garbage-collector options. Importing `avsr` alone does not."""
    # Idle threads go to sleep soon. By default they spin for milliseconds after every operator,
    # which stalls them all as soon as another program needs one of the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # torch's OpenMP on Linux
    os.environ.setdefault("KMP_BLOCKTIME", "0")  # the same on macOS and Windows
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # NumPy; it means 2**16 cycles
    # oneDNN keeps the kernels of 1,024 tensor shapes, which takes gigabytes as lengths vary.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "192")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "48")  # torch's own cache of them
    # Collect garbage less often, since imports create many long-lived objects to scan.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    tune_video_libraries()


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status. A user's mistake is printed as one line."""
    _tune_process()
    worker_setup.set(_tune_process)
    log.handlers, log.propagate = [_StderrHandler()], False
    log.setLevel(logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(arguments or ["--help"], prog_name="avsr", standalone_mode=False) or 0
    except (AvsrError, OSError) as error:
        message = one_line(error)
    except typer.TyperException as error:
        cause = " ".join(error.format_message().splitlines())
        context = getattr(error, "ctx", None)  # an option that lacks its value has none
        usage = context.command_path if context else f"avsr {arguments[0]}"
        message = f"{cause} See {usage} --help."
    except typer.Abort:
        return 130
    print(f"avsr: {message}", file=sys.stderr)
    return 2
