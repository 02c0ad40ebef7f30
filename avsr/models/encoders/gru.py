"""Several GRUs stepped together, for a CPU, where torch has no fused kernel for one.

Autograd would add up the weights' gradient step by step; here it is one product over all steps.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def run_together(cells: Sequence[nn.Module], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """What each one-layer `nn.GRU` gives for its (B, T, features) input."""
    driven, weights, biases = [], list[Tensor](), []
    for cell, x in zip(cells, inputs, strict=True):
        input_weight, state_weight, input_bias, state_bias = cell.parameters()
        driven.append(F.linear(x, input_weight, input_bias).transpose(0, 1))
        weights.append(state_weight)
        biases.append(state_bias[None])
    states = _Recurrence.apply(torch.stack(driven, 1), torch.stack(weights), torch.stack(biases))
    return states.permute(1, 2, 0, 3).contiguous().unbind()


class _Recurrence(torch.autograd.Function):
    """The inputs' share of the gates, (T, cells, B, 3 hidden), to states, (T, cells, B, hidden)."""

    @staticmethod
    def forward(ctx: Any, driven: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        hidden, transposed = weight.shape[2], weight.mT.contiguous()
        states = driven.new_zeros(len(driven) + 1, *driven.shape[1:3], hidden)
        # The reset and update gates, and the state's share of the candidate.
        gates = F.pad(driven[..., : 2 * hidden], (0, hidden)).add_(bias)
        candidates = driven[..., 2 * hidden :].contiguous()
        steps = (states[:-1], states[1:], candidates, gates, gates[..., : 2 * hidden])
        for old, new, candidate, every, both, reset, update, recalled in zip(
            *steps, *gates.chunk(3, -1), strict=True
        ):
            torch.baddbmm(every, old, transposed, out=every)
            both.sigmoid_()
            torch.lerp(candidate.addcmul_(reset, recalled).tanh_(), old, update, out=new)
        ctx.save_for_backward(weight, states, gates, candidates)
        return states[1:]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        weight, states, gates, candidates = ctx.saved_tensors
        reset, update, recalled = gates.chunk(3, -1)
        # The new state's derivatives by what goes into tanh, and by each third of `gates`.
        by_candidate = (1 - update) * (1 - candidates.square())
        by_recalled = by_candidate * reset
        by_update = (states[:-1] - candidates) * update * (1 - update)
        to_gates = torch.stack([by_recalled * recalled * (1 - reset), by_update, by_recalled], -2)
        to_states = gradients[0].clone(memory_format=torch.contiguous_format)
        for step in reversed(range(len(gates))):
            to_gate = to_gates[step].mul_(to_states[step, :, :, None]).flatten(-2)
            if step:
                to_states[step - 1].addcmul_(to_states[step], update[step])
                to_states[step - 1].baddbmm_(to_gate, weight)
        to_weight = torch.einsum("tcbg,tcbh->cgh", to_gates.flatten(-2), states[:-1])
        to_bias = to_gates.flatten(-2).sum((0, 2))[:, None]
        to_gates[..., 2, :] = to_states * by_candidate
        return to_gates.flatten(-2), to_weight, to_bias
