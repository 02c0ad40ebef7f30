"""Transcribes one recording to a file or to standard output.

The result is written as it grows, with provisional speakers, so that an interrupted run keeps what
it has finished. The complete result replaces it. A `Stretch` is one speaker's turn or a pause.
"""

import math
import sys
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing, suppress
from itertools import count, islice
from pathlib import Path
from typing import Self, TextIO

from avsr.clock import FPS
from avsr.console import log, progress
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.outputs import check_free
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.transcribe.formats import render
from avsr.transcribe.labels import has_labels, text_lines
from avsr.transcribe.paths import Request
from avsr.transcribe.style import Style
from avsr.transcribe.transcriber import Transcriber, opened
from avsr.transcribe.transcript import Stretch, Transcript
from avsr.transcribe.transcription import Transcription

_PROGRESS_BAR_SECONDS = 20  # shorter recordings get no progress bar
# Each save rewrites the whole file, so saving is limited to 1 s plus 2% of the elapsed time.
_SAVING_SECONDS, _SAVING_SHARE = 1.0, 0.02
_PIPE_WAIT_SECONDS = 60  # of the recording


def write_transcript(
    transcriber: Transcriber,
    request: Request,
    kind: str,
    style: Style,
    *,
    streams: str | None,
    face: int | None,
    speakers: int | None,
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
    if preview and isinstance(source, Path):
        raise UserError(f"{source}: holds no pictures for --preview; give the video")
    boxes = FaceBoxes() if preview else None
    transcription = transcriber.start(source, streams, face=face, speakers=speakers, boxes=boxes)
    transcript, seconds = transcription.transcript, transcription.stated_seconds
    stdout = sys.stdout  # saved here, since a progress bar redirects it

    def text() -> str:
        return render(transcript, kind, style)

    # Both files are renamed at the very end, so that one is kept even if the other's rename fails.
    with ExitStack() as finished:
        with ExitStack() as stack:
            stretches = stack.enter_context(closing(transcription.run()))
            shows_text = not (out or one_line or face) and kind == "txt" and stdout.isatty()
            if seconds > _PROGRESS_BAR_SECONDS and not shows_text:
                stretches = _with_progress(stretches, video.name, seconds)
                stack.enter_context(closing(stretches))
            if out:
                output_file = stack.enter_context(PartialFile(out, keep=True))
                _save(stretches, transcript, lambda: write_text(output_file.path, text()))
                finished.callback(output_file.finish, overwrite)
            elif one_line:
                for _ in stretches:
                    pass
                print(video, " ".join(text().splitlines()), sep="\t", file=stdout)
            elif kind == "txt" and not face:
                _print_lines(stretches, transcription, style, stdout)
            else:
                _save(stretches, transcript, lambda: print(text(), end="", file=stdout), once=True)
        if preview and boxes and not isinstance(source, Path):
            from avsr.transcribe.preview import write_preview

            with PartialFile(preview, keep=False) as preview_file:
                write_preview(transcript, boxes, source, preview_file.path, style)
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


def _save(
    stretches: Iterable[Stretch],
    transcript: Transcript,
    write: Callable[[], None],
    once: bool = False,
) -> None:
    """Call `write` when the run ends or is interrupted and, unless `once`, as it goes on."""
    began, spent = time.monotonic(), math.inf if once else 0.0
    try:
        for _ in stretches:
            now = time.monotonic()
            if transcript.speech and spent < _SAVING_SECONDS + _SAVING_SHARE * (now - began):
                write()
                spent += time.monotonic() - now
    except BaseException:
        if transcript.speech:
            write()
        raise
    write()


def _print_lines(
    stretches: Iterable[Stretch], transcription: Transcription, style: Style, stream: TextIO
) -> None:
    """Print the lines of text as early as the kind of `stream` allows.

    A terminal shows them at once, and again at the end if the speakers have changed. A file waits
    until the end. A pipe gets lines after the first minute for as long as there is only one person.
    """
    transcript, is_terminal = transcription.transcript, stream.isatty()
    wait = math.inf if stream.seekable() else _PIPE_WAIT_SECONDS
    printed: list[str] = []
    done, until = 0, 0.0  # how much of the speech has been printed, in items and in seconds

    def print_from(first: int) -> None:
        for line in text_lines(transcript.speech[first:], has_labels(transcript, style), style):
            printed.append(line)
            print(line, file=stream, flush=True)

    try:
        for _ in stretches:
            if is_terminal or (transcript.seconds >= wait and not transcript.has_several_people):
                print_from(done)
                done = len(transcript.speech)
                until = transcript.speech[-1].end if done else 0
    finally:
        if not (done and transcription.is_final):
            print_from(done)
        elif not is_terminal:
            if transcript.has_several_people:
                log.warning(
                    "a second person has appeared, so speakers are named from here on; "
                    "use --out to have the earlier lines named too"
                )
            print_from(sum(each.start < until for each in transcript.speech))
        elif (
            transcript.has_several_people
            and render(transcript, "txt", style).splitlines() != printed
        ):
            log.info("the speakers are now known; here is the text again, with names")
            print_from(0)
