"""The options of stage 4, and the description of one decoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.recipe.conditions import Conditions
from avsr.recipe.layout import Decoding
from avsr.score.condition import Condition
from avsr.search.config import SearchConfig

SETTINGS_FILE = ".basis"  # in the folder of a decoding, it holds `DecodeJob.settings_digest`


@dataclass(frozen=True)
class DecodeOptions:
    """The command-line options of `avsr decode`."""

    streams: str | None
    conditions: Conditions
    seed: int
    overrides: Sequence[str] = ()
    gpus: int | None = None  # over all nodes; each decodes a share of the clips
    allow_plugins: bool = False
    on_dev: bool = False  # the dev set in place of the test sets
    tasks: int | None = None  # the number of Slurm tasks, when decoding on CPUs


@dataclass(frozen=True)
class DecodeJob:
    """One test set to decode with one view, condition and search, and where its results go."""

    decoding: Decoding
    condition: Condition
    search: SearchConfig
    folder: Path
    stamp: str
    settings_digest: str  # of the model's default search, grammar and language model
