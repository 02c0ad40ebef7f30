"""Writing a model as ONNX, with the check against torch."""

from collections.abc import Iterator

from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import importing
from tools.benchmarks.table import Row
from tools.benchmarks.timing import avsr


def rows(bench: Bench) -> Iterator[Row]:
    for config in bench.sizes("compact", "resnet_conformer"):
        timing = avsr("export", bench.model(config), "--out", bench.work / f"{config}.onnx")
        yield Row("`avsr export`", f"`{config}`", timing, importing("torch", "onnx", "onnxruntime"))
