"""Transcribing one recording to a file or to standard output."""

import sys
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path

from avsr.clock import FPS
from avsr.console import progress
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.media.source import Source
from avsr.transcribe.segment import Stretch
from avsr.transcribe.subtitle_files import Request
from avsr.transcribe.subtitle_output import (
    PartialFile,
    print_lines,
    print_transcript,
    save_transcript,
)
from avsr.transcribe.transcriber import Transcriber, opened, stated_seconds
from avsr.transcribe.transcript import Transcript
from avsr.transcribe.writers import FORMATS

_PROGRESS_BAR_SECONDS = 20  # shorter recordings get no progress bar


def transcribed(
    transcriber: Transcriber,
    source: Source | Path,
    streams: str | None = None,
    face: int | None = None,
    preview: Path | None = None,
    with_captions: bool = True,
) -> Generator[Stretch, None, None]:
    """Yield the recording's transcribed stretches, and draw them into `preview` if it is given."""
    crop = CropSpec() if preview else None
    with closing(transcriber.stretches(source, streams, face=face, crop=crop)) as stretches:
        if preview is None:
            yield from stretches
        elif isinstance(source, Path):
            raise UserError(f"{source}: holds no pictures for --preview; give the video")
        else:
            from avsr.transcribe.preview import write_preview

            yield from write_preview(stretches, source, preview, with_captions)


def subtitle(
    transcriber: Transcriber,
    request: Request,
    kind: str,
    *,
    streams: str | None,
    face: int | None,
    audio_track: int | None,
    overwrite: bool,
    one_line: bool,
) -> None:
    """Transcribe `request.video`, and write the result in the format `kind`.

    With `one_line` and no output file, the file's name, a tab and all its text are printed as one
    line.
    """
    video, out, preview = request
    source = opened(video, audio_track=audio_track)
    seconds = stated_seconds(source)
    transcript = Transcript(stated_seconds=seconds)
    stdout = sys.stdout  # before a progress bar takes its place
    # Both files are renamed at the very end, so that a refusal of one does not cost the other.
    with ExitStack() as finished:
        with ExitStack() as stack:
            drawn = stack.enter_context(PartialFile(preview, keep=False)) if preview else None
            stretches = transcribed(
                transcriber, source, streams, face, drawn.path if drawn else None
            )
            stack.enter_context(closing(stretches))
            shows_text = not out and not one_line and kind == "txt" and stdout.isatty()
            if seconds > _PROGRESS_BAR_SECONDS and not shows_text:
                stretches = _with_progress(stretches, video.name, seconds)
                stack.enter_context(closing(stretches))
            if out:
                written = stack.enter_context(PartialFile(out, keep=True))
                save_transcript(stretches, transcript, kind, written.path)
                finished.callback(written.finish, overwrite)
            elif one_line:
                text = FORMATS[kind](Transcript(stretches))
                print(video, " ".join(text.splitlines()), sep="\t", file=stdout)
            elif kind == "txt":
                print_lines(stretches, transcript, stdout)
            else:
                print_transcript(stretches, transcript, kind, stdout)
        if drawn:
            finished.callback(drawn.finish, overwrite)


def _with_progress(
    stretches: Iterable[Stretch], name: str, seconds: float
) -> Generator[Stretch, None, None]:
    rest = iter(stretches)
    first = list(islice(rest, 1))  # by then the model is loaded, and its download's bar is gone
    yield from first
    with progress(name, seconds, sum(each.end for each in first) // FPS) as advance:
        for stretch in rest:
            yield stretch
            advance(len(stretch.scenes) / FPS)
