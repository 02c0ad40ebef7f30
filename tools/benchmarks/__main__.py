"""Time every feature beside its floor or a peer, and print the table of docs/performance.md."""

import argparse
import json
import platform
import random
import re
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from avsr.parallel import usable_cores
from tools.benchmarks import table
from tools.benchmarks.bench import Bench, in_a_new_process
from tools.benchmarks.jobs import JOBS, run


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/benchmark.sh", description=__doc__)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help=f"{', '.join(JOBS)} (default: all)")
    add("--small", action="store_true", help="leave out the large inputs")
    add("--corpus", type=Path, metavar="DIR", help="a copy of GRID (default: drawn clips)")
    add(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="crops, faster_whisper or a config",
    )
    add("--whisper", default="openai/whisper-tiny", metavar="MODEL", help="(default: %(default)s)")
    add("--talk", type=Path, metavar="VIDEO", help="real speech, to time beside faster-whisper")
    add("--minutes", type=int, default=2, metavar="N", help="of the long video (default: 2)")
    add("--seed", type=int, default=random.randrange(10**6), help="of the inputs (default: new)")
    add("--json", action="store_true", help="print a list of rows")
    add("--update", type=Path, metavar="PAGE", help="also put the table in docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"{min(unknown)}: no such job; choose from {', '.join(JOBS)}")
    if any("=" not in each for each in options.peer):
        parser.error("--peer: write it as NAME=COMMAND")
    if options.minutes < 1 or options.seed < 0:
        parser.error("--minutes counts from 1, and --seed from 0")
    if options.corpus and not options.corpus.is_dir():
        parser.error(f"--corpus {options.corpus}: no such folder")
    if options.update and not table.has_a_table(options.update):
        parser.error(f"--update {options.update}: has no <!-- benchmark --> section")
    return options


def caption(bench: Bench, minutes: float) -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    clips = "GRID clips" if bench.corpus else "drawn clips"
    return (
        f"{named[1] if named else platform.machine()}, {usable_cores()} cores; "
        f"torch {version('torch')}; {clips}; seed {bench.seed}; {minutes:.1f} minutes in all."
    )


def main() -> int:
    options, began = parse_arguments(), time.monotonic()
    peers = dict(each.split("=", 1) for each in options.peer)
    corpus = options.corpus and options.corpus.absolute()
    rows, failed = list[table.Row](), []
    with TemporaryDirectory(prefix="avsr_benchmark_") as work:
        inputs = options.whisper, options.minutes, options.small, options.talk
        bench = Bench(Path(work), options.seed, corpus, peers, *inputs)
        for job in options.jobs or JOBS:
            print(f"{time.monotonic() - began:.0f} s: {job}", file=sys.stderr, flush=True)
            try:
                rows += in_a_new_process(run, job, bench)
            except Exception:  # noqa: BLE001 (the other jobs' figures are still wanted)
                traceback.print_exc()
                failed.append(job)
    text = table.markdown(rows, caption(bench, (time.monotonic() - began) / 60))
    print(json.dumps([row.as_dict() for row in rows], indent=1) if options.json else text)
    if failed:
        print(f"benchmark: these jobs failed: {', '.join(failed)}", file=sys.stderr)
    elif options.update:
        table.replace_table(options.update, text)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
