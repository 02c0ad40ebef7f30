"""The `avsr check` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from avsr.cli import options as o


def check(
    data: Annotated[
        Path, Argument(metavar="DATA", help="A folder or table of videos, or a recipe's --out.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE.png", help="The contact sheet. Default: avsr_check.png.")
    ] = None,
    language: o.Spelling = None,
    every: Annotated[bool, Option("--all", help="List every case, not the first 20.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing --out.")] = False,
    jobs: o.Jobs = None,
) -> None:
    """Find what is wrong with videos and transcripts. The exit status is 1 if anything is."""
    from avsr.recipe.checking.check import check
    from avsr.text.scripts import language_code

    report, problems = check(data, out, language_code(language), every, jobs, overwrite)
    print(report)
    if problems:
        raise Exit(1)
