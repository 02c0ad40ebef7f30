"""Subtitle cues, and the times at which they are shown."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise

from rich.cells import cell_len

from avsr.search.word_times import Word
from avsr.transcribe.captions import Caption
from avsr.transcribe.line_breaks import MAX_CUE_MS, Cue, split_words
from avsr.transcribe.segment import Unread

MIN_CUE_MS = 1000  # unless the next is due or the recording ends
_READING_SPEED = 17  # display columns a second; a cue stays long enough to be read
_FRAME = 40  # ms between the starts of cues whose first words have the same time


def cues(captions: Iterable[Caption], seconds: float) -> list[Cue]:
    """The cues of a recording that lasts `seconds`. A label is shown where the speaker changes.

    Each starts with its first word, and ends before the next starts and within the recording.
    """
    spoken: list[Cue] = []
    label = ""
    for caption in captions:
        for cue in _split(caption, "" if caption.label == label else caption.label):
            if spoken and _share_a_cue(spoken[-1], cue):
                first = spoken[-1]
                spoken[-1] = Cue(first.start, max(first.end, cue.end), first.lines + cue.lines)
            else:
                spoken.append(cue)
            label = caption.label
    limit = round(1000 * seconds) // 10 * 10  # ASS files count in centiseconds
    starts = _distinct([cue.start for cue in spoken], limit)
    shown = []
    for cue, (start, due) in zip(spoken, pairwise([*starts, limit]), strict=True):
        reading = max(MIN_CUE_MS, 1000 * sum(map(cell_len, cue.lines)) // _READING_SPEED)
        shown.append(
            Cue(start, min(max(cue.end, start + reading), start + MAX_CUE_MS, due), cue.lines)
        )
    return shown


def _split(caption: Caption, label: str) -> list[Cue]:
    speech = caption.speech
    if not isinstance(speech, Unread):
        words = speech.words or [Word(speech.text, speech.start, speech.end, 1)]
        return split_words(words, label, caption.uncertainty_mark)
    # The mark is repeated for as long as the speech lasts.
    start, end = round(1000 * speech.start), round(1000 * speech.end)
    count = max(math.ceil((end - start) / MAX_CUE_MS), 1)
    times = [start + (end - start) * number // count for number in range(count + 1)]
    return [
        Cue(*span, (caption.text if number else label + caption.text,))
        for number, span in enumerate(pairwise(times))
    ]


def _share_a_cue(first: Cue, second: Cue) -> bool:
    """Whether two one-line cues follow so closely that they are shown together."""
    too_soon = second.start - first.start < MIN_CUE_MS
    return (
        too_soon and len(first.lines + second.lines) == 2 and second.end - first.start <= MAX_CUE_MS
    )


def _distinct(starts: list[int], limit: int) -> list[int]:
    """Move start times apart, and back from `limit`, so that every cue is shown for a frame."""
    step = min(_FRAME, limit // max(len(starts), 1))
    rising = list(
        accumulate(starts, lambda before, start: max(start, before + step), initial=-step)
    )
    falling = accumulate(
        rising[:0:-1], lambda after, start: min(start, after - step), initial=limit
    )
    return list(falling)[:0:-1]
