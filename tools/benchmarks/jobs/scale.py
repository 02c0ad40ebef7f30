"""Stages 0, 2 and 3 on made-up corpora of LRS3's shape."""

from collections.abc import Iterator
from pathlib import Path

from avsr.workflows.layout import Layout
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import importing
from tools.benchmarks.large_corpora import write_index, write_lrs3_tree
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import avsr, python, timed

_CONFIG = "compact"
_TO_THE_FIRST_BATCH = """
import os, sys
from avsr.cli.main import main
from avsr.train.objective import Objective
Objective.__call__ = lambda *_: os._exit(0)
sys.exit(main())
"""


def rows(bench: Bench) -> Iterator[Row]:
    for clips in bench.sizes(1500, 30_000):
        tree, out = bench.work / f"lrs3_{clips}", bench.work / f"prepared_{clips}"
        write_lrs3_tree(tree, clips, bench.seed)
        timing = avsr("prepare", "lrs3", "--corpus", tree, "--out", out, "--dev-clips", 50)
        floor = importing("numpy", "pydantic").plus(_reading(tree, "*.txt"))
        yield Row("`avsr prepare lrs3`", f"{clips:,} clips", timing, floor)
    for utterances in bench.sizes(1500, 150_000):
        layout, size = Layout(bench.work / f"index_{utterances}"), f"{utterances:,} utterances"
        write_index(layout, utterances, bench.seed)
        options = "--out", layout.out, "--config", _CONFIG
        floor = importing("torch", "lightning").plus(_reading(layout.data / "full", "*"))
        timing = python(_TO_THE_FIRST_BATCH, "train", *options, "--ngpu", 0)
        yield Row("Stages 2 and 3, to the first batch", size, timing, floor)


def _reading(folder: Path, pattern: str) -> Reference:
    def read() -> None:
        for file in filter(Path.is_file, folder.rglob(pattern)):
            file.read_text().split()

    return Reference("reading the text", timed(read))
