"""Transcribing one file to a file or a stream, so that nothing finished is lost."""

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain, count, islice
from pathlib import Path
from typing import TextIO

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.media.source import Source
from avsr.transcribe.cues import Caption, Captioner
from avsr.transcribe.segment import Stretch
from avsr.transcribe.transcriber import Transcriber, opened
from avsr.transcribe.writers import FORMATS, Format
from avsr.workflows.subtitle_files import Request

_WORTH_A_BAR = 20  # seconds of a recording


def transcribed(
    transcriber: Transcriber,
    source: Source | Path,
    streams: str | None = None,
    face: int | None = None,
    preview: Path | None = None,
    with_captions: bool = True,
) -> Generator[Stretch, None, None]:
    """The recording's stretches, drawn into `preview` on the way."""
    crop = CropSpec() if preview else None
    with closing(transcriber.stretches(source, streams, face=face, crop=crop)) as stretches:
        if preview is None:
            yield from stretches
        elif isinstance(source, Path):
            raise UserError(f"{source}: holds no pictures for --preview; give the video")
        else:
            from avsr.workflows.preview import previewed

            yield from previewed(stretches, source, preview, with_captions)


def subtitle(
    transcriber: Transcriber,
    request: Request,
    kind: str,
    streams: str | None,
    face: int | None,
    one_line: bool,
) -> None:
    """With `one_line`, standard output gets the file's name, a tab and all its text."""
    video, out, preview = request
    source = opened(video)
    stdout = sys.stdout  # before a progress bar takes its place
    with ExitStack() as stack:
        stretches: Iterable[Stretch] = stack.enter_context(
            closing(transcribed(transcriber, source, streams, face, preview))
        )
        lasts = 0 if isinstance(source, Path) else source.seconds
        if lasts > _WORTH_A_BAR and (out or not stdout.isatty()):
            stretches = stack.enter_context(closing(_with_progress(stretches, video.name, lasts)))
        said = chain.from_iterable(map(Captioner(), stretches))
        if out:
            _write_file(out, FORMATS[kind], said)
        elif one_line:
            print(video, " ".join(FORMATS[kind].text(said).splitlines()), sep="\t", file=stdout)
        else:
            _write_stream(stdout, FORMATS[kind], said)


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


def _begun(form: Format, said: Iterable[Caption]) -> Iterator[str]:
    """The head and the pieces, once there is a piece or the end: a refused file writes nothing."""
    pieces = form.pieces(said)
    return chain([form.head, *islice(pieces, 1)], pieces)


def _write_stream(stream: TextIO, form: Format, said: Iterable[Caption]) -> None:
    pieces = _begun(form, said)
    try:
        for piece in pieces:
            print(piece, end="", file=stream, flush=True)
    finally:
        print(form.tail, end="", file=stream, flush=True)


def _write_file(path: Path, form: Format, said: Iterable[Caption]) -> None:
    """Until it is whole, the file has another name, under which it is valid at every moment."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pieces, tail = _begun(form, said), form.tail.encode()
    # An earlier run's may hold more, or have been corrected by hand.
    names = (path.with_stem(f"{path.stem}.partial{n or ''}") for n in chain([0], count(2)))
    partial = next(name for name in names if not name.exists())
    with partial.open("xb") as file:
        try:
            for piece in pieces:
                file.write(piece.encode() + tail)
                file.flush()
                file.seek(-len(tail), 1)
        except BaseException:
            log.warning("what was finished is in %s", partial)
            raise
    partial.replace(path)
