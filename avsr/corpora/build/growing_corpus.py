"""Adding clips to a built corpus, while its earlier clips and table rows stay unchanged."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from statistics import fmean

from avsr.clock import FPS
from avsr.corpora.build.clip_table import TABLE, append_rows, check_headings, start_table
from avsr.corpora.build.history import ListedClip, path_in, read_history, write_history
from avsr.corpora.build.known_recordings import RecordingMatcher
from avsr.corpora.build.labeller import LabelledVideo
from avsr.corpora.build.selection import JudgedClip
from avsr.corpora.custom.clip import Clip, Faults
from avsr.corpora.custom.paths import fold_name
from avsr.corpora.custom.table import read_clips
from avsr.data.directory import TimedWord
from avsr.files import read_text


def corpus_folder(out: Path, of_words: bool) -> Path:
    """Return the folder for word or sentence clips.

    `out` holds the kind that was built first, and a sub-folder holds the other kind.
    """
    sub_folder = out / ("words" if of_words else "sentences")
    if (sub_folder / TABLE).exists():
        return sub_folder
    if not (out / TABLE).exists():
        return out
    clips = read_history(out, []).values() or read_history(out, _read_rows(out)).values()
    return sub_folder if clips and all(each.is_word for each in clips) != of_words else out


def _read_rows(folder: Path) -> list[Clip]:
    """Read the table, skipping rows with mistakes. They stay in it for `avsr check` to find."""
    check_headings(folder / TABLE)
    return read_clips(folder / TABLE, Faults())


class GrowingCorpus:
    """A corpus's table and history. With `start_anew`, the table will list only the new clips."""

    def __init__(self, folder: Path, of_words: bool, start_anew: bool) -> None:
        self.folder, self._of_words = folder, of_words
        self._continued = continued = (folder / TABLE).exists() and not start_anew
        self._table_text = read_text(folder / TABLE) if continued else ""
        self.rows = _read_rows(folder) if continued else []
        self.history = read_history(folder, self.rows) if continued else {}
        self.added: list[Clip] = []
        self.relabelled = 0  # clips that are listed already, and now have other words
        self._matcher = RecordingMatcher(folder)
        self._recordings: dict[str, list[ListedClip]] = defaultdict(list)
        self._recording_by_folder: dict[str, str] = {}
        self._sources: dict[str, str] = {}  # by recording
        for clip in self.history.values():
            self._index(clip)
        for row in self.rows:  # the user may have renamed a source
            if (listed := self.history.get(path_in(folder, row))) and row.source:
                self._sources[listed.recording] = row.source
        self._taken_names = {fold_name(row.source) for row in self.rows}

    def word_counts(self, without: Sequence[LabelledVideo]) -> Counter[str]:
        """Count the listed clips of each word, ignoring clips from the videos in `without`."""
        folders, counts = {each.folder.name for each in without}, Counter[str]()
        for row in self.rows if self._of_words else ():
            counts[row.text] += row.video.parent.name not in folders
        return counts

    def new_clips(self, labelled: LabelledVideo, kept: Sequence[JudgedClip]) -> list[JudgedClip]:
        """Return the clips among `kept` whose speech has never been listed, under any settings."""
        earlier = self._recordings.get(self._recording_of(labelled), [])
        earlier = sorted(earlier, key=lambda each: fmean(each.speech))
        middles, new = [fmean(each.speech) for each in earlier], []
        for choice in kept:
            clip = ListedClip.of(choice, "", "")
            at = bisect_left(middles, fmean(clip.speech))
            neighbours = earlier[max(0, at - 1) : at + 1]
            same = self.history.get(clip.path) or next(
                (each for each in neighbours if _is_same_speech(each, clip)), None
            )
            if same:
                self.relabelled += same.text not in ("", clip.text)
            else:
                new.append(choice)
        return new

    def lacks_file(self, choice: JudgedClip) -> bool:
        """Whether the table lists this clip although its file is gone."""
        path = choice.path.as_posix()
        is_gone = path in self.history and not (self.folder / path).exists()
        return is_gone and path in self._table_text

    def add(self, labelled: LabelledVideo, choices: Sequence[JudgedClip]) -> None:
        """Record clips of one video as added. Their files must already exist."""
        recording = self._recording_of(labelled)
        for choice in choices:
            source = self._sources.get(recording) or self._unused_name(labelled.video.name)
            self.history[choice.path.as_posix()] = clip = ListedClip.of(choice, recording, source)
            self._index(clip)
            self.added.append(self._row(choice, source))

    def save(self) -> None:
        """Write the added rows to the table, and update the history."""
        if self.added:
            write = append_rows if self._continued else start_table
            write(self.folder / TABLE, self.added)
        if self.history:
            write_history(self.folder, self.history.values())

    def _index(self, clip: ListedClip) -> None:
        self._recordings[clip.recording].append(clip)
        self._recording_by_folder[clip.folder] = clip.recording
        if clip.source:
            self._sources[clip.recording] = clip.source

    def _recording_of(self, labelled: LabelledVideo) -> str:
        folder = labelled.folder.name
        if folder not in self._recording_by_folder:
            original = self._matcher.original_of(labelled.video.open(), self._recordings)
            self._recording_by_folder[folder] = original or folder
        return self._recording_by_folder[folder]

    def _unused_name(self, name: str) -> str:
        """`talk (2).mp4` for a second video that is called `talk.mp4`."""
        stem, dot, extension = name.rpartition(".") if "." in name else (name, "", "")
        numbered = (f"{stem} ({number}){dot}{extension}" for number in count(2))
        while fold_name(name) in self._taken_names:
            name = next(numbered)
        self._taken_names.add(fold_name(name))
        return name

    def _row(self, choice: JudgedClip, source: str) -> Clip:
        """Return a clip's table row. Sentences get no word times, as stage 0 aligns better."""
        origin, word = choice.clip.frames.start / FPS, choice.clip.words[0]
        timed = TimedWord(word.word, word.start - origin, word.end - origin)
        return Clip(
            self.folder / choice.path,
            choice.clip.text,
            source=source,
            source_start=origin,
            labelled_by=choice.labelled.labelled_by,
            words=(timed,) if self._of_words else (),
        )


def _is_same_speech(first: ListedClip, second: ListedClip) -> bool:
    """Whether the middle of either clip's speech lies within the other's."""
    pairs = (first.speech, second.speech), (second.speech, first.speech)
    return any(start < fmean(other) < end for (start, end), other in pairs)
