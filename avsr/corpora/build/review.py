"""The page `review.html`, which shows the clips that were kept and why others were dropped."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from operator import attrgetter
from typing import NamedTuple
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from avsr.clock import FPS
from avsr.corpora.build.candidates import ClipMeasures
from avsr.corpora.build.corpus import ClipTable
from avsr.corpora.build.history import path_in
from avsr.corpora.build.selection import Selection
from avsr.corpora.build.settings import Limits


class _Card(NamedTuple):
    """One clip on the page. A kept clip plays from its file, a dropped one from its source."""

    source: str  # the name of the video that it was cut from
    labelled_by: str  # the model that wrote the text; empty for subtitles
    start: float  # seconds into the source
    end: float
    text: str
    measures: ClipMeasures | None  # what the filters test, such as confidence and head pose
    faults: Sequence[str] = ()  # the reasons why it was dropped
    link: str = ""
    source_link: str = ""


def review_page(
    corpus: ClipTable, selection: Selection, limits: Limits, failed: Sequence[str]
) -> str:
    """Return the HTML of a page with every row of `clips.tsv` and the clips this run dropped."""
    kept, dropped = _kept_cards(corpus), _dropped_cards(corpus, selection)
    cards = sorted(kept + dropped, key=lambda card: (card.source, card.start))
    reasons = Counter(reason for card in dropped for reason in card.faults).most_common()
    video_of = attrgetter("source", "source_link", "labelled_by")
    videos = dict.fromkeys(map(video_of, cards))
    numbers = {key: at for keys in (videos, dict(reasons)) for at, key in enumerate(keys)}
    environment = Environment(
        loader=PackageLoader("avsr.corpora.build"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment.get_template("review.html.j2").render(
        name=corpus.folder.resolve().name,
        kept=len(kept),
        minutes=sum(card.end - card.start for card in kept) / 60,
        dropped=len(dropped),
        uncommon=selection.uncommon,
        models=Counter(card.labelled_by for card in kept if card.labelled_by),
        reasons=reasons,
        limits={key.replace("_", "-"): value for key, value in asdict(limits).items()},
        spellings=selection.spellings,
        failed=[line.encode(errors="backslashreplace").decode() for line in failed],
        videos=list(videos),
        clips=[
            [
                *(numbers[video_of(card)], [numbers[reason] for reason in card.faults]),
                *(card.link, card.text, card.start, card.end, *(card.measures or ())),
            ]
            for card in cards
        ],
    )


def _kept_cards(corpus: ClipTable) -> list[_Card]:
    cards = []
    for row in corpus.rows + corpus.added:
        path = path_in(corpus.folder, row)
        listed = corpus.history.get(path)  # None for a row that the user added by hand
        end = listed.frames[1] / FPS if listed else row.source_start
        measures = listed.measures if listed else None
        card = _Card(row.source, row.labelled_by, row.source_start, end, row.text, measures)
        cards.append(card._replace(link=_link(path)))
    return cards


def _dropped_cards(corpus: ClipTable, selection: Selection) -> list[_Card]:
    cards, folder = [], corpus.folder.resolve()
    for clip in selection.clips:
        if clip.faults and clip.path.as_posix() not in corpus.history:
            video = clip.labelled.video
            seconds = max(clip.frames.start, 0) / FPS, clip.frames.stop / FPS
            card = _Card(video.name, clip.labelled.labelled_by, *seconds, clip.text, clip.measures)
            link = _link(os.path.relpath(video.path.resolve(), folder))
            cards.append(card._replace(faults=clip.faults, source_link=link))
    return cards


def _link(path: str) -> str:
    return quote(os.fsencode(path))
