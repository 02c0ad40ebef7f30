"""From video to mouth crops. The peer `crops` is given the clips."""

from collections.abc import Iterator

from avsr.face.clip import read_mouths
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import decoding, importing
from tools.benchmarks.table import Row
from tools.benchmarks.timing import avsr, timed
from tools.benchmarks.videos import clips, long_video


def rows(bench: Bench) -> Iterator[Row]:
    videos = clips(bench, 24)
    floor = importing("av", "cv2").plus(decoding(videos[:1], "video", "audio"))
    yield Row("`avsr roi`", "1 clip", avsr("roi", videos[0], "--out", bench.work / "x.npz"), floor)
    read_mouths(videos[0])  # starts the networks
    timing, size = timed(lambda: list(map(read_mouths, videos))), f"{len(videos)} clips"
    yield Row("Mouth crops, in Python", size, timing, decoding(videos, "video"))
    if peer := bench.peer("crops", *videos):
        yield Row("Mouth crops, in Python", size, timing, peer)
    if not bench.small_only:
        video = long_video(bench, 30)
        timing = timed(lambda: read_mouths(video))
        yield Row("Mouth crops, in Python", "30 s of 720p", timing, decoding([video], "video"))
