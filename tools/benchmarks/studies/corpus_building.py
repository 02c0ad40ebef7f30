"""Join a speaker's clips into one long video, or score the labels that were harvested from it."""

import argparse
import csv
import json
import random
from bisect import bisect_right
from collections import Counter
from pathlib import Path

import numpy as np

from avsr.clock import FPS
from avsr.data.directory import read_directory
from avsr.data.example import framed
from avsr.media.source import FileSource
from avsr.media.write import ClipWriter
from avsr.score.counts import count_word_errors

_INSIDE = 1.0  # seconds into a clip at which its own sentence is being said


def join(video: Path, folders: list[Path], speaker: str, count: int | None) -> None:
    """Shuffled, since neighbouring sentences of a data directory are nearly the same."""
    clips = [x for folder in folders for x in read_directory(folder) if x.speaker == speaker]
    random.Random(0).shuffle(clips)
    truth, frames = [], 0
    with ClipWriter(video, 360, 288) as writer:
        for clip in clips[:count]:
            source = FileSource(clip.video)
            pictures = [each.rgb() for each in source.pictures() if each]
            writer.add_sound(framed(np.concatenate(list(source.sound())), len(pictures)).ravel())
            for picture in pictures:
                writer.add_frame(picture)
            truth.append((frames / FPS, (frames := frames + len(pictures)) / FPS, clip.text))
    video.with_suffix(".json").write_text(json.dumps(truth))


def score(video: Path, corpus: Path) -> None:
    starts, _, texts = zip(*json.loads(video.with_suffix(".json").read_text()), strict=True)
    with (corpus / "clips.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    said = [texts[bisect_right(starts, float(x["source_start"]) + _INSIDE) - 1] for x in rows]
    labels = [row["text"] for row in rows]
    errors, words = count_word_errors(said, labels).T
    print(f"{len(rows)} clips from {len(texts)} sentences; {(errors == 0).sum()} wholly right")
    print(f"{errors.sum()} errors in {words.sum()} words: {100 * errors.sum() / words.sum():.1f}%")
    pairs = (zip(a.split(), b.split(), strict=False) for a, b in zip(said, labels, strict=True))
    print(Counter(f"{a}>{b}" for each in pairs for a, b in each if a != b).most_common(10))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="its sentences are kept beside it, as JSON")
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("--join", type=Path, nargs="+", metavar="DATA", help="GRID data directories")
    job.add_argument("--score", type=Path, metavar="CORPUS")
    parser.add_argument("--speaker", default="s1")
    parser.add_argument("--clips", type=int)
    args = parser.parse_args()
    if args.join:
        join(args.video, args.join, args.speaker, args.clips)
    else:
        score(args.video, args.score)


if __name__ == "__main__":
    main()
