"""The history of all clips that were ever added to a corpus's table.

It remembers clips whose rows the user has deleted, so that they are not added again.
"""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from avsr.clock import FPS
from avsr.corpora.build.candidates import WORD_FRAMES, ClipMeasures
from avsr.corpora.build.clip_table import TABLE
from avsr.corpora.build.selection import CLIPS, JudgedClip
from avsr.corpora.build.videos import WORK
from avsr.corpora.custom.clip import Clip
from avsr.files import read_text, write_text
from avsr.io.json_lines import read_lines
from avsr.io.stages import fingerprint

_HISTORY = Path(WORK, "listed.jsonl")
_CLIP_PATH = re.compile(rf"{CLIPS}/(?P<folder>[^/]+)/(?P<start>\d{{7}})-(?P<stop>\d{{7}})_\d+\.mp4")
_SHORTEST_WORD = 4  # frames


@dataclass(frozen=True)
class ListedClip:
    """One clip in the history."""

    path: str  # from the table's folder
    recording: str  # shared by the clips of a video and of its copies
    source: str  # the name that the table gives the recording
    text: str  # before any correction by the user
    frames: tuple[int, int]  # of the recording
    speech: tuple[float, float]  # the frames at which its words start and end
    measures: ClipMeasures | None = None

    @classmethod
    def of(cls, choice: JudgedClip, recording: str, source: str) -> Self:
        clip = choice.clip
        frames = clip.frames.start, clip.frames.stop
        speech = clip.words[0].start * FPS, clip.words[-1].end * FPS
        path = choice.path.as_posix()
        return cls(path, recording, source, clip.text, frames, speech, clip.measures)

    @property
    def folder(self) -> str:
        """The name of its folder, which identifies the video, the model and the language."""
        return self.path.split("/")[1]

    @property
    def is_word(self) -> bool:
        return self.frames[1] - self.frames[0] == WORD_FRAMES


_LISTED_CLIP = TypeAdapter(ListedClip)


def path_in(corpus: Path, clip: Clip) -> str:
    """Return the path of the clip's video, relative to the corpus."""
    return Path(os.path.relpath(clip.video, corpus)).as_posix()


def read_history(corpus: Path, rows: Sequence[Clip]) -> dict[str, ListedClip]:
    """Return the history by clip path, completed from the table's `rows` where it lacks a clip."""
    history = {each.path: each for each in read_lines(corpus / _HISTORY, _LISTED_CLIP)}
    in_table = {path_in(corpus, row): row for row in rows}
    paths = list(in_table)
    if not history and not _is_unedited_table_of_0_4(corpus):
        # Without a record, a clip that has no row is one whose row the user deleted.
        paths += [each.relative_to(corpus).as_posix() for each in corpus.glob(f"{CLIPS}/*/*")]
    first_in_folder = {each.folder: each for each in history.values()}
    for path in paths:
        if path in history or not (match := _CLIP_PATH.fullmatch(path)):
            continue
        row, first = in_table.get(path), first_in_folder.get(match["folder"])
        recording = first.recording if first else match["folder"]
        source = first.source if first else row.source if row else ""
        start, stop = int(match["start"]), int(match["stop"])
        margin = (WORD_FRAMES - _SHORTEST_WORD) / 2 if stop - start == WORD_FRAMES else 0
        speech = start + margin, stop - margin
        text = row.text if row else ""
        history[path] = ListedClip(path, recording, source, text, (start, stop), speech)
        first_in_folder.setdefault(match["folder"], history[path])
    return history


def write_history(corpus: Path, clips: Iterable[ListedClip]) -> None:
    """Replace the corpus's history with `clips`."""
    lines = (_LISTED_CLIP.dump_json(each).decode() + "\n" for each in clips)
    write_text(corpus / _HISTORY, "".join(lines))


def _is_unedited_table_of_0_4(corpus: Path) -> bool:
    """Whether the table is still as version 0.4 wrote it. That version kept only its hash."""
    stamp = corpus / WORK / "table"
    return stamp.is_file() and read_text(stamp) == fingerprint((corpus / TABLE).read_bytes())
