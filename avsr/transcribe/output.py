"""Transcribes one recording to a file or to standard output.

The transcript arrives as `Stretch` objects, each one speaker's turn or a pause. It is written as it
grows, so that an interrupted run keeps its results. "Unread" speech is speech that got no words.
"""

import json
import math
import sys
import time
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from itertools import count, islice
from pathlib import Path
from typing import Self, TextIO

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import write_text
from avsr.io.outputs import check_free
from avsr.media.source import Source
from avsr.transcribe.paths import Request
from avsr.transcribe.subtitles import subtitle_file
from avsr.transcribe.transcriber import Transcriber, opened, stated_seconds
from avsr.transcribe.transcript import Stretch, Transcript, text_lines

_PROGRESS_BAR_SECONDS = 20  # shorter recordings get no progress bar
# Each save rewrites the whole file, so saving is limited to 1 s plus 2% of the elapsed time.
_SAVING_SECONDS, _SAVING_SHARE = 1.0, 0.02
_PIPE_WAIT_SECONDS = 60  # of the recording


def render(transcript: Transcript, kind: str) -> str:
    """The text of a file of the transcript. `kind` is one of `paths.FORMATS`."""
    if kind == "txt":
        lines = text_lines(transcript.speech, transcript.has_several_people)
        return "".join(f"{line}\n" for line in lines)
    if kind == "json":
        result = {"segments": transcript, "unread": transcript.unread}
        return json.dumps(result, default=asdict, ensure_ascii=False) + "\n"
    return subtitle_file(transcript, kind)


def previewed_stretches(
    transcriber: Transcriber,
    source: Source | Path,
    streams: str | None = None,
    face: int | None = None,
    preview: Path | None = None,
    with_captions: bool = True,
) -> Generator[Stretch, None, None]:
    """Yield the transcribed stretches, and write an annotated video to `preview` if it is given.

    `streams` is "v" (video), "a" (audio) or "av". `face` is the number of the only face to read.
    """
    crop = CropSpec() if preview else None
    with closing(transcriber.stretches(source, streams, face=face, crop=crop)) as stretches:
        if preview is None:
            yield from stretches
        elif isinstance(source, Path):
            raise UserError(f"{source}: holds no pictures for --preview; give the video")
        else:
            from avsr.transcribe.preview import write_preview

            yield from write_preview(stretches, source, preview, with_captions)


def write_transcript(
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
    stdout = sys.stdout  # saved here, since a progress bar redirects it
    # Both files are renamed at the very end, so that one is kept even if the other's rename fails.
    with ExitStack() as finished:
        with ExitStack() as stack:
            preview_file = (
                stack.enter_context(PartialFile(preview, keep=False)) if preview else None
            )
            stretches = previewed_stretches(
                transcriber, source, streams, face, preview_file.path if preview_file else None
            )
            stack.enter_context(closing(stretches))
            shows_text = not out and not one_line and kind == "txt" and stdout.isatty()
            if seconds > _PROGRESS_BAR_SECONDS and not shows_text:
                stretches = _with_progress(stretches, video.name, seconds)
                stack.enter_context(closing(stretches))
            if out:
                output_file = stack.enter_context(PartialFile(out, keep=True))
                save_transcript(stretches, transcript, kind, output_file.path)
                finished.callback(output_file.finish, overwrite)
            elif one_line:
                text = render(Transcript(stretches), kind)
                print(video, " ".join(text.splitlines()), sep="\t", file=stdout)
            elif kind == "txt":
                print_lines(stretches, transcript, stdout)
            else:
                print_transcript(stretches, transcript, kind, stdout)
        if preview_file:
            finished.callback(preview_file.finish, overwrite)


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


class PartialFile:
    """A new file such as `talk.partial.srt`, which becomes `target` once it is complete.

    If the work fails, the file is deleted unless it has content and `keep` is set.
    """

    def __init__(self, target: Path, keep: bool) -> None:
        self._target, self._keep = target, keep
        target.parent.mkdir(parents=True, exist_ok=True)
        for number in count(1):
            self.path = target.with_stem(f"{target.stem}.partial{number if number > 1 else ''}")
            # An earlier run's file may hold more, or may have been corrected by hand.
            with suppress(FileExistsError):
                self.path.touch(exist_ok=False)
                break

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error and self._keep and self.path.exists() and self.path.stat().st_size:
            log.warning("what was finished is in %s", self.path)
        elif error:
            self.path.unlink(missing_ok=True)

    def finish(self, overwrite: bool) -> None:
        """Rename the file to its target. If that has appeared meanwhile, keep both and say so."""
        try:
            check_free(self._target, overwrite)
        except UserError:
            raise UserError(
                f"{self._target}: appeared during the run and was left as it is; "
                f"the result is in {self.path}"
            ) from None
        self.path.replace(self._target)


def save_transcript(
    stretches: Iterable[Stretch], transcript: Transcript, kind: str, path: Path
) -> None:
    """Add the stretches to `transcript`, keeping a valid file of it at `path`."""
    began, spent = time.monotonic(), 0.0
    try:
        for stretch in stretches:
            transcript.add(stretch)
            now = time.monotonic()
            if transcript.speech and spent < _SAVING_SECONDS + _SAVING_SHARE * (now - began):
                write_text(path, render(transcript, kind))
                spent += time.monotonic() - now
    except BaseException:
        if transcript.speech:
            write_text(path, render(transcript, kind))
        raise
    write_text(path, render(transcript, kind))


def print_transcript(
    stretches: Iterable[Stretch], transcript: Transcript, kind: str, stream: TextIO
) -> None:
    """Add the stretches to `transcript`, and print it when the run ends or is interrupted."""
    try:
        for stretch in stretches:
            transcript.add(stretch)
    except BaseException:
        if transcript.speech:
            print(render(transcript, kind), end="", file=stream, flush=True)
        raise
    print(render(transcript, kind), end="", file=stream, flush=True)


def print_lines(stretches: Iterable[Stretch], transcript: Transcript, stream: TextIO) -> None:
    """Add the stretches to `transcript`, and print its lines while the recording is being read.

    Whether the first speaker needs a name is not known until a second person appears. A terminal
    shows the lines at once, and again if they do need names. A pipe waits for a second person
    during the first minute of the recording only, and a file waits until the end.
    """
    printed, named = 0, False
    wait = 0 if stream.isatty() else math.inf if stream.seekable() else _PIPE_WAIT_SECONDS

    def print_new_lines() -> None:
        nonlocal printed, named
        if printed and transcript.has_several_people and not named:
            if stream.isatty():
                log.info("a second person has appeared; here is the text again, with names")
                printed = 0
            else:
                log.warning(
                    "a second person has appeared, so speakers are named from here on; "
                    "use --out to have the earlier lines named too"
                )
        named = transcript.has_several_people
        waiting, printed = transcript.speech[printed:], len(transcript.speech)
        for line in text_lines(waiting, named):
            print(line, file=stream, flush=True)

    try:
        for stretch in stretches:
            transcript.add(stretch)
            if transcript.has_several_people or transcript.seconds >= wait:
                print_new_lines()
    finally:
        print_new_lines()
