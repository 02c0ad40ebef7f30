"""Beam search for a transducer, in step by alignment length (Saon et al., 2020).

At each step a hypothesis writes a token or moves on a frame. Hypotheses with the same tokens are
therefore at the same frame and can be merged exactly, and a frame may hold any number of tokens.
"""

import math

import numpy as np
import torch
from torch import Tensor

from avsr.data.batch import Stream
from avsr.models.heads.transducer import Transducer
from avsr.search.automaton import Automaton
from avsr.search.beam import steps_between_looks
from avsr.search.word_times import Found, Guess
from avsr.text.tokenizer import BLANK

_HASH_FACTOR = 6364136223846793005  # Knuth's multiplier for arithmetic modulo 2**64
_NEVER = 2**30  # tokens to go, where no sentence can be finished


class _Rules:
    """The moves after which a hypothesis can still end in time, in a sentence of the automaton."""

    def __init__(self, automaton: Automaton | None, vocabulary: int, device: torch.device) -> None:
        targets = np.zeros((automaton.nodes if automaton else 1, vocabulary), np.int64)
        costs = np.ones_like(targets)  # the fewest tokens to the end, counting the move's own
        to_go = np.zeros(len(targets), np.int64)
        if automaton:
            source, target, token = np.array(automaton.arcs, np.int64).reshape(-1, 3).T
            to_go[:], costs[:] = _NEVER, _NEVER
            to_go[list(automaton.finals)] = 0
            while (to_go[target] + 1 < to_go[source]).any():
                np.minimum.at(to_go, source, to_go[target] + 1)
            targets[source, token], costs[source, token] = target, to_go[target] + 1
        targets[:, BLANK], costs[:, BLANK] = np.arange(len(targets)), to_go
        self.targets, self.costs = (torch.from_numpy(each).to(device) for each in (targets, costs))

    def allowed(self, nodes: Tensor, tokens_left: Tensor, at_last_frame: Tensor) -> Tensor:
        """(B, K, vocabulary) bool, from (B, K) tensors."""
        costs = self.costs[nodes]
        allowed = costs <= tokens_left[..., None]
        allowed[..., BLANK] &= ~at_last_frame | (costs[..., BLANK] == 0)
        return allowed


@torch.no_grad()
def transducer_search(
    head: Transducer,
    output: Stream,
    beam: int = 1,
    nbest: int = 1,
    automaton: Automaton | None = None,
    max_tokens: int | None = None,
) -> list[list[Found]]:
    """Each clip's best paths, best first; none if no sentence of the automaton fits.

    A path has at most `max_tokens` tokens, and no more than its clip has frames. Its score is
    the log-probability of all the alignments that the beam kept. A token lasts one frame, which
    its neighbours may share; its probability is among the tokens, as the blank only says "later".
    """
    frames, lengths = head.from_frames(output.x), output.lengths[:, None]
    device, vocabulary = frames.device, head.output.out_features
    rules, clips = _Rules(automaton, vocabulary, device), torch.arange(len(frames), device=device)
    rows, limits = clips[:, None], lengths.clamp(max=max_tokens or _NEVER)

    # Each is (B, K), and K grows from 1 to the beam. A score of -inf marks an empty place.
    scores = torch.where(lengths > 0, 0.0, -math.inf)
    times, nodes, last = (torch.zeros_like(lengths) for _ in range(3))
    hashes = torch.ones_like(lengths)  # of the tokens so far
    predictions, hidden = head.predict(last)
    state = torch.stack(hidden).permute(2, 0, 1, 3)[:, None]  # (B, K, 2, layers, dim)
    best = scores.new_full((len(frames), nbest), -math.inf)  # of the paths that have ended
    history: list[list[Tensor]] = []

    while not history or len(history) % steps_between_looks(device) or scores.isfinite().any():
        log_probs = head.join(frames[rows, times.minimum(lengths - 1)], predictions)
        allowed = rules.allowed(nodes, limits - (len(history) - times), times == lengths - 1)
        candidates = (scores[..., None] + log_probs).where(allowed, -math.inf)
        if scores.shape[1] > 1:
            _merge(candidates, hashes, last)
        scores, chosen = candidates.flatten(1).topk(min(beam, candidates[0].numel()))
        parents, moves = chosen // vocabulary, chosen % vocabulary
        among_tokens = (
            log_probs[rows, parents, moves] - log_probs[..., 1:].logsumexp(2)[rows, parents]
        )

        times, nodes, last, hashes, predictions, state = (
            each[rows, parents] for each in (times, nodes, last, hashes, predictions, state)
        )
        written = moves != BLANK
        times, nodes = times + ~written, rules.targets[nodes, moves]
        last, hashes = moves.where(written, last), _extended(hashes, moves).where(written, hashes)
        ended = scores.where(times == lengths, -math.inf)
        history.append([parents, moves, times, among_tokens, ended])

        best = torch.cat([best, ended], 1).topk(nbest).values
        scores = scores.where(times < lengths, -math.inf)
        # No path can come to more than all the live ones together.
        scores = scores.where(scores.logsumexp(1, keepdim=True) > best[:, -1:], -math.inf)
        changed = written & scores.isfinite()
        update = _predict_some if changed.is_cpu else _predict_all
        predictions, state = update(head, moves, changed, predictions, state)
    return _trace(history, nbest)


def _predict(head: Transducer, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """(N, joiner_dim) and the (N, 2, layers, dim) state, after (N,) tokens."""
    outputs, cells = state.permute(1, 2, 0, 3).contiguous()
    predicted, hidden = head.predict(tokens[:, None], (outputs, cells))
    return predicted[:, 0], torch.stack(hidden).permute(2, 0, 1, 3)


def _predict_some(
    head: Transducer, moves: Tensor, changed: Tensor, predictions: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """The predictions and the state, brought up to date where a token was written."""
    places = changed.nonzero(as_tuple=True)
    if len(places[0]):
        predictions[places], state[places] = _predict(head, moves[places], state[places])
    return predictions, state


def _predict_all(
    head: Transducer, moves: Tensor, changed: Tensor, predictions: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """The same with more arithmetic, but without waiting for the device to say where."""
    predicted, after = _predict(head, moves.flatten(), state.flatten(0, 1))
    return (
        predicted.reshape_as(predictions).where(changed[..., None], predictions),
        after.reshape_as(state).where(changed[..., None, None, None], state),
    )


def _extended(hashes: Tensor, tokens: Tensor) -> Tensor:
    return hashes * _HASH_FACTOR + tokens


def _merge(candidates: Tensor, hashes: Tensor, last: Tensor) -> None:
    """Where a token after one hypothesis and the blank after another give the same tokens, the
    likelier of the two (B, K, vocabulary) candidates takes the probability of both.
    """
    wait = candidates[..., BLANK].clone()
    same = _extended(hashes[:, :, None], last[:, None]) == hashes[:, None]  # (B, shorter, longer)
    writing = candidates.gather(2, last[:, None].expand_as(same))
    write, shorter = writing.where(same & wait.isfinite()[:, None], -math.inf).max(1)
    total = write.logaddexp(wait)
    # One that has no such partner writes to a blank, and all of those are set afterwards.
    places = (shorter * candidates.shape[2] + last).where(write.isfinite(), BLANK)
    candidates.view(len(last), -1).scatter_(1, places, total.where(write > wait, -math.inf))
    candidates[..., BLANK] = total.where(write <= wait, -math.inf)


def _trace(history: list[list[Tensor]], nbest: int) -> list[list[Found]]:
    """Follow the best of the ended hypotheses back to the start."""
    parents, moves, times, log_probs, ended = (
        torch.cat(steps, 1).cpu().numpy() for steps in zip(*history, strict=True)
    )
    widths = [step[0].shape[1] for step in history]
    starts, step_of = np.cumsum([0, *widths]), np.repeat(np.arange(len(widths)), widths)

    def path(clip: int, end: int) -> Found:
        places = [end]
        for step in reversed(range(step_of[end])):
            places.append(starts[step] + parents[clip, places[-1]])
        written = [place for place in reversed(places) if moves[clip, place] != BLANK]
        at, chances = times[clip, written].tolist(), np.exp(log_probs[clip, written]).tolist()
        guesses = [Guess(time, time + 1, p) for time, p in zip(at, chances, strict=True)]
        return Found(moves[clip, written].tolist(), float(ended[clip, end]), guesses)

    return [
        [path(clip, end) for end in np.argsort(-row, kind="stable")[:nbest] if row[end] > -np.inf]
        for clip, row in enumerate(ended)
    ]
