"""avsr export"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from avsr.cli import options as o
from avsr.errors import UserError
from avsr.io.outputs import check_free


def export(
    model: Annotated[Path, Argument(help="A saved model's folder.")],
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

    difference = export(model, out, streams, allow_plugins)
    print(f"{out}: in onnxruntime, its log-probabilities are within {difference:.1g} of torch's")
