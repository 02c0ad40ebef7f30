"""How many words go to the right person, in edited programmes of four people.

    python -m tools.benchmarks.studies.programmes build CLIPS PROGRAMMES --part test
    avsr transcribe PROGRAMMES/*.mp4 --format json --out RESULTS
    python -m tools.benchmarks.studies.programmes score PROGRAMMES RESULTS

CLIPS has a folder of clips for each speaker, as GRID does, or an index.tsv with the columns `path`
and `speaker`. Its people are divided into a dev part, for tuning, and a test part.
"""

import argparse
import csv
import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from avsr.clock import FPS
from tools.benchmarks.studies.editing import direct, schedule, takes_of, write_programme

PARTS = "dev", "test"
_COLLAR = 0.25  # seconds around the edges of a true turn that the diarisation error rate ignores

Span = dict[str, Any]  # with "start" and "end" in seconds


def clips_by_speaker(folder: Path) -> dict[str, list[Path]]:
    clips = defaultdict(list)
    if (index := folder / "index.tsv").exists():
        for row in csv.DictReader(index.read_text().splitlines(), delimiter="\t"):
            clips[row["speaker"]].append(folder / row["path"])
    else:
        for path in sorted(folder.glob("*/*.mp[4g]")):
            clips[path.parent.name].append(path)
    return clips


def build(args: argparse.Namespace) -> None:
    cv2.setNumThreads(1)
    clips = clips_by_speaker(args.clips)
    listeners = sorted(args.listeners.glob("*.mp4")) if args.listeners else []
    # Dealing people out in order of their number of clips shares out those who can return.
    people = sorted(clips, key=lambda name: (-len(clips[name]), name))
    if args.part:
        own = slice(PARTS.index(args.part), None, len(PARTS))
        people, listeners = people[own], listeners[own]
    rng, uses = np.random.default_rng(args.seed), Counter[str]()
    returning = [name for name in people if len(clips[name]) > 1]
    args.programmes.mkdir(parents=True, exist_ok=True)
    for number in range(args.count):
        cast = [returning[number % len(returning)]]
        others = [str(name) for name in rng.permutation(people) if name not in cast]
        cast += sorted(others, key=uses.__getitem__)[:3]
        uses.update(cast)
        chosen = {name: rng.permutation(np.array(clips[name]))[:2].tolist() for name in people}
        takes = schedule([takes_of(name, chosen[name]) for name in cast], rng)
        talkers = [clip for name in people if name not in cast for clip in chosen[name]]
        shots = direct(takes, talkers, listeners.copy(), rng)
        path = args.programmes / f"{number:02}.mp4"
        truth = write_programme(path, takes, shots, rng)
        path.with_suffix(".json").write_text(json.dumps(truth, indent=1))


def nearest(spans: list[Span], seconds: float) -> Span:
    return min(spans, key=lambda span: max(span["start"] - seconds, seconds - span["end"]))


def best_mapping(pairs: Counter[tuple[str, str]]) -> set[tuple[str, str]]:
    """The one-to-one (person, label) pairs that cover the most of `pairs`."""
    if not pairs:
        return set()
    people, labels = (sorted(set(names)) for names in zip(*pairs, strict=True))
    table = [[pairs[person, label] for label in labels] for person in people]
    rows, columns = linear_sum_assignment(table, maximize=True)
    return {(people[row], labels[column]) for row, column in zip(rows, columns, strict=True)}


def word_counts(truth: dict[str, list[Span]], segments: list[Span]) -> Counter[tuple[str, bool]]:
    """The number of words for each kind of shot, and for whether their speaker is right."""
    words = []
    for segment in segments:
        for word in segment["words"]:
            middle = (word["start"] + word["end"]) / 2
            pair = nearest(truth["turns"], middle)["speaker"], segment["speaker"]
            words.append((nearest(truth["shots"], middle)["kind"], pair))
    mapping = best_mapping(Counter(pair for _, pair in words))
    return Counter((kind, pair in mapping) for kind, pair in words)


def frame_counts(truth: dict[str, list[Span]], segments: list[Span]) -> Counter[tuple[str, str]]:
    """The frames of "speech" and of diarisation "error" for each kind of shot.

    An error is missed speech, speech found in a pause, or speech with the wrong label.
    """

    def speaker(spans: list[Span], seconds: float) -> str:
        return next((x["speaker"] for x in spans if x["start"] <= seconds < x["end"]), "")

    edges = np.array([(turn["start"], turn["end"]) for turn in truth["turns"]])
    frames = [
        (
            nearest(truth["shots"], time)["kind"],
            speaker(truth["turns"], time),
            speaker(segments, time),
        )
        for time in np.arange(0.5 / FPS, truth["shots"][-1]["end"], 1 / FPS).tolist()
        if abs(edges - time).min() > _COLLAR
    ]
    pairs = Counter((person, label) for _, person, label in frames if person and label)
    right = best_mapping(pairs) | {("", "")}
    speech = Counter((kind, "speech") for kind, person, _ in frames if person)
    return speech + Counter((kind, "error") for kind, *pair in frames if tuple(pair) not in right)


def score(args: argparse.Namespace) -> None:
    words, frames, labels = Counter[tuple[str, bool]](), Counter[tuple[str, str]](), []
    for video in sorted(args.programmes.glob("*.mp4")):
        truth = json.loads(video.with_suffix(".json").read_text())
        segments = json.loads((args.results / f"{video.stem}.json").read_text())["segments"]
        words += word_counts(truth, segments)
        frames += frame_counts(truth, segments)
        labels.append(len({segment["speaker"] for segment in segments}))
    kinds = sorted({kind for kind, _ in words})
    print("| Shot | Words | At the right person | Diarisation error rate |\n|---|--:|--:|--:|")
    for name, group in {**{kind: [kind] for kind in kinds}, "all": kinds}.items():
        right, wrong = (sum(words[kind, x] for kind in group) for x in (True, False))
        error, speech = (sum(frames[kind, x] for kind in group) for x in ("error", "speech"))
        share, rate = right / (right + wrong), error / max(speech, 1)
        print(f"| {name} | {right + wrong} | {share:.1%} | {rate:.1%} |")
    print(f"\nLabels for four people: mean {np.mean(labels):.1f}; by programme {labels}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    builder, scorer = commands.add_parser("build"), commands.add_parser("score")
    builder.add_argument("clips", type=Path)
    for command, run in ((builder, build), (scorer, score)):
        command.add_argument("programmes", type=Path, help="a folder of videos and their truth")
        command.set_defaults(run=run)
    builder.add_argument("--part", choices=PARTS, help="by default, all the people are used")
    builder.add_argument("--listeners", type=Path, help="a folder of clips of silent faces")
    builder.add_argument("--count", type=int, default=12)
    builder.add_argument("--seed", type=int, default=0)
    scorer.add_argument("results", type=Path, help="a folder with a JSON result for each video")
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
