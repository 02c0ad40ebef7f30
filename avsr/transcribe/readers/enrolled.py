"""Turns read as the phrases of a personal vocabulary."""

from collections.abc import Sequence
from pathlib import Path

from avsr.data.example import Example
from avsr.data.streams import View
from avsr.transcribe.readers.base import Phrase, Reader, shifted
from avsr.transcribe.turns import CLIP, Excerpt

# Distances as multiples of the vocabulary's threshold, chosen on training clips of GRID's s1.
_CERTAIN = 0.75  # four in five of the wrongly accepted phrases are further than this
_NEAR_MISS = 1.5  # nine in ten of the wrongly rejected phrases are nearer than this


class EnrolledReader(Reader):
    whole_clips = True

    def __init__(self, folder: Path, allow_plugins: bool) -> None:
        from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer

        self._recognizer = EnrolledRecognizer.load(folder, allow_plugins)
        self.name, self.views, self.crop = str(folder), ["v"], self._recognizer.crop

    def read(self, excerpts: Sequence[Excerpt], view: View) -> list[list[Phrase]]:
        return [self._phrases(excerpt) for excerpt in excerpts]

    def _phrases(self, excerpt: Excerpt) -> list[Phrase]:
        """A rejected clip has no phrases. In a longer video, a near miss is kept as uncertain."""
        found = self._recognizer.nearest_phrases(Example(self.name, excerpt.arrays))
        is_single_clip = not excerpt.start and (excerpt.end <= CLIP or len(found) == 1)
        if is_single_clip and all(distance >= 1 for _, distance in found):
            return []
        return [
            Phrase(shifted([word], excerpt.start), uncertain=distance >= _CERTAIN)
            for word, distance in found
            if distance < _NEAR_MISS
        ]
