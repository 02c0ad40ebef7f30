"""avsr transcribe"""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from avsr.cli import options as o
from avsr.errors import SetupError, UserError
from avsr.files import write_text

Format = Literal["txt", "json", "srt", "vtt"]


def transcribe(
    videos: Annotated[list[Path], Argument(metavar="VIDEO...", help="Clips, or .npz of avsr roi.")],
    model: Annotated[
        str | None, Option(metavar="DIR|NAME", help="A saved model or a Whisper. Default: Whisper.")
    ] = None,
    language: Annotated[str | None, Option(help="For Whisper, as de. Default: detected.")] = None,
    face: Annotated[int | None, Option(min=1, metavar="N", help="Keep one speaker.")] = None,
    streams: Annotated[str | None, Option(metavar="v|a|av", help="Default: all there are.")] = None,
    format: Annotated[Format | None, Option(help="Default: --out's ending, or txt.")] = None,
    out: Annotated[Path | None, Option(help="A file, or a folder (with no ending).")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files.")] = False,
    grammar: Annotated[bool | None, Option(help="Keep to the model's grammar.")] = None,
    beam: Annotated[int | None, Option(min=1, help="Default: the model's own.")] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="Default: one a frame.")] = None,
    precision: Annotated[Literal["auto", "fp32", "bf16"] | None, Option()] = None,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Print what is said in a clip."""
    from avsr.transcribe.transcriber import Transcriber
    from avsr.transcribe.writers import WRITERS

    ending = out.suffix[1:].lower() if out else ""
    kind = format or (ending if ending in WRITERS else "txt")
    targets = _targets(videos, out, kind, overwrite)
    search = {"grammar": grammar, "beam": beam, "max_tokens": max_tokens, "precision": precision}
    given = {key: value for key, value in search.items() if value is not None}
    transcriber = Transcriber(model, allow_plugins, given, language)
    if len(videos) > 1:  # or the model loads while the one video is decoded
        transcriber.prepare()
    failed = False
    for video, target in zip(videos, targets, strict=True):
        try:
            segments = transcriber.transcribe(video, streams, face=face)
        except UserError as error:
            if len(videos) == 1 or isinstance(error, SetupError):
                raise
            print(f"avsr: {error}", file=sys.stderr)
            failed = True
            continue
        if target:
            write_text(target, WRITERS[kind](segments))
        elif len(videos) > 1:
            print(video, " ".join(segment.text for segment in segments), sep="\t")
        else:
            print(WRITERS[kind](segments), end="")
    if failed:
        raise Exit(2)


def _targets(videos: list[Path], out: Path | None, kind: str, overwrite: bool) -> list[Path | None]:
    if out is None:
        if len(videos) > 1 and kind != "txt":
            raise UserError(f"--format {kind}: several clips need a file each; add --out FOLDER")
        return [None] * len(videos)
    one_file = len(videos) == 1 and not out.is_dir() and (out.suffix or out.exists())
    targets = [out] if one_file else [out / f"{video.stem}.{kind}" for video in videos]
    for target, count in Counter(targets).items():
        if count > 1:
            raise UserError(f"{target}: two clips would be written here; rename one")
        if target.exists() and any(video.exists() and target.samefile(video) for video in videos):
            raise UserError(f"{target}: is one of the clips; choose another --out")
        if target.exists() and not overwrite:
            raise UserError(f"{target}: exists; choose another --out, or add --overwrite")
    return list(targets)
