"""The command that tunes a sentence model to a new speaker."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avsr.cli import options as o


def adapt(
    model: Annotated[Path, Argument(help="A saved sentence model. It is not changed.")],
    clips: Annotated[Path, Argument(help="A folder of clips, perhaps with .txt, or one video.")],
    out: Annotated[Path, Option(metavar="NEW", help="The model to make. An earlier one is kept.")],
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="The model or Whisper that labels from the sound.")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="The language of the speech [default: detected].")
    ] = None,
    overrides: o.Overrides = None,
    gpus: o.Gpus = None,
    as_json: o.AsJson = False,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Tune a sentence model to a new speaker, from a minute or two of video."""
    from avsr.personalise.adaptation.adapt import adapt as tune

    report = tune(model, clips, out, teacher, language, overrides or (), gpus, allow_plugins)
    print(json.dumps(asdict(report)) if as_json else report)
