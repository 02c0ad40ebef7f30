"""Lip-reads one person's own phrases (a personal vocabulary) by DTW against their templates.

`avsr enrol` builds the templates from a few recordings of each phrase. The folder holds
`config.yaml`, `model.safetensors` and, in `start/`, any trained network that supplies features.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from avsr.clock import FPS
from avsr.config import dump_yaml
from avsr.data.example import Example
from avsr.data.streams import View
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.files import write_text
from avsr.recognizers.base import Recognizer, Segment
from avsr.recognizers.chunk import MAX_CLIP_FRAMES, Chunk
from avsr.recognizers.config import LM_FOLDER
from avsr.recognizers.enrolled.config import START_FOLDER, EnrolledConfig
from avsr.recognizers.enrolled.features import FeatureExtractor
from avsr.recognizers.enrolled.motion import fill_missing_frames, gestures, lip_movement
from avsr.recognizers.enrolled.templates import Match, Templates
from avsr.recognizers.model_files import copy_model
from avsr.search.word_times import Word, shifted

_NOT_FOR_FEATURES = LM_FOLDER, "words.txt", "grammar.txt", "history.json", "dev_wer.json"

# Distances as multiples of the rejection threshold, chosen on training clips of GRID speaker 1.
_CERTAIN = 0.75  # four in five of the wrongly accepted phrases are further than this
_NEAR_MISS = 1.5  # nine in ten of the wrongly rejected phrases are nearer than this


@dataclass(frozen=True)
class EnrolledRecognizer(Recognizer):
    """Splits a video at its pauses, and matches each part against the phrases' templates."""

    config: EnrolledConfig
    extractor: FeatureExtractor
    mean: np.ndarray  # of the features
    basis: np.ndarray  # their principal components
    templates: Templates

    @property
    def crop(self) -> CropSpec:
        return self.config.crop

    @classmethod
    def load(cls, folder: Path, allow_plugins: bool = False) -> "EnrolledRecognizer":
        config, path = EnrolledConfig.read(folder), folder / "model.safetensors"
        try:
            arrays = load_file(path)
            mean, basis, templates = arrays.pop("mean"), arrays.pop("basis"), Templates(**arrays)
        except (SafetensorError, OSError, KeyError, TypeError):
            raise UserError(f"{path}: missing or damaged; copy the whole model again") from None
        if len(templates.lengths) != len(config.phrases):
            raise UserError(
                f"{folder / 'config.yaml'}: must list {len(templates.lengths)} phrases, in their "
                "first order; restore it, and add phrases with avsr enrol"
            )
        extractor = FeatureExtractor(folder / START_FOLDER if config.start else None, allow_plugins)
        return cls(config, extractor, mean, basis, templates)

    def save(self, folder: Path) -> None:
        write_text(folder / "config.yaml", dump_yaml(self.config))
        arrays = {"mean": self.mean, "basis": self.basis} | asdict(self.templates)
        data = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        (folder / "model.safetensors").write_bytes(data)
        if self.extractor.start:
            copy_model(self.extractor.start, folder / START_FOLDER, without=_NOT_FOR_FEATURES)

    def matches(self, example: Example) -> list[Match]:
        """The nearest phrase to each stretch of lip movement, without applying the threshold."""
        if "video" not in example.arrays or not example.arrays["found"].any():
            return []
        crops, found = fill_missing_frames(example.arrays["video"], example.arrays["found"]), []
        for gesture in gestures(crops, lip_movement(crops, self.crop), self.config.movement):
            features = self._features(gesture.crops)
            distance, phrase, (start, end) = self.templates.match(features, gesture.activity)
            found.append(Match(distance, phrase, (gesture.start + start, gesture.start + end)))
        return found

    def ranked(self, crops: np.ndarray, count: int) -> list[tuple[str, float]]:
        """The phrases nearest to one mouthed phrase, each with its distance over the threshold."""
        found = gestures(crops, lip_movement(crops, self.crop), self.config.movement)
        if not found:
            return []
        gesture = max(found, key=lambda each: each.activity.sum())
        features, best = self._features(gesture.crops), list[Match]()
        for _ in self.config.phrases[:count]:
            best.append(self.templates.match(features, gesture.activity, [x.phrase for x in best]))
        return [(self.config.phrases[x.phrase], x.distance / self.config.threshold) for x in best]

    def _features(self, crops: np.ndarray) -> np.ndarray:
        return (np.hstack(self.extractor(crops)) - self.mean) @ self.basis

    def nearest_phrases(self, example: Example) -> list[tuple[Word, float]]:
        """Each match as a word, with its distance as a multiple of the threshold."""
        found = []
        for distance, phrase, (start, end) in self.matches(example):
            relative = distance / self.config.threshold
            confidence = round(max(0.0, 1 - relative / 2), 4)
            word = Word(self.config.phrases[phrase], start / FPS, end / FPS, confidence)
            found.append((word, relative))
        return found

    def recognize(self, examples: Sequence[Example], view: View) -> list[list[Word]]:
        """Return each accepted phrase as one `Word`. Its confidence is 0.5 at the threshold."""
        return [
            [word for word, distance in self.nearest_phrases(example) if distance < 1]
            for example in examples
        ]

    def transcribe(
        self, chunks: Sequence[Chunk], view: View, languages: Counter[str]
    ) -> list[list[Segment]]:
        """Return each phrase as one segment."""
        return [self._segments(chunk) for chunk in chunks]

    def _segments(self, chunk: Chunk) -> list[Segment]:
        """Near misses are kept as uncertain, except in a single clip with no accepted phrase."""
        found = self.nearest_phrases(Example("", chunk.arrays))
        is_single_clip = not chunk.start and (chunk.end <= MAX_CLIP_FRAMES or len(found) == 1)
        if is_single_clip and all(distance >= 1 for _, distance in found):
            return []
        return [
            Segment.of(shifted([word], chunk.start), "v", uncertain=distance >= _CERTAIN)
            for word, distance in found
            if distance < _NEAR_MISS
        ]
