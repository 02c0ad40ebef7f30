"""Enrol 20 two-word phrases cut from GRID, and transcribe other takes, all through video files.

Ten are a command and a colour and ten a digit and an adverb; the other such pairs are untaught.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import closing
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

import avsr
from avsr.clock import FPS, SAMPLES_PER_FRAME
from avsr.data.directory import Utterance, read_directory
from avsr.data.example import Example
from avsr.face.clip import read_mouths
from avsr.media.video import read_pictures
from avsr.media.write import write_clip
from avsr.recognizers.enrolled.recognizer import EnrolledRecognizer

Takes = dict[str, list[Utterance]]
PLACES = 0, 4  # of a phrase's first word in the sentence


def takes_at(place: int, data: Path, speaker: str, rng: np.random.Generator) -> Takes:
    clips, takes = [x for x in read_directory(data) if x.speaker == speaker], defaultdict(list)
    for at in rng.permutation(len(clips)):
        takes[" ".join(clips[at].text.split()[place : place + 2])].append(clips[at])
    return takes


def cut(clip: Utterance, place: int, folder: Path) -> Path:
    """The phrase's own frames, in silence."""
    path = folder / f"{clip.id}_{place}.mp4"
    if not path.exists():
        start, end = round(clip.words[place].start * FPS), round(clip.words[place + 1].end * FPS)
        with closing(read_pictures(clip.video, [])) as pictures:
            frames = [each.rgb() for each in islice(pictures, start, end) if each]
        folder.mkdir(parents=True, exist_ok=True)
        write_clip(path, frames, np.zeros(len(frames) * SAMPLES_PER_FRAME))
    return path


@cache
def example(path: Path) -> Example:
    mouths = read_mouths(path)
    return Example(path.name, {"video": mouths.mouth, "found": mouths.found})


def score(model: Path, taught: dict[Path, str], untaught: list[Path], from_files: bool) -> str:
    """Unless `from_files`, each video's crops are cut once for all the models."""
    recognizer, transcriber = EnrolledRecognizer.load(model), avsr.load(model)

    def read(path: Path) -> list[str]:
        if from_files:
            return [each.text for each in transcriber.transcribe(path)]
        return [each.word for each in recognizer.recognize([example(path)], "v")[0]]

    nearest = (min(recognizer.matches(example(path)), default=None) for path in taught)
    names = [match and recognizer.config.phrases[match.phrase] for match in nearest]
    top1 = np.mean([x == y for x, y in zip(names, taught.values(), strict=True)])
    said = {path: read(path) for path in (*taught, *untaught)}
    right = np.mean([said[path] == [phrase] for path, phrase in taught.items()])
    rejected = np.mean([not said[path] for path in untaught])
    return (
        f"top-1 {top1:.1%} and {right:.1%} right of {len(taught)}, "
        f"{rejected:.1%} rejected of {len(untaught)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a data directory with word timings")
    parser.add_argument("test", type=Path, help="another, or the same for its remaining takes")
    parser.add_argument("work", type=Path, help="a new folder for the videos and models")
    parser.add_argument("--speaker", default="s1")
    parser.add_argument("--examples", type=int, nargs="+", default=[5, 1, 3, 10])
    parser.add_argument("--tests", type=int, default=10, help="takes of each phrase, at most")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    rng, cuts, most = np.random.default_rng(args.seed), args.work / "cuts", max(args.examples)
    lessons, taught, untaught = dict[str, list[Path]](), dict[Path, str](), list[Path]()
    for place in PLACES:
        train, test = (takes_at(place, x, args.speaker, rng) for x in (args.train, args.test))
        chosen = rng.permutation(sorted(x for x in train if len(train[x]) > most)).tolist()[:10]
        lessons |= {x: [cut(clip, place, cuts) for clip in train[x][:most]] for x in chosen}
        for phrase, clips in test.items():
            used = train[phrase][:most] if phrase in chosen else []
            paths = [cut(x, place, cuts) for x in [y for y in clips if y not in used][: args.tests]]
            taught |= dict.fromkeys(paths, phrase) if used else {}
            untaught += [] if used else paths
    for count in args.examples:
        folder, model = args.work / f"takes_{count}", args.work / f"model_{count}"
        for phrase, paths in lessons.items():
            (folder / phrase).mkdir(parents=True)
            for path in paths[:count]:
                (folder / phrase / path.name).hardlink_to(path)
        command = [Path(sys.executable).with_name("avsr"), "enrol", folder, "--out", model]
        cpu, wall = sum(os.times()[2:4]), time.monotonic()
        command += ["--model", args.model] if args.model else []
        subprocess.run(list(map(str, command)), check=True)
        took = f"{sum(os.times()[2:4]) - cpu:.0f} s of CPU, {time.monotonic() - wall:.0f} s in all"
        figures = score(model, taught, untaught, from_files=count == args.examples[0])
        print(f"{count} examples ({took}): {figures}", flush=True)


if __name__ == "__main__":
    main()
