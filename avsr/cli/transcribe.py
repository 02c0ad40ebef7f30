"""The `avsr transcribe` command, which writes transcripts or subtitles for videos."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from avsr.cli import options as o
from avsr.errors import UserError

Format = Literal["txt", "json", "srt", "vtt", "ass"]


def transcribe(
    videos: Annotated[
        list[Path],
        Argument(metavar="VIDEO...", help="Video or sound files, folders, or .npz of avsr roi."),
    ],
    model: o.RecognizerName = None,
    language: o.SpokenLanguage = None,
    face: Annotated[int | None, Option(min=1, metavar="N", help="Keep one speaker.")] = None,
    audio_track: Annotated[
        int | None, Option(min=1, metavar="N", help="From 1. Default: the main one with sound.")
    ] = None,
    streams: Annotated[str | None, Option(metavar="v|a|av", help="Default: all there are.")] = None,
    format: Annotated[Format | None, Option(help="Default: --out's ending, or txt.")] = None,
    out: Annotated[Path | None, Option(help="A file, or a folder (with no ending).")] = None,
    preview: Annotated[
        Path | None, Option(help="An .mp4 with boxes, crops and captions, or a folder for them.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files.")] = False,
    grammar: Annotated[bool | None, Option(help="Keep to the model's grammar.")] = None,
    beam: Annotated[int | None, Option(min=1, help="Default: the model's own.")] = None,
    max_tokens: Annotated[int | None, Option(min=1, help="Default: one a frame.")] = None,
    precision: Annotated[Literal["auto", "fp32", "bf16", "int8"] | None, Option()] = None,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Write what is said in a video, and by whom, as text or subtitles."""
    from avsr.recognizers.loading import find_recognizer
    from avsr.transcribe.output import write_transcript
    from avsr.transcribe.paths import (
        PREVIEW_ENDING,
        Request,
        check_request,
        input_files,
        output_format,
        output_paths,
    )
    from avsr.transcribe.transcriber import Transcriber

    names = input_files(videos)
    several = len(videos) > 1 or videos[0].is_dir()
    kind = output_format(format, out, several)
    if several and out is None and kind != "txt":
        raise UserError(f"--format {kind}: several videos need a file each; add --out FOLDER")
    destinations = (
        output_paths(names, out, kind, several),
        output_paths(names, preview, PREVIEW_ENDING, several),
    )
    search = {"grammar": grammar, "beam": beam, "max_tokens": max_tokens, "precision": precision}
    chosen = {key: value for key, value in search.items() if value is not None}
    transcriber = Transcriber(find_recognizer(model, language, allow_plugins, chosen))
    if several:  # load the model now; for a single video, it loads while the file is being read
        transcriber.prepare()
    failed = False
    for request in map(Request, names, *destinations):
        try:
            check_request(request, names, overwrite)
            write_transcript(
                transcriber,
                request,
                kind,
                streams=streams,
                face=face,
                audio_track=audio_track,
                overwrite=overwrite,
                one_line=several,
            )
        except UserError as error:
            if not several:
                raise
            print(f"avsr: {error}", file=sys.stderr)
            failed = True
    if failed:
        raise Exit(2)
