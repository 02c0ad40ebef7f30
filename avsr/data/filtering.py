"""Filtering out the utterances (clips) that cannot be trained on, with the reason for each."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from avsr.console import log
from avsr.data.directory import Utterance
from avsr.data.example import ExampleStore, word_spans
from avsr.data.table import id_array, id_list
from avsr.data.utterances import Utterances
from avsr.errors import UserError
from avsr.text.tokenizer import Tokenizer

_COMPARED_CLIPS = 5000  # the most clips whose word timings are compared with their transcripts


def filter_utterances(
    utterances: Sequence[Utterance],
    store: ExampleStore,
    streams: Collection[str] = ("video", "audio"),
    ctc_tokenizer: Tokenizer | None = None,
) -> tuple[Utterances, dict[str, str]]:
    """The clips that can be trained on and, by id, the cause for each of the others.

    `store` must hold at least one of the modalities `streams` for a clip, and the clip must last
    until its last word ends. Given a `ctc_tokenizer`, it also needs enough frames for CTC.
    """
    utterances = Utterances.of(utterances)
    ids, causes = utterances.ids, {}
    frames = store.frames.of(ids)
    readable = (frames > 0) & np.any([store.has(stream, ids) for stream in streams], axis=0)
    for key in id_list(ids[~readable]):
        found = (store.failures.get(stream, {}).get(key) for stream in streams)
        causes[key] = "; ".join(dict.fromkeys(filter(None, found))) or "has no frames"
    for row in np.flatnonzero(readable & (utterances.timed_frames() > frames)).tolist():
        clip = utterances[row]
        if (end := max((span.end for span in word_spans(clip)), default=0)) > frames[row]:
            causes[clip.id] = (
                f"{clip.video}: cut short: it has {frames[row]} frames, and its word timings "
                f"run to frame {end}"
            )
    if ctc_tokenizer is not None:
        tokens = map(ctc_tokenizer.encode, utterances.texts())
        for row, (own, length) in enumerate(zip(tokens, frames.tolist(), strict=True)):
            # CTC needs at most two frames a token, so few clips need the exact count.
            if 2 * len(own) > length and readable[row] and (needed := _ctc_frames(own)) > length:
                clip = utterances[row]
                causes[clip.id] = (
                    f"{clip.video}: too short for its text: it has {length} frames, and CTC "
                    f"needs {needed}"
                )
    return utterances[~np.isin(ids, id_array(causes))], causes


def _ctc_frames(tokens: Sequence[int]) -> int:
    """CTC needs a frame for each token, and a blank between two equal ones."""
    return len(tokens) + sum(first == second for first, second in pairwise(tokens))


def check_word_timings(utterances: Sequence[Utterance], folder: Path) -> None:
    """Check that the data directory `folder` has word timings, for a model with `word_boundary`.

    That setting tells the encoder which frames lie within a word. A set with no timings is refused,
    and clips without them get a warning. For speed, only a sample is compared with the transcripts.
    """
    utterances = Utterances.of(utterances)
    timed, step = utterances.have_timings(), 1 + len(utterances) // _COMPARED_CLIPS
    timed[::step] = [bool(each.words) for each in utterances[::step]]
    if len(timed) and not timed[::step].any():
        raise UserError(f"{folder}: has no word timings; use a model without word_boundary")
    if untimed := utterances[~timed]:
        log.warning(
            "%s: %d clips, such as %s, have no word boundary", folder, len(untimed), untimed[0].id
        )
