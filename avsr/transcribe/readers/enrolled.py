"""Recognizes turns as the phrases of a personal vocabulary, which `avsr enrol` makes."""

from collections.abc import Sequence
from pathlib import Path

from avsr.data.example import Example
from avsr.data.streams import View
from avsr.transcribe.readers.base import Phrase, TurnRecognizer, shifted
from avsr.transcribe.turns import CLIP, Chunk

# Distances as multiples of the vocabulary's threshold, chosen on training clips of GRID's s1.
_CERTAIN = 0.75  # four in five of the wrongly accepted phrases are further than this
_NEAR_MISS = 1.5  # nine in ten of the wrongly rejected phrases are nearer than this


class EnrolledTurnRecognizer(TurnRecognizer):
    """Matches lip movements to the nearest enrolled phrases."""

    whole_clips = True

    def __init__(self, folder: Path, allow_plugins: bool) -> None:
        from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer

        self._recognizer = EnrolledRecognizer.load(folder, allow_plugins)
        self.name, self.views, self.crop = str(folder), ["v"], self._recognizer.crop

    def recognize(self, chunks: Sequence[Chunk], view: View) -> list[list[Phrase]]:
        return [self._phrases(chunk) for chunk in chunks]

    def _phrases(self, chunk: Chunk) -> list[Phrase]:
        """A rejected clip has no phrases. In a longer video, a near miss is kept as uncertain."""
        found = self._recognizer.nearest_phrases(Example(self.name, chunk.arrays))
        is_single_clip = not chunk.start and (chunk.end <= CLIP or len(found) == 1)
        if is_single_clip and all(distance >= 1 for _, distance in found):
            return []
        return [
            Phrase(shifted([word], chunk.start), uncertain=distance >= _CERTAIN)
            for word, distance in found
            if distance < _NEAR_MISS
        ]
