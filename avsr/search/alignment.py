"""CTC forced alignment: the most likely path of a given token sequence, for a batch of clips."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from avsr.models.hypothesis import TokenSpan
from avsr.text.tokenizer import BLANK

if TYPE_CHECKING:
    from torch import Tensor


def align(
    sentences: Sequence[Sequence[int]], log_probs: "Tensor | np.ndarray", lengths: Sequence[int]
) -> list[list[TokenSpan]]:
    """Return each token's start frame, end frame and highest probability, for each clip.

    `log_probs` is (B clips, T frames, vocabulary), and `lengths` holds each clip's number of
    frames. A clip that is too short for its sentence gets an empty list.
    """
    counts = np.array([len(each) for each in sentences])
    # The label of each state: blanks at even positions, and tokens at odd ones.
    labels = np.full((len(counts), 2 * counts.max() + 1), BLANK)
    for row, tokens in zip(labels, sentences, strict=True):
        row[1 : 2 * len(tokens) : 2] = tokens
    if isinstance(log_probs, np.ndarray):
        emitted = np.take_along_axis(log_probs, labels[:, None], 2)
    else:  # only the labels' scores are copied from the device
        import torch

        ids = torch.from_numpy(labels[:, None]).to(log_probs.device)
        emitted = log_probs.take_along_dim(ids, 2).cpu().numpy()
    states = _best_states(emitted, labels, counts, np.array(lengths))

    clips, starts = np.nonzero(np.diff(states, prepend=-1))  # where each run of a state starts
    on_path = np.take_along_axis(emitted, states[..., None], 2).ravel()
    runs = clips * states.shape[1] + starts
    ends = starts + np.diff(runs, append=states.size)
    peaks = np.exp(np.maximum.reduceat(on_path, runs))
    is_token, results = states[clips, starts] % 2 == 1, [list[TokenSpan]() for _ in sentences]
    columns = (each[is_token].tolist() for each in (clips, starts, ends, peaks))
    for clip, *span in zip(*columns, strict=True):
        results[clip].append(TokenSpan(*span))
    return results


def _best_states(
    emitted: np.ndarray, labels: np.ndarray, counts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Viterbi search: the (B, T) best states, from (B, T, states) log-probabilities.

    Padding frames, and all frames of a clip that has no valid path, are given state 0.
    """
    clips, frames, size = emitted.shape
    scores = np.full((frames + 1, clips, 2 + size), -np.inf)
    # The scores of each state, of the state before it, and of the state two before it.
    staying, moving, skipping = scores[..., 2:], scores[..., 1:-1], scores[..., :-2]
    staying[0, :, 0] = 0
    skip = np.full(labels.shape, -np.inf)  # a repeated token needs a blank in between
    skip[:, 2:][labels[:, 2:] != labels[:, :-2]] = 0
    back = np.empty((frames, clips, size), np.int8)
    for frame in range(frames):
        stay_or_move, skip_blank = np.maximum(staying[frame], moving[frame]), skipping[frame] + skip
        back[frame] = np.where(skip_blank > stay_or_move, 2, stay_or_move > staying[frame])
        staying[frame + 1] = np.maximum(stay_or_move, skip_blank) + emitted[:, frame]

    rows = np.arange(clips)
    state = 2 * counts - (moving[lengths, rows, 2 * counts] > staying[lengths, rows, 2 * counts])
    used = (np.arange(frames)[:, None] < lengths) & (staying[lengths, rows, state] > -np.inf)
    back *= used[..., None]
    states = np.empty((frames, clips), int)
    for frame in reversed(range(frames)):
        states[frame], state = state, state - back[frame, rows, state]
    return (states * used).T
