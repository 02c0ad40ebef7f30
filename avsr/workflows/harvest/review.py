"""`review.html`: what was kept, and why the rest was dropped."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from avsr.clock import FPS
from avsr.workflows.harvest.selection import Choice, Selection
from avsr.workflows.harvest.settings import Limits


def review_page(out: Path, selection: Selection, limits: Limits, failed: Sequence[str]) -> str:
    """Clips are data, of which the browser shows a few at a time; it plays them from disk."""
    choices = selection.choices
    kept = [each for each in choices if not each.faults]
    reasons = Counter(reason for each in choices for reason in each.faults).most_common()
    videos = {each.heard.video: each.heard.labelled_by for each in choices}
    numbers = {key: at for keys in (videos, dict(reasons)) for at, key in enumerate(keys)}
    environment = Environment(
        loader=PackageLoader("avsr.workflows.harvest"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("review.html.j2").render(
        name=out.resolve().name,
        kept=len(kept),
        minutes=sum(len(each.clip.frames) for each in kept) / FPS / 60,
        dropped=len(choices) - len(kept),
        uncommon=selection.uncommon,
        models=Counter(each.heard.labelled_by for each in kept if each.heard.labelled_by),
        reasons=reasons,
        limits={key.replace("_", "-"): value for key, value in asdict(limits).items()},
        spellings=selection.spellings,
        failed=[line.encode(errors="backslashreplace").decode() for line in failed],
        videos=[
            (video.name, _link(os.path.relpath(video.path.resolve(), out.resolve())), labelled_by)
            for video, labelled_by in videos.items()
        ],
        clips=[
            [numbers[each.heard.video], [numbers[x] for x in each.faults], *_cells(each)]
            for each in choices
        ],
    )


def _cells(choice: Choice) -> list[object]:
    clip = choice.clip
    link = "" if choice.faults else _link(choice.path)
    seconds = max(clip.frames.start, 0) / FPS, clip.frames.stop / FPS
    shares = (round(x, 2) for x in (clip.confidence, clip.disagreement, clip.agreement))
    pose = map(round, (clip.size, clip.yaw, clip.pitch))
    return [link, clip.text, clip.other, *seconds, *shares, *pose]


def _link(path: str | Path) -> str:
    return quote(os.fsencode(path))
