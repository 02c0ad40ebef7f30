"""Teaching a personal vocabulary, whose phrases are sentences here."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from avsr.clock import SAMPLES_PER_FRAME
from avsr.media.video import read_pictures
from avsr.media.write import write_clip
from tools.benchmarks.bench import Bench
from tools.benchmarks.floors import decoding, importing
from tools.benchmarks.table import Row
from tools.benchmarks.timing import avsr
from tools.benchmarks.videos import clips


def rows(bench: Bench) -> Iterator[Row]:
    for phrases, takes in bench.sizes((3, 2), (12, 3)):
        folder = bench.work / f"phrases_{phrases}"
        for clip in clips(bench, phrases):
            with closing(read_pictures(clip, [])) as pictures:
                frames = [each.rgb() for each in pictures if each]
            (folder / clip.stem).mkdir(parents=True)
            for take in range(takes):  # each begins a frame later, since copies would be left out
                silence = np.zeros((len(frames) - take) * SAMPLES_PER_FRAME)
                write_clip(folder / clip.stem / f"{take}.mp4", frames[take:], silence)
        timing = avsr("enrol", folder, "--out", bench.work / f"vocabulary_{phrases}")
        floor = importing("av", "cv2").plus(decoding(folder.rglob("*.mp4"), "video"))
        yield Row("`avsr enrol`", f"{phrases} phrases, {takes} takes each", timing, floor)
