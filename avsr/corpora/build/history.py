"""The history of all clips that were ever added to a corpus's table, `clips.tsv`.

It keeps speech from being listed twice, and remembers clips whose rows the user has deleted, so
that they are not added again.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from avsr.clock import FPS
from avsr.corpora.build.candidates import WORD_FRAMES, Candidate, ClipMeasures
from avsr.corpora.build.settings import CLIPS
from avsr.corpora.build.videos import WORK, read_audio_spans
from avsr.corpora.custom.clip import Clip
from avsr.errors import UserError
from avsr.files import write_text
from avsr.io.json_lines import read_lines
from avsr.media.source import FileSource

_HISTORY = Path(WORK, "listed.jsonl")
_CLIP_PATH = re.compile(rf"{CLIPS}/(?P<folder>[^/]+)/(?P<start>\d{{7}})-(?P<stop>\d{{7}})_\d+\.mp4")
_SHORTEST_WORD = 4  # frames

# The correlation of two waveforms. It is near 1 for a re-encoded copy, and near 0 for other speech.
_SAME_SOUND = 0.8


@dataclass(frozen=True)
class ListedClip:
    """One clip in the history."""

    path: str  # relative to the table's folder
    recording: str  # an id shared by the clips of a video and of its renamed or re-encoded copies
    source: str  # the name that the table gives the recording
    text: str  # before any correction by the user
    frames: tuple[int, int]  # its start and stop in the recording
    speech: tuple[float, float]  # the frames at which its words start and end
    measures: ClipMeasures | None = None

    @classmethod
    def of(cls, clip: Candidate, recording: str, source: str) -> Self:
        frames = clip.frames.start, clip.frames.stop
        speech = clip.words[0].start * FPS, clip.words[-1].end * FPS
        return cls(
            clip.path.as_posix(), recording, source, clip.text, frames, speech, clip.measures
        )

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
    """Return the history by clip path. Missing entries are rebuilt from the table's `rows`."""
    history = {each.path: each for each in read_lines(corpus / _HISTORY, _LISTED_CLIP)}
    in_table = {path_in(corpus, row): row for row in rows}
    paths = list(in_table)
    if not history:
        # With no history file, a clip file that has no row is assumed to have had it deleted.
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


class RecordingMatcher:
    """Recognises, by its audio, a video from which the folder `corpus` already has clips.

    The video may have been renamed or re-encoded, or transcribed with another model or language.
    It is compared with the corpus's clips, at the times from which they were cut.
    """

    def __init__(self, corpus: Path) -> None:
        self._corpus = corpus
        self._samples: dict[str, list[tuple[range, np.ndarray]]] = {}

    def original_of(
        self, video: FileSource, recordings: Mapping[str, Sequence[ListedClip]]
    ) -> str | None:
        """Return the recording whose first, middle and last clips all match `video`, or None."""
        for name in recordings.keys() - self._samples.keys():
            self._samples[name] = self._read_samples(recordings[name])
        samples = [(name, *each) for name in recordings for each in self._samples[name]]
        samples.sort(key=lambda each: each[1].start)
        sounds = read_audio_spans(video, [frames for _, frames, _ in samples])
        different = {
            name
            for (name, _, sample), sound in zip(samples, sounds, strict=True)
            if _correlation(sample, sound) < _SAME_SOUND
        }
        return next((name for name, _, _ in samples if name not in different), None)

    def _read_samples(self, clips: Sequence[ListedClip]) -> list[tuple[range, np.ndarray]]:
        """The middle second of up to three clips: its frames in the recording, and its sound."""
        on_disk = [each for each in clips if (self._corpus / each.path).exists()]
        on_disk.sort(key=lambda each: each.frames)
        samples = []
        for at in {0, len(on_disk) // 2, len(on_disk) - 1} if on_disk else ():
            start, stop = on_disk[at].frames
            margin = max(0, (stop - start - FPS) // 2)
            with suppress(UserError):  # an unreadable clip is skipped
                source = FileSource(self._corpus / on_disk[at].path)
                [sound] = read_audio_spans(source, [range(margin, stop - start - margin)])
                samples.append((range(start + margin, stop - margin), sound))
        return samples


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
