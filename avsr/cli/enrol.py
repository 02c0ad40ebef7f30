"""The command that teaches a personal vocabulary."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avsr.cli import options as o


def enrol(
    folder: Annotated[Path, Argument(help="One sub-folder of videos a phrase, named as it.")],
    out: Annotated[Path, Option(metavar="MODEL", help="The vocabulary to make, or to add to.")],
    model: Annotated[
        Path | None, Option(metavar="START", help="A lip model, or a vocabulary, to start from.")
    ] = None,
    jobs: o.Jobs = None,
    as_json: o.AsJson = False,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Teach a personal vocabulary from a few silent recordings of each phrase."""
    from avsr.workflows.enrolment.enrol import enrol as teach

    report = teach(folder, out, model, jobs, allow_plugins)
    print(json.dumps(asdict(report), ensure_ascii=False) if as_json else report)
