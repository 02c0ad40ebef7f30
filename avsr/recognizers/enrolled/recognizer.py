"""A personal vocabulary: `config.yaml`, `model.safetensors` and perhaps a model in `start/`."""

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
from avsr.recognizers.config import LM_FOLDER
from avsr.recognizers.enrolled.config import START_FOLDER, EnrolledConfig
from avsr.recognizers.enrolled.features import Describer
from avsr.recognizers.enrolled.motion import gestures, lip_movement, without_gaps
from avsr.recognizers.enrolled.templates import Match, Templates
from avsr.recognizers.model_files import copy_model
from avsr.search.word_times import Word

_NOT_FOR_FEATURES = LM_FOLDER, "words.txt", "grammar.txt", "history.json", "dev_wer.json"


@dataclass(frozen=True)
class EnrolledRecognizer:
    config: EnrolledConfig
    describe: Describer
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
        describe = Describer(folder / START_FOLDER if config.start else None, allow_plugins)
        return cls(config, describe, mean, basis, templates)

    def save(self, folder: Path) -> None:
        write_text(folder / "config.yaml", dump_yaml(self.config))
        arrays = {"mean": self.mean, "basis": self.basis} | asdict(self.templates)
        data = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        (folder / "model.safetensors").write_bytes(data)
        if self.describe.start:
            copy_model(self.describe.start, folder / START_FOLDER, without=_NOT_FOR_FEATURES)

    def matches(self, example: Example) -> list[Match]:
        """The nearest phrase to each movement of the lips between pauses, however far it is."""
        if "video" not in example.arrays or not example.arrays["found"].any():
            return []
        crops, found = without_gaps(example.arrays["video"], example.arrays["found"]), []
        for gesture in gestures(crops, lip_movement(crops, self.crop), self.config.movement):
            features = (np.hstack(self.describe(gesture.crops)) - self.mean) @ self.basis
            distance, phrase, (start, end) = self.templates.match(features, gesture.effort)
            found.append(Match(distance, phrase, (gesture.start + start, gesture.start + end)))
        return found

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
        """One word for each whole phrase, whose confidence is one half at the threshold."""
        return [
            [word for word, distance in self.nearest_phrases(example) if distance < 1]
            for example in examples
        ]
