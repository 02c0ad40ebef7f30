"""What every job is given."""

import shlex
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

from avsr.parallel import start_child
from tools.benchmarks.table import Reference
from tools.benchmarks.timing import Timing, output_of

T = TypeVar("T")


@dataclass(frozen=True)
class Bench:
    work: Path  # a scratch folder, which the jobs of one run share
    seed: int
    corpus: Path | None  # a copy of GRID, whose clips take the place of drawn ones
    peers: Mapping[str, str]  # commands, by name
    whisper: str
    minutes: int  # of the long video
    small_only: bool
    talk: Path | None = None  # a video of real speech, on which Whisper is timed beside its peer

    def sizes(self, small: T, *large: T) -> tuple[T, ...]:
        return (small,) if self.small_only else (small, *large)

    def model(self, config: str) -> Path:
        """A saved model with random weights."""
        if not (folder := self.work / config).exists():
            in_a_new_process(_save_random_model, config, folder)
        return folder

    def peer(self, name: str, *arguments: object) -> Reference | None:
        """A peer ends its output with its name on one line, then its wall and CPU seconds."""
        if name not in self.peers:
            return None
        _, said = output_of(*shlex.split(self.peers[name]), *arguments)
        *_, label, seconds = said.strip().splitlines()
        return Reference(label, Timing(*map(float, seconds.split())))


def in_a_new_process(function: Callable[..., T], *arguments: Any) -> T:
    """So that what it imports, caches and allocates does not bear on later figures."""
    with ProcessPoolExecutor(1, get_context("spawn"), start_child, (None,)) as pool:
        return pool.submit(function, *arguments).result()


def _save_random_model(config: str, folder: Path) -> None:
    from tools.benchmarks.networks import Network

    folder.mkdir()
    Network(config).saved().save(folder)
