"""What transcription saw and heard in a video, kept so that no choice of clips repeats it."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import TypeAdapter

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.files import write_text
from avsr.io.json_lines import append_line, read_lines
from avsr.media.picture import Picture
from avsr.media.source import Source
from avsr.search.word_times import Word
from avsr.transcribe.readers.base import shifted
from avsr.transcribe.segment import Stretch
from avsr.transcribe.speakers import Turn


class Head(NamedTuple):
    """One face in one frame, in pixels and degrees."""

    frame: int
    person: int
    x: float  # of its middle
    y: float
    size: float  # forehead to chin
    yaw: float
    pitch: float


@dataclass(frozen=True)
class Passage:
    """What is kept of a stretch. People's numbers hold only among nearby passages."""

    start: int  # frames from the start of playback
    end: int
    turn: Turn | None
    words: list[Word]
    language: str
    cuts: list[int]  # frames at which a shot starts
    heads: list[Head]
    unread: tuple[tuple[float, float], ...] = ()  # the seconds of speech that got no words


_PASSAGE = TypeAdapter(Passage)


def passage_of(stretch: Stretch, offset: int, language: str) -> Passage:
    """`offset` is the frame of the video at which the stretch's count began."""
    heads = []
    for scene in stretch.scenes:
        for person, face in scene.faces.items():
            left, top, right, bottom = face.box
            measures = (left + right) / 2, (top + bottom) / 2, face.size, face.yaw, face.pitch
            heads.append(Head(offset + scene.frame, person, *(round(x, 1) for x in measures)))
    turn = stretch.turn
    # Faces are numbered anew where a survey is resumed, so no clip may reach over that frame.
    cuts = [offset + each.frame for each in stretch.scenes if each.cut or not each.frame]
    return Passage(
        offset + stretch.start,
        offset + stretch.end,
        turn and replace(turn, start=offset + turn.start, end=offset + turn.end),
        shifted([word for each in stretch.segments for word in each.words], offset),
        language,
        cuts,
        heads,
        tuple((offset / FPS + each.start, offset / FPS + each.end) for each in stretch.unread),
    )


def read_passages(journal: Path) -> Iterator[Passage]:
    return read_lines(journal, _PASSAGE)


def is_surveyed(journal: Path) -> bool:
    return journal.with_suffix(".done").exists()


def survey(
    source: Source,
    journal: Path,
    watch: Callable[[Source, int], Iterator[Passage]],
    advance: Callable[[float], None],
) -> None:
    """Go on from where `journal` ends. `watch` is given the rest and its first frame."""
    done = max((each.end for each in read_passages(journal)), default=0)
    advance(done / FPS)
    rest = _Rest(source, done)
    journal.parent.mkdir(parents=True, exist_ok=True)
    if not done or any(block.any() for block in rest.sound()):
        for passage in watch(rest, done):
            append_line(journal, _PASSAGE, passage)
            advance((passage.end - passage.start) / FPS)
    write_text(journal.with_suffix(".done"), "")


class _Rest:
    """A source without its first frames, which are decoded but not looked at."""

    def __init__(self, source: Source, frames: int) -> None:
        self._source, self._frames = source, frames
        self.name, self.warnings = source.name, source.warnings
        self.seconds = max(source.seconds - frames / FPS, 0)

    def pictures(self) -> Generator[Picture | None, None, None]:
        with closing(self._source.pictures()) as pictures:
            yield from islice(pictures, self._frames, None)

    def sound(self) -> Generator[np.ndarray, None, None]:
        seconds, samples = divmod(self._frames * SAMPLES_PER_FRAME, SAMPLE_RATE)
        with closing(self._source.sound()) as blocks:
            held = next(islice(blocks, seconds, None), np.zeros(0, np.float32))[samples:]
            for block in blocks:
                held = np.concatenate([held, block])
                yield held[:SAMPLE_RATE]
                held = held[SAMPLE_RATE:]
            if len(held):
                yield held
