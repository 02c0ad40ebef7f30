"""Errors of stage 0's search for copies and for one face under two names (docs/splits.md).

Run `python -m tools.benchmarks.studies.splits DATA WORK`. DATA holds grid/corpus and wild/clips,
and WORK is a scratch folder.
"""

import sys
import time
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from avsr.corpora.custom.clip import Clip
from avsr.corpora.custom.collection import Entry
from avsr.corpora.custom.comparison import SAME_FACE, SIMILAR_FACE, compare
from avsr.corpora.custom.copies import is_copy, motion_correlation, sound_correlation
from avsr.corpora.custom.fingerprints import Span, read_fingerprints
from avsr.corpora.grid.corpus import Grid
from avsr.corpora.recordings import probe_recordings
from avsr.data.directory import Utterance
from tests.corpora.custom.converting import CONVERSIONS, convert


def entries_of(clips: list[Utterance]) -> list[Entry]:
    found = probe_recordings((each.video for each in clips), 1)
    return [Entry(x, Clip(x.video, x.text), found[x.video], found[x.video].seconds) for x in clips]


def report_copies(originals: list[Utterance], others: list[Utterance], work: Path) -> None:
    """Each copy has another text than its original, so only the search by content can find it."""
    copies = []
    for clip in originals:
        for name, settings in CONVERSIONS.items():
            if not (path := work / f"{clip.id}_{name}").exists():
                convert(clip.video, path, **settings)
            copies.append(replace(clip, id=f"{clip.id} {name}", text="", video=path))
    entries, start = entries_of(others + copies), time.process_time()
    found = compare(entries, work / "copies", 1).copies
    print(f"{len(entries)} clips in {time.process_time() - start:.1f} s")
    pairs = [(a.utterance.id.split(), b.utterance.id.split()) for a, b in found]
    print("false pairs:", [(a, b) for a, b in pairs if a[0] != b[0]])
    paired = entries_of(originals + copies)
    prints = read_fingerprints(map(Span.of, paired), (), work / "pairs", 1)
    by_id = {each.utterance.id: prints[Span.of(each)] for each in paired}
    linked = {" ".join(each) for pair in pairs for each in pair}
    for name in CONVERSIONS:
        own = [(by_id[each.id], by_id[f"{each.id} {name}"]) for each in originals]
        hits = sum(f"{each.id} {name}" in linked for each in originals)
        print(f"{name}: {hits} of {len(own)} found; against the original:", summary(own))


def report_takes(clips: list[Utterance], work: Path) -> None:
    """GRID has no sentence twice, so the first words of different sentences stand for takes."""
    groups: dict[tuple[int, str], list[Span]] = defaultdict(list)
    for clip in clips:
        for count in (2, 3, 4):
            words = clip.words[:count]
            first, stop = max(round(25 * words[0].start) - 4, 0), round(25 * words[-1].end) + 2
            text = " ".join(each.word for each in words)
            groups[count, text].append(Span(clip.video, first, stop - first))
    prints = read_fingerprints((x for own in groups.values() for x in own), (), work / "takes", 1)
    for count in (2, 3, 4):
        takes = (own for (words, _), own in groups.items() if words == count)
        pairs = [(prints[a], prints[b]) for own in takes for a, b in combinations(own, 2)]
        print(f"takes of {count} words:", summary(pairs))


def summary(pairs: list) -> str:
    motion, sound = ([f(a, b) for a, b in pairs] for f in (motion_correlation, sound_correlation))
    return (
        f"{sum(is_copy(a, b) for a, b in pairs)} of {len(pairs)} match; motion {min(motion):.2f} "
        f"to {max(motion):.2f}, sound {min(sound):.2f} to {max(sound):.2f}"
    )


def report_faces(name: str, clips: list[Utterance], work: Path) -> None:
    """Each person's clips are dealt to two speakers, `person 0` and `person 1`."""
    clips = [replace(x, speaker=f"{x.speaker} {at % 2}") for at, x in enumerate(clips)]
    faces = compare(entries_of(clips), work / name, 1).faces
    distances: dict[frozenset[str], float] = {}
    for speaker in {each.speaker for each in clips}:
        for other, distance in faces.nearest(speaker):
            people = frozenset(each.split()[0] for each in (speaker, other))
            distances[people] = min(distance, distances.get(people, 2))
    for count, kind in ((1, "one person"), (2, "two people")):
        own = np.array([x for people, x in distances.items() if len(people) == count])
        matches = ", ".join(f"{(own < x).sum()} under {x}" for x in (SAME_FACE, SIMILAR_FACE))
        print(f"{name}, {kind}: {len(own)} pairs, {own.min():.3f} to {own.max():.3f}; {matches}")


def main(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    grid = sorted(Grid().read(data / "grid" / "corpus"), key=lambda each: each.id)
    s1 = [each for each in grid if each.speaker == "s1"]
    videos = sorted((data / "wild" / "clips").glob("*_?????.*"))
    wild = [Utterance(x.stem, x.stem[:11], x.stem, x) for x in videos]
    report_faces("GRID", s1[::20] + [each for each in grid if each.speaker != "s1"], work)
    report_faces("LRS3", wild, work)
    report_takes(s1[:400], work)
    report_copies(s1[::100] + wild[::9], s1 + wild, work)


if __name__ == "__main__":
    main(*(Path(each).resolve() for each in sys.argv[1:]))
