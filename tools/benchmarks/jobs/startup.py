"""The time before any work is done."""

from collections.abc import Iterator

from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import importing
from tools.benchmarks.table import Row
from tools.benchmarks.timing import avsr, best, python


def rows(bench: Bench) -> Iterator[Row]:
    yield Row("`import avsr`", "", best(lambda: python("import avsr"), 0.2), importing())
    yield Row("`avsr --help`", "", best(lambda: avsr("--help"), 0.5), importing())
    for config in bench.sizes("compact", "auto_avsr_av"):
        yield Row("`avsr info`", f"`{config}`", avsr("info", config), importing("torch"))
