"""How far the aligner's word times lie from a corpus's own."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from avsr.corpora.custom.alignment import time_words
from avsr.corpora.protocols import draw
from avsr.data.directory import read_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data directory with word timings")
    parser.add_argument("sizes", type=int, nargs="+", help="numbers of clips to learn from")
    args = parser.parse_args()
    timed = [each for each in read_directory(args.data) if each.words]
    for size in args.sizes:
        clips, start = draw(timed, size, "benchmark"), time.process_time()
        with TemporaryDirectory() as scratch:
            found = time_words(clips, {each.id for each in clips}, Path(scratch, "timings"))
        pairs = (zip(x.words, found[x.id], strict=True) for x in clips if x.id in found)
        errors = 1000 * np.array([np.subtract(b[1:], a[1:]) for own in pairs for a, b in own])
        print(
            f"{len(found)} of {len(clips)} clips: mean {abs(errors).mean():.0f} ms, median "
            f"{np.median(abs(errors)):.0f} ms, {100 * (abs(errors) <= 80).mean():.0f}% within "
            f"80 ms, {time.process_time() - start:.1f} s of CPU"
        )


if __name__ == "__main__":
    main()
