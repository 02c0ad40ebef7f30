"""Stages 0, 2 and 3 on made-up corpora of LRS3's shape."""

from collections.abc import Iterator
from pathlib import Path

from avsr.recipe.layout import Layout
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import importing
from tools.benchmarks.large_corpora import write_index, write_lrs3_tree
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import avsr, python, timed

_TO_THE_FIRST_BATCH = """
import os, sys
from avsr.cli.main import main
from avsr.train.objective import Objective
Objective.__call__ = lambda *_: os._exit(0)
sys.exit(main())
"""


def rows(bench: Bench) -> Iterator[Row]:
    for clips in bench.sizes(1500, 15_000):
        tree, out = bench.work / f"lrs3_{clips}", bench.work / f"prepared_{clips}"
        write_lrs3_tree(tree, clips, bench.seed)
        timing = avsr("prepare", "lrs3", "--corpus", tree, "--out", out, "--dev-clips", 50)
        floor = importing("numpy", "pydantic").plus(_reading(tree, "*.txt"))
        yield Row("`avsr prepare lrs3`", f"{clips:,} clips", timing, floor)
    layout, utterances = Layout(bench.work / "index"), bench.sizes(1500, 50_000)[-1]
    write_index(layout, utterances, bench.seed)
    options = "--out", layout.out, "--config", "compact", "--ngpu", 0
    timing = python(_TO_THE_FIRST_BATCH, "train", *options)
    floor = importing("torch", "lightning").plus(_reading(layout.data / "full", "*"))
    yield Row("Stages 2 and 3, to the first batch", f"{utterances:,} utterances", timing, floor)


def _reading(folder: Path, pattern: str) -> Reference:
    def read() -> None:
        for file in filter(Path.is_file, folder.rglob(pattern)):
            with file.open() as lines:
                for line in lines:
                    line.split()

    return Reference("reading the text", timed(read))
