"""Whether a recipe that is killed, or runs out of disk, ends as an undisturbed run does.

    python tools/benchmarks/studies/interruptions.py WORK -- egs/grid/run.sh --corpus DIR ...

`--full-disk` mounts a small tmpfs, which needs root.
"""

import argparse
import os
import random
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

STAGES = range(6)


class Run:
    """One folder of results, and the results that were ever seen finished in it."""

    def __init__(self, recipe: Sequence[str | Path], out: Path) -> None:
        self.command, self.out = [*recipe, "--out", out], out
        self.finished: dict[Path, int] = {}

    @contextmanager
    def started(self) -> Iterator[Iterator[str]]:
        """Yield the lines of progress; all of the run's processes are killed at the end."""
        with subprocess.Popen(
            self.command,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        ) as self.process:
            try:
                assert self.process.stderr
                yield self.process.stderr
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(self.process.pid, signal.SIGKILL)
        stamps = {
            path: path.stat().st_mtime_ns
            for path in self.out.rglob(".fingerprint")
            if not any(part.startswith(".") for part in path.parent.relative_to(self.out).parts)
        }
        if lost := self.finished.items() - stamps.items():
            raise AssertionError(f"finished, and then lost or redone: {min(lost)[0].parent}")
        self.finished = stamps

    def complete(self) -> list[float]:
        """Run to the end, and return each stage's seconds."""
        with self.started() as lines:
            said = [(time.monotonic(), line) for line in lines]
            assert self.process.wait() == 0, "".join(line for _, line in said)
        starts = [at for at, line in said if line.startswith("stage ")] + [time.monotonic()]
        return [starts[stage + 1] - starts[stage] for stage in STAGES]

    def kill(self, stage: int, seconds: float) -> bool:
        """`seconds` after the stage is announced. False if the run had ended by then."""
        with self.started() as lines:
            assert any(line.startswith(f"stage {stage}") for line in lines), "a rerun failed"
            with suppress(subprocess.TimeoutExpired):
                assert self.process.wait(seconds) == 0, "".join(lines)
        return self.process.returncode == -signal.SIGKILL

    def results(self) -> dict[Path, bytes]:
        patterns = ("*/model/model.safetensors", "*/decode/[!.]*/text", "*/decode/[!.]*/ctm")
        files = (x for each in (*patterns, "results.json") for x in self.out.glob(f"exp/*/{each}"))
        results = {file.relative_to(self.out): file.read_bytes() for file in files}
        assert results, f"{self.out}: holds no results to compare"
        return results


def killed(run: Run, stages: Sequence[int], seconds: Sequence[float], rng: random.Random) -> int:
    """Kill one run after another, then let one finish. Returns how many were killed."""
    kills = 0
    for stage in stages:
        moment = rng.uniform(0, seconds[stage])
        kills += (hit := run.kill(stage, moment))
        print(f"stage {stage} + {moment:.1f} s: {'killed' if hit else 'had ended'}", flush=True)
    run.complete()
    return kills


@contextmanager
def starved(run: Run) -> Iterator[None]:
    """Rerun on a disk that grows from 16 KB until the run ends."""
    disk, kilobytes = run.out.parent, 16
    disk.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16k", "none", disk], check=True)
    try:
        while True:
            with run.started() as lines:
                said = list(lines)
                status = run.process.wait()
            if status == 0:
                break
            print(f"{kilobytes} KB, status {status}: {said[-1].strip()}", flush=True)
            assert not any("Traceback" in line for line in said), "".join(said)
            kilobytes = 2 * kilobytes
            subprocess.run(["mount", "-o", f"remount,size={kilobytes}k", disk], check=True)
        yield
    finally:
        subprocess.run(["umount", disk], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a new folder")
    parser.add_argument("recipe", nargs="+", help="a run.sh and its options, without --out")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--full-disk", action="store_true")
    args = parser.parse_args()

    undisturbed = Run(args.recipe, args.work / "undisturbed")
    seconds, rng, kills = undisturbed.complete(), random.Random(0), 0
    while kills < args.kills:
        run = Run(args.recipe, args.work / f"killed_{kills}_{rng.randrange(10**6)}")
        stages = sorted(rng.choices(STAGES, k=min(10, args.kills - kills)))
        kills += killed(run, stages, seconds, rng)
        assert run.results() == undisturbed.results(), f"{run.out} differs"
        print(f"{kills} kills: the same weights, hypotheses and scores", flush=True)
    if args.full_disk:
        run = Run(args.recipe, args.work / "small_disk" / "out")
        with starved(run):
            assert run.results() == undisturbed.results(), f"{run.out} differs"
        print("a full disk: the same weights, hypotheses and scores")


if __name__ == "__main__":
    main()
