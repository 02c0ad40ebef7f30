"""A transducer's prefix score, which lets it take part in a label-synchronous beam search."""

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.heads.transducer import Transducer
from avsr.search.scorers import END, Scorer
from avsr.text.tokenizer import BLANK


class TransducerPrefixScorer(Scorer):
    """Scores next tokens, summing over all frames at which the last one may have been emitted.

    `output` is the encoder output of B clips of T frames. Each clip has K hypotheses.
    """

    def __init__(self, weight: float, head: Transducer, output: Stream) -> None:
        super().__init__(weight)
        # `from_frames` is the joint network's linear projection of the encoder output.
        self.head, self.frames, self.lengths = head, head.from_frames(output.x), output.lengths
        self.state: tuple[Tensor, ...] = ()

    def step(self, tokens: Tensor, parents: Tensor) -> Tensor:
        rows = torch.arange(len(tokens), device=tokens.device)[:, None]
        times = torch.arange(self.frames.shape[1], device=tokens.device)
        hidden = None
        if self.state:
            emitting, *memory = self.state
            last_emitted = emitting.mT[rows, parents, tokens]  # (B, K, T), of the last token
            outputs, cells = (x[rows, parents].flatten(0, 1).transpose(0, 1) for x in memory)
            hidden = outputs.contiguous(), cells.contiguous()
        else:
            last_emitted = torch.where(times == 0, 0, -torch.inf).expand(*tokens.shape, -1)
        predictions, hidden = self.head.predict(tokens.reshape(-1, 1), hidden)
        log_probs = self.head.join(self.frames[:, None], predictions.unflatten(0, tokens.shape))

        # reached[t] is the log-probability of emitting the hypothesis and being at frame t.
        # emitting[t, v] is the log-probability of doing so and then emitting token v at frame t.
        # Emitting blanks from frame s to frame t has the log-probability blanks[t] - blanks[s].
        blanks = F.pad(log_probs[..., :-1, BLANK].double().cumsum(2), (1, 0))
        reached = (blanks + (last_emitted - blanks).logcumsumexp(2)).float()
        reached.masked_fill_(times >= self.lengths[:, None, None], -torch.inf)
        emitting = log_probs.add_(reached[..., None])  # (B, K, T, vocabulary)
        self.state = (emitting, *(x.transpose(0, 1).unflatten(0, tokens.shape) for x in hidden))

        scores = emitting.logsumexp(2)
        last = self.lengths[:, None, None] - 1
        scores[..., END] = emitting[..., BLANK].take_along_dim(last, 2)[..., 0]
        return scores - last_emitted.logsumexp(2, keepdim=True)

    def keep(self, clips: Tensor) -> None:
        self.frames, self.lengths = self.frames[clips], self.lengths[clips]
        self.state = tuple(each[clips] for each in self.state)
