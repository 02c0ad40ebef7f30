"""`avsr compare`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from avsr.cli import options as o


def compare(
    a: Annotated[
        str, Argument(help="A tag or an experiment's folder; add :v, :a or :av for a view.")
    ],
    b: Annotated[str, Argument(help="Another, or another view of the same one.")],
    out: o.Out = Path(),
    speaker: Annotated[str | None, Option(help="Keep to this speaker's clips.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Two experiments side by side, with a paired bootstrap test."""
    from avsr.recipe.compare import Comparison

    found = Comparison(a, b, out, speaker)
    print(json.dumps(found.as_dicts(), indent=2, ensure_ascii=False) if as_json else found.screen())
