"""The rows of the benchmark, and their Markdown table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tools.benchmarks.timing import Timing

_HEADINGS = (
    "| Job | Input | Wall (s) | CPU (s) | Peak (MB) | Floor or peer | Its CPU (s) | Ours is |\n"
    "|---|---|--:|--:|--:|---|--:|--:|"
)
_IN_A_PAGE = re.compile(r"(?<=<!-- benchmark -->\n).*(?=<!-- /benchmark -->)", re.DOTALL)


class Reference(NamedTuple):
    """The least that the work could take, or another program that does it."""

    name: str
    timing: Timing

    def plus(self, other: "Reference") -> "Reference":
        return Reference(f"{self.name} + {other.name}", self.timing + other.timing)


@dataclass(frozen=True)
class Row:
    job: str
    input: str
    timing: Timing
    beside: Reference

    @property
    def ratio(self) -> float:
        return self.timing.cpu / self.beside.timing.cpu

    def as_dict(self) -> dict[str, object]:
        beside = {"name": self.beside.name, **vars(self.beside.timing)}
        own = {"job": self.job, "input": self.input, **vars(self.timing)}
        return own | {"beside": beside, "ratio": self.ratio}

    def __str__(self) -> str:
        wall, cpu, peak = self.timing.wall, self.timing.cpu, self.timing.megabytes
        ratio = f"{self.ratio:.1f}x slower" if self.ratio >= 1 else f"{1 / self.ratio:.1f}x faster"
        ours = self.job, self.input, _seconds(wall), _seconds(cpu), f"{peak:.0f}" if peak else ""
        return (
            f"| {' | '.join([*ours, self.beside.name, _seconds(self.beside.timing.cpu), ratio])} |"
        )


def _seconds(value: float) -> str:
    return f"{value:.{3 if value < 0.1 else 2 if value < 10 else 1}f}"


def markdown(rows: Sequence[Row], caption: str) -> str:
    return "\n".join([caption, "", _HEADINGS, *map(str, rows), ""])


def has_a_table(page: Path) -> bool:
    return page.is_file() and bool(_IN_A_PAGE.search(page.read_text("utf-8")))


def replace_table(page: Path, table: str) -> None:
    page.write_text(_IN_A_PAGE.sub(lambda _: table, page.read_text("utf-8")), "utf-8")
