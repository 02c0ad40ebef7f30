"""Word times from the cross-attention of Whisper's decoder, by CTC forced alignment.

Times are in encoder steps of 20 ms. A frame is a video frame, which has two of them.
"""

from collections.abc import Sequence

import numpy as np

from avsr.recognizers.whisper.decoders import DecodedWord
from avsr.recognizers.whisper.network import STEPS_PER_FRAME
from avsr.search.alignment import align

# The steps by which the attention of Whisper tiny, base and small lags the sound, keyed by d_model.
# They are medians over GRID's dev clips, without each sentence's first and last words.
LAGS = {384: 4, 512: -3, 768: -3}

_PAUSE_SCORE = 0.5  # the CTC blank's score; a token's is log(attention / its mean over time)
_NO_SPEECH_PENALTY = 5.0  # subtracted from a token's score where there is no speech
_MAX_EXTENSION = 16  # steps by which a word may grow to meet the start or the end of the speech


def alignment_heads(
    listed: Sequence[Sequence[int]] | None, layers: int, heads: int
) -> list[tuple[int, int]]:
    """The (layer, head) pairs whose attention gives the times: those `listed`, if all exist.

    A distilled model keeps its teacher's list, which says nothing about its own heads. Then, as
    without a list, all heads of the later half of the decoder are used.
    """
    if listed and all(0 <= layer < layers and 0 <= head < heads for layer, head in listed):
        return [(layer, head) for layer, head in listed]
    return [(layer, head) for layer in range(layers // 2, layers) for head in range(heads)]


def word_steps(
    words: Sequence[DecodedWord], attention: np.ndarray, lag: int, speech: np.ndarray | None
) -> list[tuple[int, int]]:
    """The start and end step of each word, from (tokens, heads, steps) attention weights.

    The attention is taken to peak `lag` steps after the sound. `speech` is (frames,): 1 where
    speech was detected, 0 where there is none, and in between where that is uncertain.
    """
    count, steps = words[-1].end, attention.shape[2]
    shares = (attention / (attention.mean(2, keepdims=True) + 1e-20)).mean(1).T  # (steps, tokens)
    scores = np.log(shares[(np.arange(steps) + lag).clip(0, steps - 1), :count] + 1e-6)
    if speech is not None:
        scores -= _NO_SPEECH_PENALTY * (1.0 - speech.repeat(STEPS_PER_FRAME))[:, None]
    scores = np.pad(scores, [(0, 0), (1, 0)], constant_values=_PAUSE_SCORE)
    [tokens] = align([range(1, count + 1)], scores[None], [steps])
    spans = [(tokens[each.start].start, tokens[each.end - 1].end) for each in words]
    return spans if speech is None else _extend_to_speech_edges(spans, speech == 1)


def _extend_to_speech_edges(
    spans: list[tuple[int, int]], speech: np.ndarray
) -> list[tuple[int, int]]:
    """Extend the words beside a pause to the nearest start or end of detected speech.

    The attention covers only a part of such a word.
    """
    edges = STEPS_PER_FRAME * np.flatnonzero(np.diff(speech, prepend=0, append=0))
    onsets, offsets = edges[::2].tolist(), edges[1::2].tolist()
    grown: list[tuple[int, int]] = []
    for (start, end), (following, _) in zip(spans, [*spans[1:], (np.inf, 0)], strict=True):
        earliest = max(start - _MAX_EXTENSION, grown[-1][1] if grown else 0)
        start = max((at for at in onsets if earliest <= at <= start), default=start)
        end = min(
            (at for at in offsets if end <= at <= min(end + _MAX_EXTENSION, following)), default=end
        )
        grown.append((start, end))
    return grown


def spread_over_speech(spans: list[tuple[int, int]], speech: np.ndarray) -> list[tuple[int, int]]:
    """Lengthen each word until the next one or a pause.

    A translation changes the order of words, so the gaps in its alignment are not missed speech.
    """
    pauses = np.flatnonzero(np.append(speech.repeat(STEPS_PER_FRAME) < 1, True))
    limits = [*(start for start, _ in spans[1:]), pauses[-1]]
    return [
        (start, int(min(limit, pauses[pauses.searchsorted(end)])))
        for (start, end), limit in zip(spans, limits, strict=True)
    ]
