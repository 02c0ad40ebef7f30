"""Time and memory of stage 0 on a tree of LRS3's size: empty videos, and made-up transcripts.

usage: lrs_prepare.py FOLDER [SHARE]
"""

import resource
import sys
from pathlib import Path
from random import Random

from avsr.corpora.lrs.transcripts import HEADER
from avsr.workflows.prepare import prepare

# Each part's talks, clips, and mean words a clip.
_PARTS = {"pretrain": (5090, 118_516, 33), "trainval": (4004, 31_982, 11), "test": (412, 1321, 8)}


def transcript(words: int, timed: bool, random: Random) -> str:
    said = [f"W{random.randrange(50_000)}" for _ in range(words)]
    lines, now = [f"Text:  {' '.join(said)}", "Conf:  4", "", HEADER], 0.1
    for word in said:
        end = now + random.uniform(0.1, 0.5)
        lines.append(f"{word} {now:.2f} {end:.2f} 5.0")
        now = end + random.choice((0, 0, 0, 0.3))
    return "\n".join(lines if timed else lines[:2])


def write_tree(folder: Path, share: float) -> None:
    random = Random(0)
    # A few hundred different transcripts and hard links to them, to spare the disk.
    for part, (talks, clips, words) in _PARTS.items():
        made: list[Path] = []
        for clip in range(round(clips * share)):
            talk = folder / part / f"{part == 'test':d}{clip % round(talks * share):010}"
            talk.mkdir(parents=True, exist_ok=True)
            text = talk / f"{clip:06}.txt"
            if len(made) < 500:
                count = 1 + round(random.expovariate(1 / words))
                text.write_text(transcript(count, part == "pretrain", random))
                text.with_suffix(".mp4").touch()
                made.append(text)
            else:
                text.hardlink_to(twin := random.choice(made))
                text.with_suffix(".mp4").hardlink_to(twin.with_suffix(".mp4"))


def main() -> None:
    folder, share = Path(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 1
    if not (folder / "lrs3").exists():
        write_tree(folder / "lrs3", share)
    before = resource.getrusage(resource.RUSAGE_SELF)
    prepare("lrs3", folder / "out", corpus=folder / "lrs3")
    after = resource.getrusage(resource.RUSAGE_SELF)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{seconds:.1f} s of CPU, {after.ru_maxrss / 1024:.0f} MB at most")


if __name__ == "__main__":
    main()
