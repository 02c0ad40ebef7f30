"""A shipped config with random weights, and random clips for it."""

from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
import torch

from avsr.clock import SAMPLES_PER_FRAME
from avsr.data.example import Example, WordSpan
from avsr.models.model import Model
from avsr.models.summary import summarise
from avsr.recipe.experiment import Experiment
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.saved import SavedModel
from avsr.text.tokenizer import TokenConfig, Tokenizer

MOST_TOKENS = 15  # of a search, since random weights would never end a sentence

_FRAMES_A_WORD = 7


class Network:
    def __init__(self, name: str, seed: int = 0) -> None:
        experiment = Experiment.named(name)
        self.name, self.config, self.views = name, experiment.config, experiment.views
        self.seed, self.rng = seed, np.random.default_rng(seed)
        letters = list(ascii_lowercase)
        spelt = (
            "".join(self.rng.choice(letters, 8)) for _ in range(self.config.tokens.nominal_size)
        )
        self.words = sorted(spelt)[1:]  # and the blank
        self.tokenizer = Tokenizer.fit(TokenConfig(), self.words)

    def model(self) -> Model:
        torch.manual_seed(self.seed)
        return Model(self.config, len(self.tokenizer))

    def saved(self) -> SavedModel:
        config = self.config.model_copy(update={"tokens": self.tokenizer.config})
        settings = SavedConfig.of(config, streams=self.views, search=config.search)
        return SavedModel(settings, self.model().eval(), self.tokenizer, words=Counter(self.words))

    def clips(self, lengths: Sequence[int]) -> list[Example]:
        return [self._clip(frames) for frames in lengths]

    def _clip(self, frames: int) -> Example:
        crop, rng = self.config.crop, self.rng
        pixels = frames, crop.height, crop.width, *[3] * crop.colour
        arrays: dict[str, np.ndarray] = {
            "video": rng.integers(0, 256, pixels, np.uint8),
            "landmarks": rng.normal(128, 20, (frames, 68, 2)).astype(np.float32),
            "found": np.ones(frames, bool),
            "audio": rng.normal(0, 0.1, (frames, SAMPLES_PER_FRAME)).astype(np.float32),
        }
        pace = frames if self.config.model.classifies_words else _FRAMES_A_WORD
        starts = range(0, frames - pace + 1, pace)
        spans = [WordSpan(str(rng.choice(self.words)), start, start + pace) for start in starts]
        return Example("", arrays, " ".join(each.word for each in spans), spans)

    def macs(self, frames: int) -> float:
        """Of one forward pass over one clip, as `avsr info` counts them."""
        return 1e9 * summarise(self.config, self.name, frames).gmac
