"""Writing a transcript while it grows, so that an interrupted run loses nothing it has read."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Self, TextIO

from avsr.console import log
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.outputs import check_free
from avsr.transcribe.captions import captions
from avsr.transcribe.segment import Stretch
from avsr.transcribe.transcript import Transcript
from avsr.transcribe.writers import FORMATS

# The partial file is rewritten whole, for at most so many seconds plus this share of the run.
_SAVING_SECONDS, _SAVING_SHARE = 1.0, 0.02
_PIPE_WAIT_SECONDS = 60  # of the recording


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
                write_text(path, FORMATS[kind](transcript))
                spent += time.monotonic() - now
    except BaseException:
        if transcript.speech:
            write_text(path, FORMATS[kind](transcript))
        raise
    write_text(path, FORMATS[kind](transcript))


def print_transcript(
    stretches: Iterable[Stretch], transcript: Transcript, kind: str, stream: TextIO
) -> None:
    """Add the stretches to `transcript`, and print it when the run ends or is interrupted."""
    try:
        for stretch in stretches:
            transcript.add(stretch)
    except BaseException:
        if transcript.speech:
            print(FORMATS[kind](transcript), end="", file=stream, flush=True)
        raise
    print(FORMATS[kind](transcript), end="", file=stream, flush=True)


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
        for caption in captions(waiting, named):
            print(caption.line, file=stream, flush=True)

    try:
        for stretch in stretches:
            transcript.add(stretch)
            if transcript.has_several_people or transcript.seconds >= wait:
                print_new_lines()
    finally:
        print_new_lines()
