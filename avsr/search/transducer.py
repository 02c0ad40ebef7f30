"""Alignment-length synchronous beam search for a transducer (Saon et al., 2020).

At each step, a hypothesis either emits a token or advances one frame. Hypotheses with the same
tokens are therefore at the same frame and can be merged exactly. A frame may emit any number of
tokens. B is the number of clips, K the hypotheses of each, and a "move" is a token or the blank.
"""

import math

import numpy as np
import torch
from torch import Tensor

from avsr.data.batch import Stream
from avsr.models.heads.transducer import Transducer
from avsr.models.hypothesis import Hypothesis, TokenSpan
from avsr.search.automaton import Automaton
from avsr.search.beam import steps_between_syncs
from avsr.text.tokenizer import BLANK

_HASH_FACTOR = 6364136223846793005  # Knuth's multiplier for arithmetic modulo 2**64
_UNREACHABLE = 2**30  # the distance to the end from a node where no sentence can be finished


class _Constraints:
    """Allows only the moves after which a sentence can still end within the token limit."""

    def __init__(self, automaton: Automaton | None, vocabulary: int, device: torch.device) -> None:
        targets = np.zeros((automaton.nodes if automaton else 1, vocabulary), np.int64)
        costs = np.ones_like(targets)  # the fewest tokens to the end, counting the move's own
        tokens_to_end = np.zeros(len(targets), np.int64)
        if automaton:
            source, target, token = np.array(automaton.arcs, np.int64).reshape(-1, 3).T
            tokens_to_end[:], costs[:] = _UNREACHABLE, _UNREACHABLE
            tokens_to_end[list(automaton.finals)] = 0
            while (tokens_to_end[target] + 1 < tokens_to_end[source]).any():
                np.minimum.at(tokens_to_end, source, tokens_to_end[target] + 1)
            targets[source, token], costs[source, token] = target, tokens_to_end[target] + 1
        targets[:, BLANK], costs[:, BLANK] = np.arange(len(targets)), tokens_to_end
        self.targets, self.costs = (torch.from_numpy(each).to(device) for each in (targets, costs))

    def allowed(self, nodes: Tensor, tokens_left: Tensor, at_last_frame: Tensor) -> Tensor:
        """The (B, K, vocabulary) mask of allowed moves, from (B, K) automaton nodes and limits."""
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
) -> list[list[Hypothesis]]:
    """Return each clip's hypotheses, best first; none if no sentence of the automaton fits.

    A hypothesis has at most `max_tokens` tokens, and no more than its clip has frames. Its score is
    the total log-probability of the alignments that the beam kept. Each token spans the one frame
    that emitted it, and its probability is normalised over the non-blank tokens.
    """
    frames, lengths = head.from_frames(output.x), output.lengths[:, None]
    device, vocabulary = frames.device, head.output.out_features
    constraints, clips = (
        _Constraints(automaton, vocabulary, device),
        torch.arange(len(frames), device=device),
    )
    rows, limits = clips[:, None], lengths.clamp(max=max_tokens or _UNREACHABLE)

    # Each is (B, K), and K grows from 1 to the beam. A score of -inf marks an unused entry.
    scores = torch.where(lengths > 0, 0.0, -math.inf)
    times, nodes, last = (torch.zeros_like(lengths) for _ in range(3))
    hashes = torch.ones_like(lengths)  # of the tokens so far
    predictions, hidden = head.predict(last)
    state = torch.stack(hidden).permute(2, 0, 1, 3)[:, None]  # (B, K, 2, layers, dim)
    best = scores.new_full((len(frames), nbest), -math.inf)  # of the paths that have ended
    history: list[list[Tensor]] = []

    while not history or len(history) % steps_between_syncs(device) or scores.isfinite().any():
        log_probs = head.join(frames[rows, times.minimum(lengths - 1)], predictions)
        allowed = constraints.allowed(nodes, limits - (len(history) - times), times == lengths - 1)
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
        emitted = moves != BLANK
        times, nodes = times + ~emitted, constraints.targets[nodes, moves]
        last, hashes = moves.where(emitted, last), _next_hash(hashes, moves).where(emitted, hashes)
        ended = scores.where(times == lengths, -math.inf)
        history.append([parents, moves, times, among_tokens, ended])

        best = torch.cat([best, ended], 1).topk(nbest).values
        scores = scores.where(times < lengths, -math.inf)
        # Stop once the total probability of the live hypotheses is below the n best ended ones.
        scores = scores.where(scores.logsumexp(1, keepdim=True) > best[:, -1:], -math.inf)
        changed = emitted & scores.isfinite()
        update = _predict_some if changed.is_cpu else _predict_all
        predictions, state = update(head, moves, changed, predictions, state)
    return _backtrace(history, nbest)


def _predict(head: Transducer, tokens: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Run the prediction network on (N,) tokens, from its (N, 2, layers, dim) LSTM state."""
    outputs, cells = state.permute(1, 2, 0, 3).contiguous()
    predicted, hidden = head.predict(tokens[:, None], (outputs, cells))
    return predicted[:, 0], torch.stack(hidden).permute(2, 0, 1, 3)


def _predict_some(
    head: Transducer, moves: Tensor, changed: Tensor, predictions: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Update the predictions and the state of only those hypotheses that emitted a token."""
    places = changed.nonzero(as_tuple=True)
    if len(places[0]):
        predictions[places], state[places] = _predict(head, moves[places], state[places])
    return predictions, state


def _predict_all(
    head: Transducer, moves: Tensor, changed: Tensor, predictions: Tensor, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Like `_predict_some`, but it computes every hypothesis, and so never waits for a GPU."""
    predicted, after = _predict(head, moves.flatten(), state.flatten(0, 1))
    return (
        predicted.reshape_as(predictions).where(changed[..., None], predictions),
        after.reshape_as(state).where(changed[..., None, None, None], state),
    )


def _next_hash(hashes: Tensor, tokens: Tensor) -> Tensor:
    return hashes * _HASH_FACTOR + tokens


def _merge(candidates: Tensor, hashes: Tensor, last: Tensor) -> None:
    """Merge, in place, the (B, K, vocabulary) candidates that have the same tokens.

    That happens when one hypothesis emits a token and a longer one emits the blank. The more likely
    candidate receives the probability of both.
    """
    by_blank = candidates[..., BLANK].clone()
    same = _next_hash(hashes[:, :, None], last[:, None]) == hashes[:, None]  # (B, shorter, longer)
    token_scores = candidates.gather(2, last[:, None].expand_as(same))
    by_token, shorter = token_scores.where(same & by_blank.isfinite()[:, None], -math.inf).max(1)
    total = by_token.logaddexp(by_blank)
    # A hypothesis with nothing to merge scatters to a blank column, which is overwritten below.
    places = (shorter * candidates.shape[2] + last).where(by_token.isfinite(), BLANK)
    candidates.view(len(last), -1).scatter_(1, places, total.where(by_token > by_blank, -math.inf))
    candidates[..., BLANK] = total.where(by_token <= by_blank, -math.inf)


def _backtrace(history: list[list[Tensor]], nbest: int) -> list[list[Hypothesis]]:
    """Follow the best of the ended hypotheses back to the start."""
    parents, moves, times, log_probs, ended = (
        torch.cat(steps, 1).cpu().numpy() for steps in zip(*history, strict=True)
    )
    widths = [step[0].shape[1] for step in history]
    starts, step_of = np.cumsum([0, *widths]), np.repeat(np.arange(len(widths)), widths)

    def path(clip: int, end: int) -> Hypothesis:
        places = [end]
        for step in reversed(range(step_of[end])):
            places.append(starts[step] + parents[clip, places[-1]])
        emitted = [place for place in reversed(places) if moves[clip, place] != BLANK]
        at, probabilities = times[clip, emitted].tolist(), np.exp(log_probs[clip, emitted]).tolist()
        alignment = [
            TokenSpan(time, time + 1, p) for time, p in zip(at, probabilities, strict=True)
        ]
        return Hypothesis(moves[clip, emitted].tolist(), float(ended[clip, end]), alignment)

    return [
        [path(clip, end) for end in np.argsort(-row, kind="stable")[:nbest] if row[end] > -np.inf]
        for clip, row in enumerate(ended)
    ]
