"""Which clips of a set can be used."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from avsr.console import log
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore, word_spans
from avsr.data.utterances import Utterances
from avsr.errors import UserError

_COMPARED_CLIPS = 5000


def usable(
    utterances: Sequence[Utterance],
    store: ExampleStore,
    name: str,
    streams: Collection[str] = ("video", "audio"),
) -> Utterances:
    """The clips that have one of `streams`, and that last until their last word has ended."""
    utterances = Utterances.of(utterances)
    ids = utterances.ids
    frames = store.frames.of(ids)
    kept = (frames > 0) & np.any([store.has(stream, ids) for stream in streams], axis=0)
    for row in np.flatnonzero(kept & (utterances.timed_frames() > frames)).tolist():
        kept[row] = all(span.end <= frames[row] for span in word_spans(utterances[row]))
    if left_out := len(kept) - int(kept.sum()):
        log.warning("%s: %d clips are left out, being unreadable or cut short", name, left_out)
    return utterances[kept]


def check_timed(utterances: Sequence[Utterance], folder: Path) -> None:
    """For a model that is told where each word lies. Some timings are compared with their text."""
    utterances = Utterances.of(utterances)
    timed, step = utterances.timed_words() > 0, 1 + len(utterances) // _COMPARED_CLIPS
    timed[::step] = [bool(each.words) for each in utterances[::step]]
    if len(timed) and not timed[::step].any():
        raise UserError(f"{folder}: has no word timings; use a model without word_boundary")
    if untimed := utterances[~timed]:
        log.warning(
            "%s: %d clips, such as %s, have no word boundary", folder, len(untimed), untimed[0].id
        )
