"""Time mouth crops beside bare decoding, and measure what skipping frames costs in accuracy."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import av
import numpy as np

from avsr.face.clip import read_mouths
from avsr.face.crop import REFERENCE, anchors
from avsr.face.track import Tracker
from avsr.media.video import read_pictures


def centre_errors(path: Path) -> np.ndarray:
    """Crop pixels from the mouth's centre to where landmarks on every frame put it."""
    tracked = Tracker(read_pictures(path, []), stride=1).track(read_pictures(path, []))
    missing = np.full((68, 2), np.nan)
    dense = anchors(np.array([missing if points is None else points for _, points in tracked]))
    sparse = anchors(read_mouths(path).landmarks)
    scale = REFERENCE.std() / dense.std(axis=1)
    errors = scale * np.abs(sparse - dense)[:, 3]
    return errors[~np.isnan(errors)]


def decode(path: Path) -> None:
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for _ in container.decode(video=0):
            pass


def cpu_seconds(work: Callable[[Path], object], path: Path) -> float:
    start = time.process_time()
    work(path)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    videos = parser.parse_args().videos
    read_mouths(videos[0])  # starts the networks
    times = [(cpu_seconds(decode, path), cpu_seconds(read_mouths, path)) for path in videos]
    bare, crops = 1000 * np.mean(times, axis=0)
    errors = [centre_errors(path) for path in videos]
    worst = max(clip.mean() for clip in errors if len(clip))
    print(f"{len(videos)} clips, CPU time a clip: decoding {bare:.0f} ms, crops {crops:.0f} ms")
    print(
        f"mouth centre: mean error {np.concatenate(errors).mean():.2f} px, worst clip {worst:.2f}"
    )


if __name__ == "__main__":
    main()
