"""`avsr transcribe` writes the text of videos, and `avsr subtitles` that of an edited result."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from avsr.cli import options as o
from avsr.errors import UserError
from avsr.transcribe.style import Style

Format = Literal["txt", "json", "srt", "vtt", "ass", "rttm"]
OutputFormat = Annotated[Format | None, Option(help="Default: --out's ending, or txt.")]
LineLength = Annotated[int, Option(metavar="N", help="The most columns in a line of a subtitle.")]
MaxLines = Annotated[int, Option(metavar="1|2", help="The most lines in a subtitle.")]
MinDuration = Annotated[float, Option(metavar="SECONDS", help="The least time for a subtitle.")]
MaxDuration = Annotated[float, Option(metavar="SECONDS", help="The most time for a subtitle.")]
Labels = Annotated[bool | None, Option(help="Name the speakers. Default: if there are several.")]
Marks = Annotated[bool, Option(help="Mark uncertain words and speakers.")]


def transcribe(
    videos: Annotated[
        list[Path],
        Argument(metavar="VIDEO...", help="Video or sound files, folders, or .npz of avsr roi."),
    ],
    model: o.RecognizerName = None,
    lips: o.LipModel = None,
    language: o.SpokenLanguage = None,
    prompt: Annotated[str | None, Option(help="Names and jargon for Whisper to expect.")] = None,
    translate: Annotated[bool, Option("--translate", help="Have Whisper write English.")] = False,
    speakers: Annotated[
        int | None, Option(min=1, metavar="N", help="How many people speak. Default: estimated.")
    ] = None,
    face: Annotated[int | None, Option(min=1, metavar="N", help="Keep one speaker.")] = None,
    audio_track: Annotated[
        int | None, Option(min=1, metavar="N", help="From 1. Default: the main one with sound.")
    ] = None,
    streams: Annotated[str | None, Option(metavar="v|a|av", help="Default: all there are.")] = None,
    format: OutputFormat = None,
    out: Annotated[Path | None, Option(help="A file, or a folder (with no ending).")] = None,
    preview: Annotated[
        Path | None, Option(help="An .mp4 with boxes, crops and captions, or a folder for them.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files.")] = False,
    line_length: LineLength = Style.line_length,
    max_lines: MaxLines = Style.max_lines,
    min_duration: MinDuration = Style.min_duration,
    max_duration: MaxDuration = Style.max_duration,
    labels: Labels = None,
    marks: Marks = True,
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

    style = Style(line_length, max_lines, min_duration, max_duration, labels, marks)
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
    transcriber = Transcriber(
        find_recognizer(
            model, language, allow_plugins, chosen, prompt=prompt, translate=translate, lips=lips
        )
    )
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
                style,
                streams=streams,
                face=face,
                speakers=speakers,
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


def subtitles(
    result: Annotated[
        Path, Argument(metavar="RESULT.json", help="From avsr transcribe; it may have been edited.")
    ],
    format: Annotated[Format | None, Option(help="Default: --out's ending, or srt.")] = None,
    out: Annotated[Path | None, Option(help="A file, or a folder (with no ending).")] = None,
    overwrite: o.Overwrite = False,
    line_length: LineLength = Style.line_length,
    max_lines: MaxLines = Style.max_lines,
    min_duration: MinDuration = Style.min_duration,
    max_duration: MaxDuration = Style.max_duration,
    labels: Labels = None,
    marks: Marks = True,
) -> None:
    """Write subtitles from a result whose text, speakers or times you may have corrected."""
    from avsr.files import write_text
    from avsr.transcribe.edited import read_result
    from avsr.transcribe.formats import render
    from avsr.transcribe.paths import Request, check_request, output_format, output_paths

    style = Style(line_length, max_lines, min_duration, max_duration, labels, marks)
    kind = output_format(format, out, several=False, default="srt")
    [path] = output_paths({result: Path(result.name)}, out, kind, several=False)
    check_request(Request(result, path), [result], overwrite)
    text = render(read_result(result), kind, style)
    if path:
        write_text(path, text)
    else:
        print(text, end="")
