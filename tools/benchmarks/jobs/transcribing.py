"""A clip and a long video, read by the default config."""

from collections.abc import Iterator

import avsr as package
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import decoding, importing
from tools.benchmarks.table import Row
from tools.benchmarks.timing import avsr, steady
from tools.benchmarks.videos import clips, long_video


def rows(bench: Bench) -> Iterator[Row]:
    model, [clip] = bench.model("compact"), clips(bench, 1)
    videos = {"1 clip": clip}
    if not bench.small_only:
        videos[f"{bench.minutes} min of 720p"] = long_video(bench, 60 * bench.minutes)
    for size, video in videos.items():
        timing = avsr("transcribe", video, "--model", model, "--format", "srt")
        floor = importing("torch").plus(decoding([video], "video", "audio"))
        yield Row("`avsr transcribe`, `compact`", size, timing, floor)
    transcriber = package.load(model)
    timing = steady(lambda: transcriber.transcribe(clip))
    yield Row("`transcribe()`, once loaded", "1 clip", timing, decoding([clip], "video", "audio"))
