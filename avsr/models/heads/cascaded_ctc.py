"""LCANet's attention decoder, whose outputs feed the CTC loss (Xu et al., 2018)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.heads.ctc import CTC


class CascadedCTC(CTC):
    """Cascaded attention-CTC: (B, T, input_dim) to (B, T, vocabulary) log-probabilities.

    From Xu et al., "LCANet: End-to-End Lipreading with Cascaded Attention-CTC" (2018). A GRU
    decoder takes one step per frame and is fed its own previous output, so any CTC search can
    decode the result. B is clips, T is frames, and `memory` is the encoder output.

    Unlike in the paper, attention scores decay with the distance from the current frame, at a
    learnt rate. Otherwise the decoder would have to learn to count frames, and word times would be
    wrong.
    """

    def __init__(
        self,
        input_dim: int,
        vocabulary: int,
        *,
        hidden: PositiveInt = 256,
        attention: PositiveInt = 128,
    ) -> None:
        super().__init__(hidden + input_dim, vocabulary)
        self.embedding = nn.Embedding(vocabulary, hidden)
        self.key = nn.Linear(input_dim, attention)
        self.query = nn.Linear(hidden, attention, bias=False)
        self.score = nn.Linear(attention, 1, bias=False)
        self.log_falloff = nn.Parameter(torch.zeros(()))
        self.cell = nn.GRUCell(hidden + input_dim, hidden)

    def forward(self, stream: Stream) -> Tensor:
        memory, padding = full_precision(stream.x), ~stream.mask
        time = torch.arange(memory.shape[1], device=memory.device)
        state = previous = memory.new_zeros(len(memory), self.cell.hidden_size)
        outputs = []
        # In float32: rounding would build up along the recurrence.
        with torch.autocast(memory.device.type, enabled=False):
            keys = self.key(memory)
            for frame in range(len(time)):
                offsets = time - frame
                log_probs, state, previous = self.step(
                    memory, keys, padding, offsets, state, previous
                )
                outputs.append(log_probs)
        return torch.stack(outputs, 1)

    def step(
        self,
        memory: Tensor,
        keys: Tensor,
        padding: Tensor,
        offsets: Tensor,
        state: Tensor,
        previous: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """One frame's log-probabilities, the GRU's next state, and the next step's `previous`.

        `previous` is the mean of the token embeddings, weighted by the last step's probabilities.
        `offsets` is (T,): the position of each frame of `memory` relative to this one.
        """
        scores = self.score((keys + self.query(state)[:, None]).tanh()).squeeze(-1)
        scores = (scores - self.log_falloff.exp() * offsets.abs()).masked_fill(padding, -torch.inf)
        context = (scores.softmax(-1)[:, None] @ memory).squeeze(1)
        state = self.cell(torch.cat([previous, context], -1), state)
        log_probs = self.output(torch.cat([state, context], -1)).log_softmax(-1)
        return log_probs, state, log_probs.exp() @ self.embedding.weight
