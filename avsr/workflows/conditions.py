"""The noise that a test set is decoded in: `--snr` and `--noise`."""

import math
from collections.abc import Iterable
from pathlib import Path

from avsr.data.example import ExampleStore
from avsr.data.noise import Noise, WhiteNoise, babble, noise_files, recorded_noise
from avsr.errors import UserError
from avsr.stages import file_state

_BUILT_IN = ("babble", "white")


def parse_snrs(text: str) -> list[float | None]:
    """Decibels, with None for clean."""
    snrs: list[float | None] = []
    for item in text.lower().split(","):
        try:
            snr = None if item.strip() == "clean" else float(item.strip().removesuffix("db")) + 0.0
        except ValueError:
            snr = math.nan
        if snr is not None and not -100 <= snr <= 100:
            raise UserError(f"--snr {text}: give 'clean' or decibels, such as clean,5,0,-5")
        snrs.append(snr)
    return list(dict.fromkeys(snrs))


class NoiseChoice:
    """`babble`, `white`, or a folder of recordings."""

    def __init__(self, text: str) -> None:
        self.folder = None if text in _BUILT_IN else Path(text).resolve()
        self.name, self.files = text, []
        if self.folder:
            self.files = [(path.name, file_state(path)) for path in noise_files(Path(text))]
            clash = self.folder.name in (*_BUILT_IN, "clean")
            self.name = f"{self.folder.name} recordings" if clash else self.folder.name

    def load(self, store: ExampleStore, talkers: Iterable[str]) -> Noise:
        """`talkers` are the clips that babble is made from."""
        if self.folder:
            return recorded_noise(self.folder)
        return WhiteNoise() if self.name == "white" else babble(store, talkers)
