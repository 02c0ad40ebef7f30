"""Each module here has `rows(bench)`, which yields its rows of the table."""

import importlib
import sys

from tools.benchmarks.bench import Bench
from tools.benchmarks.table import Row

JOBS = (
    "startup",
    "recipe",
    "scale",
    "crops",
    "training",
    "recognition",
    "scoring",
    "transcribing",
    "whisper",
    "enrolment",
    "export",
)


def run(job: str, bench: Bench) -> list[Row]:
    rows = []
    for row in importlib.import_module(f"{__name__}.{job}").rows(bench):
        print(row, file=sys.stderr, flush=True)
        rows.append(row)
    return rows
