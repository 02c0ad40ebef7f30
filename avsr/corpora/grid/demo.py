"""Writing a synthetic corpus in GRID's folders: `sN/<clip>.mp4` and `alignments/sN/<clip>.align`.

A `ClipPlan` is the plan of one synthetic clip: its speaker, length, and word and phone timings.
"""

from dataclasses import replace
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.demo.script import ClipPlan
from avsr.corpora.grid.naming import TICKS_PER_SECOND
from avsr.corpora.synthetic import render_corpus


def generate_demo(folder: Path, takes: list[ClipPlan], jobs: int | None) -> None:
    takes = [replace(take, clip=f"{take.speaker.name}/{take.clip}") for take in takes]
    alignments = {f"alignments/{take.clip}.align": _alignment(take) for take in takes}
    render_corpus(folder, takes, alignments, jobs)


def _alignment(take: ClipPlan) -> str:
    rows, now = [], 0.0
    for word, start, end in take.words:
        if start > now:
            rows.append((now, start, "sp" if now else "sil"))
        rows.append((start, end, word))
        now = end
    rows.append((now, take.frames / FPS, "sil"))
    return "".join(
        f"{round(start * TICKS_PER_SECOND)} {round(end * TICKS_PER_SECOND)} {word}\n"
        for start, end, word in rows
    )
