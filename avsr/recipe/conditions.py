"""The conditions that a test set is decoded in: `--snr`, `--noise` and `--damage`.

Damage is any corruption other than additive noise, such as a covered mouth or muted audio.
"""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.console import log
from avsr.data.damage import Damage
from avsr.data.directory import read_directory, stable_ids
from avsr.data.example import ExampleStore
from avsr.data.noise import (
    Noise,
    WhiteNoise,
    babble,
    competitor,
    noise_files,
    noise_hash,
    recorded_noise,
)
from avsr.data.table import read_table
from avsr.errors import UserError
from avsr.io.cache import file_state, fingerprint
from avsr.score.condition import Condition

_BUILT_IN = ("babble", "white", "speaker")


def parse_snrs(text: str) -> list[float | None]:
    """Parse `--snr` to signal-to-noise ratios in dB. None stands for `clean`."""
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
    """One value of `--noise`: `babble`, `white`, `speaker` (a competing talker), or a folder."""

    def __init__(self, text: str) -> None:
        self.folder = None if text in _BUILT_IN else Path(text).expanduser().resolve()
        self.name, self.files = text, []
        if self.folder:
            paths = noise_files(Path(text).expanduser())
            self.files = [(path.name, file_state(path)) for path in paths]
            clash = self.folder.name in (*_BUILT_IN, "clean")
            self.name = f"{self.folder.name} recordings" if clash else self.folder.name

    def load(self, store: ExampleStore, noise_set: Path, trained_on: Collection[str] = ()) -> Noise:
        """Load the noise. Babble and competing speech come from the data directory `noise_set`.

        `trained_on` has the hashes of the noise files that the model was trained with.
        """
        if self.folder:
            return recorded_noise(self.folder, trained_on)
        # A stable id is an utterance's id before any renaming, so renaming keeps the same noise.
        if self.name == "speaker":
            return competitor(store, sorted(read_directory(noise_set), key=lambda x: x.stable_id))
        if self.name == "white":
            return WhiteNoise()
        ids = list(read_table(noise_set / "utt2spk"))
        return babble(store, ids, stable_ids(noise_set, ids))

    def source(self, noise_set: Path, trained_on: Collection[str] = ()) -> str:
        """A hash of the clips or files that the noise is made from. Copies hash the same."""
        if self.name in ("babble", "speaker"):
            return fingerprint(sorted(stable_ids(noise_set, read_table(noise_set / "utt2spk"))))
        paths = noise_files(self.folder) if self.folder and trained_on else []
        if used_in_training := [path.name for path in paths if noise_hash(path) in trained_on]:
            log.info(
                "%s: the model was trained with %d of these recordings, so it is tested on their "
                "last quarter, which training leaves out",
                *(self.folder, len(used_in_training)),
            )
        # Only a file's name and size are hashed, since copying changes its modification time.
        sizes = [(name, state and state[0]) for name, state in self.files]
        return fingerprint(sizes, *used_in_training)


@dataclass(frozen=True)
class Conditions:
    """Iterates over every combination of noise, SNR and damage that the options ask for."""

    noises: dict[str, NoiseChoice]
    snrs: list[float | None]
    damages: list[str]

    @classmethod
    def parse(cls, snr: str, noise: Sequence[str], damage: Sequence[str] = ()) -> "Conditions":
        noises: dict[str, NoiseChoice] = {}
        for choice in map(NoiseChoice, _items("--noise", noise)):
            first = noises.setdefault(folder_name(choice.name).casefold(), choice)
            if first.folder != choice.folder:
                raise UserError(
                    f"--noise {choice.folder or choice.name}: would share its name in the tables "
                    f"with {first.folder or first.name}; rename a folder"
                )
        damages = dict.fromkeys(Damage.parse(each).name for each in _items("--damage", damage))
        return cls({each.name: each for each in noises.values()}, parse_snrs(snr), list(damages))

    def __iter__(self) -> Iterator[Condition]:
        for damage in (None, *self.damages):
            for snr in self.snrs:
                for noise in [None] if snr is None else self.noises:
                    yield Condition(noise, snr, damage)


def folder_name(text: str) -> str:
    """Replace the characters that are unsafe in a folder's name."""
    return re.sub(r"[^\w.=+-]", "_", text)


def _items(option: str, values: Iterable[str]) -> Iterator[str]:
    """Split comma-separated values, except for an existing folder whose name has a comma."""
    for value in values:
        whole = value and Path(value).is_dir()
        for item in [value] if whole else map(str.strip, value.split(",")):
            if not item:
                raise UserError(f"{option} {value}: a name is empty; remove the extra comma")
            yield item
