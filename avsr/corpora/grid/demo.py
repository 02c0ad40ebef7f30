"""Writing a synthetic corpus in GRID's folders: `sN/<clip>.mp4` and `alignments/sN/<clip>.align`.

A `ClipPlan` is the plan of one synthetic clip: its speaker, length, and word and phone timings.
"""

from dataclasses import replace
from pathlib import Path

from avsr.clock import FPS
from avsr.corpora.demo.script import ClipPlan
from avsr.corpora.grid.naming import TICKS_PER_SECOND
from avsr.corpora.synthetic import render_corpus


def generate_demo(folder: Path, plans: list[ClipPlan], jobs: int | None) -> None:
    plans = [replace(plan, clip=f"{plan.speaker.name}/{plan.clip}") for plan in plans]
    alignments = {f"alignments/{plan.clip}.align": _alignment(plan) for plan in plans}
    render_corpus(folder, plans, alignments, jobs)


def _alignment(plan: ClipPlan) -> str:
    rows, now = [], 0.0
    for word, start, end in plan.words:
        if start > now:
            rows.append((now, start, "sp" if now else "sil"))
        rows.append((start, end, word))
        now = end
    rows.append((now, plan.frames / FPS, "sil"))
    return "".join(
        f"{round(start * TICKS_PER_SECOND)} {round(end * TICKS_PER_SECOND)} {word}\n"
        for start, end, word in rows
    )
