"""The command that fuses two trained models in the search."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avsr.cli import options as o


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
