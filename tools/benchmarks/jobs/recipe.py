"""The GRID recipe's demo: each stage, the whole, and a rerun with nothing to do."""

import json
import os
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av

from avsr.data.table import read_table
from avsr.media.audio import read_audio
from avsr.media.write import write_clip
from avsr.recipe.layout import Layout
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import decoding, importing, multiplying
from tools.benchmarks.table import Reference, Row
from tools.benchmarks.timing import AVSR, ROOT, Timing, output_of, timed

# Takes the place of `avsr` on the PATH, and notes what each command of the recipe takes.
_STOPWATCH = """#!/usr/bin/env bash
LC_NUMERIC=C TIMEFORMAT="$1 %R %U %S"
{{ time {avsr} "$@" 2>&3; }} 3>&2 2>>{log}
"""
_STAGES = {
    "plan": "checking the options",
    "prepare": "stage 0, drawing the clips",
    "roi": "stage 1",
    "features": "stage 2",
    "train": "stage 3",
    "decode": "stage 4",
    "report": "stage 5",
}
_NOISE_LEVELS = 4
_SAMPLE = 12  # clips that are encoded for the floor of stage 0


def rows(bench: Bench) -> Iterator[Row]:
    layout, log = Layout(bench.work / "demo"), bench.work / "commands"
    (stopwatch := bench.work / "bin" / "avsr").parent.mkdir()
    stopwatch.write_text(_STOPWATCH.format(avsr=shlex.quote(str(AVSR)), log=shlex.quote(str(log))))
    stopwatch.chmod(0o755)

    def run(commands: Path) -> Timing:
        path = f"{commands}{os.pathsep}{os.environ['PATH']}"
        return output_of(ROOT / "egs/grid/run.sh", "--out", layout.out, "--ngpu", 0, PATH=path)[0]

    whole, again = run(stopwatch.parent), run(AVSR.parent)
    commands, floors = _read_log(log), _floors(layout)
    clips = f"{len(read_table(layout.data / 'all' / 'text'))} clips, two models"
    for command, stage in _STAGES.items():
        yield Row(f"Demo: {stage}", clips, sum(commands[command], Timing(0, 0)), floors[command])
    least = sum((each.timing for each in floors.values()), Timing(0, 0))
    yield Row("Demo: `run.sh`", clips, whole, Reference("the floors above", least))
    count = sum(len(commands[command]) for command in _STAGES)
    starts = importing("numpy", "pydantic")
    yield Row(
        "Demo: a rerun", clips, again, Reference(f"{count} x {starts.name}", starts.timing * count)
    )


def _read_log(log: Path) -> dict[str, list[Timing]]:
    commands = defaultdict(list)
    for command, wall, user, system in map(str.split, log.read_text().splitlines()):
        commands[command].append(Timing(float(wall), float(user) + float(system)))
    return commands


def _floors(layout: Layout) -> dict[str, Reference]:
    videos, torch = sorted(layout.out.glob("demo_corpus/s*/*.mp4")), importing("torch")
    trained, decoded = _macs(layout)
    return {
        "plan": torch,
        "prepare": _encoding(videos, layout.out / "encoded.mp4"),
        "roi": importing("av", "cv2").plus(decoding(videos, "video")),
        "features": torch.plus(decoding(videos, "audio")),
        "train": torch.plus(multiplying(trained)),
        "decode": torch.plus(multiplying(decoded)),
        "report": importing("matplotlib.figure"),
    }


def _encoding(videos: list[Path], scratch: Path) -> Reference:
    total = Timing(0, 0)
    for video in videos[:_SAMPLE]:
        with av.open(video) as container:
            frames = [each.to_ndarray(format="rgb24") for each in container.decode(video=0)]
        sound = read_audio(video)
        assert sound is not None
        total += timed(partial(write_clip, scratch, frames, sound))
    return Reference("PyAV encoding", total * (len(videos) / _SAMPLE))


def _macs(layout: Layout) -> tuple[float, float]:
    """Of all training, at three forward passes a clip, and of one pass a noise level in testing."""
    from tools.benchmarks.networks import Network

    lengths = read_table(layout.audio / "utt2num_frames")

    def frames(pattern: str) -> int:
        tables = map(read_table, layout.data.glob(f"{pattern}/text"))
        return sum(int(lengths[key]) for table in tables for key in table)

    trained = decoded = 0.0
    for history in layout.out.glob("exp/*/*/model/history.json"):
        tag, split = history.parts[-4:-2]
        a_frame, epochs = Network(tag).macs(75) / 75, len(json.loads(history.read_text()))
        trained += 3 * a_frame * epochs * frames(f"{split}/train")
        decoded += _NOISE_LEVELS * a_frame * frames(f"{split}/test_*")
    return trained, decoded
