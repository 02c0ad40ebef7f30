"""Token times for hypotheses that have no CTC alignment, from attention or from posteriors."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from avsr.data.batch import Stream
from avsr.models.hypothesis import Hypothesis, TokenSpan
from avsr.text.tokenizer import BLANK


def align_softly(
    hypotheses: Sequence[Hypothesis], output: Stream, source: Any
) -> list[list[TokenSpan]]:
    """Return each token's start frame, end frame and probability, for one hypothesis per clip.

    `source` is (clips, frames, vocabulary) CTC log-probabilities, a transducer, whose emission
    posteriors are used, or a decoder, whose attention to the encoder output `output` is used.
    """
    counts = [len(each.tokens) for each in hypotheses]
    rows = [torch.tensor(each.tokens) for each in hypotheses]
    tokens = pad_sequence(rows, batch_first=True, padding_value=BLANK).to(output.x.device)
    kind = "ctc" if isinstance(source, Tensor) else source.kind
    if kind == "ctc":
        weights = source.take_along_dim(tokens[:, None], 2).exp().mT
    elif kind == "transducer":
        weights = source.emission_probabilities(output, tokens, tokens.new_tensor(counts))
    else:
        weights = source.attention_weights(output, F.pad(tokens, (1, 0), value=source.end))

    results = []
    arrays = weights.float().cpu().numpy()  # a plug-in may return bfloat16, which NumPy lacks
    clips = zip(hypotheses, counts, arrays, output.lengths.tolist(), strict=True)
    for hypothesis, count, clip_weights, frames in clips:
        scores = clip_weights[:count, :frames]
        if kind == "decoder":
            # Some attention heads attend to the same frames at every step, even at the end of the
            # sentence. Such frames say nothing about any one token.
            scores = scores - clip_weights[: count + 1, :frames].mean(0)
        spans = zip(token_spans(scores), hypothesis.log_probs, strict=True)
        results.append([TokenSpan(*span, math.exp(log_prob)) for span, log_prob in spans])
    return results


def token_spans(scores: np.ndarray) -> list[tuple[int, int]]:
    """Each token's start and end frame, from (tokens, frames) scores with tokens <= frames.

    The monotonic alignment with the highest total score assigns one frame to each token. Its span
    then grows over adjacent frames with over half that score, up to half-way to the next token.
    """
    totals = scores.astype(np.float64)
    for token in range(1, len(totals)):
        totals[token] += np.append(-np.inf, np.maximum.accumulate(totals[token - 1])[:-1])
    peaks = [scores.shape[1]]
    for row in totals[::-1]:
        peaks.append(int(row[: peaks[-1]].argmax()))
    peaks = peaks[:0:-1]

    limits = [0, *((a + b + 1) // 2 for a, b in pairwise(peaks)), scores.shape[1]]
    spans = []
    for row, peak, (first, last) in zip(scores, peaks, pairwise(limits), strict=True):
        start, end, threshold = peak, peak + 1, abs(row[peak]) / 2
        while start > first and row[start - 1] > threshold:
            start -= 1
        while end < last and row[end] > threshold:
            end += 1
        spans.append((start, end))
    return spans
