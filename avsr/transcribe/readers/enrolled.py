"""Turns read as the phrases of a personal vocabulary."""

from collections.abc import Sequence
from pathlib import Path

from avsr.data.example import Example
from avsr.data.streams import View
from avsr.transcribe.readers.base import Phrase, Reader, shifted
from avsr.transcribe.turns import Excerpt


class EnrolledReader(Reader):
    whole_clips = True

    def __init__(self, folder: Path, allow_plugins: bool) -> None:
        from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer

        self._recognizer = EnrolledRecognizer.load(folder, allow_plugins)
        self.name, self.views, self.crop = str(folder), ["v"], self._recognizer.crop

    def read(self, excerpts: Sequence[Excerpt], view: View) -> list[list[Phrase]]:
        found = self._recognizer.recognize([Example(self.name, x.arrays) for x in excerpts], view)
        return [
            [Phrase([phrase], False) for phrase in shifted(phrases, excerpt.start)]
            for excerpt, phrases in zip(excerpts, found, strict=True)
        ]
