"""What stage 4 is asked for, and one unit of its work."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from avsr.recipe.conditions import Conditions
from avsr.recipe.layout import Decoding
from avsr.score.condition import Condition
from avsr.search.config import SearchConfig

BASIS = ".basis"


@dataclass(frozen=True)
class DecodeOptions:
    streams: str | None
    conditions: Conditions
    seed: int
    overrides: Sequence[str] = ()
    gpus: int | None = None  # in all; each decodes a share of the clips
    allow_plugins: bool = False
    on_dev: bool = False  # the dev set in place of the test sets
    tasks: int | None = None  # on a cluster's CPUs


@dataclass(frozen=True)
class Job:
    decoding: Decoding
    condition: Condition
    search: SearchConfig
    folder: Path
    stamp: str
    basis: str  # digest of what gives the name of its search a meaning; kept in `BASIS`
