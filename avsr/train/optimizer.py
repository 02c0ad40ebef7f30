"""The Muon optimiser, its parameter groups, and the learning-rate schedule."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from avsr.models.device import uses_bfloat16
from avsr.train.config import TrainConfig
from avsr.train.shared_memory import SharedSum

# The quintic iteration of Jordan et al., "Muon: an optimizer for hidden layers" (2024).
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4
_ADAM_SIZE = 0.2  # the root mean square of a typical AdamW step, which Muon's is scaled to
_MOMENTUM = 0.9


class Muon(torch.optim.AdamW):
    """AdamW, except that groups marked `orthogonal` step along their orthogonalised momentum.

    torch.optim.Muon takes no convolution kernels, and always works in bfloat16, which many CPUs
    emulate.
    """

    def __init__(
        self,
        groups: list[dict],
        bfloat16: bool,
        shared_sum: SharedSum | None = None,
        **settings: Any,
    ) -> None:
        """`bfloat16` sets the precision of the orthogonalisation. With `shared_sum`, an all-reduce
        among CPU training processes (ranks), each rank orthogonalises only some of the matrices.
        """
        super().__init__(groups, fused=True, **settings)
        self.bfloat16, self.shared_sum = bfloat16, shared_sum

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if group["orthogonal"]:
                self._step_orthogonal(group["params"], group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _step_orthogonal(self, weights: list[Tensor], rate: float, decay: float) -> None:
        by_shape = defaultdict(list)  # weights of one shape are batched, to save kernel launches
        for weight in weights:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        directions = [self._nesterov_momentum(alike) for alike in by_shape.values()]
        if self.shared_sum:
            updates = orthogonalised_by_ranks(directions, self.bfloat16, self.shared_sum)
        else:
            updates = [orthogonalised(each, self.bfloat16) for each in directions]
        for alike, update in zip(by_shape.values(), updates, strict=True):
            size = rate * _ADAM_SIZE * max(update.shape[1:]) ** 0.5
            steps = update.to(alike[0].dtype).reshape(-1, *alike[0].shape).unbind()
            torch._foreach_mul_(alike, 1 - rate * decay)
            torch._foreach_sub_(alike, steps, alpha=size)

    def _nesterov_momentum(self, weights: list[Tensor]) -> Tensor:
        """The (N, rows, columns) directions of N weights of one shape. Clears their gradients."""
        gradients, momenta = [], []
        for weight in weights:
            if not (state := self.state[weight]):
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            gradients.append(cast(Tensor, weight.grad))
            momenta.append(state["momentum"])
            weight.grad = None  # so AdamW passes over it
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(gradients, momenta, _MOMENTUM)
        return torch.stack(gradients).flatten(2)


def orthogonalised_by_ranks(
    batches: list[Tensor], bfloat16: bool, shared_sum: SharedSum
) -> list[Tensor]:
    """Apply `orthogonalised` to batches of matrices that all ranks hold, dividing the work."""
    ranks, costs = shared_sum.ranks, [x.numel() * min(x.shape[1:]) for x in batches]
    loads, own = [0] * ranks.count, list[Tensor | None]([None] * len(batches))
    for index in sorted(range(len(batches)), key=costs.__getitem__, reverse=True):
        least_busy = loads.index(min(loads))
        loads[least_busy] += costs[index]
        if least_busy == ranks.rank:
            own[index] = orthogonalised(batches[index], bfloat16)
    return cast(list[Tensor], shared_sum(own, like=batches))


def orthogonalised(matrices: Tensor, bfloat16: bool = False) -> Tensor:
    """Bring the singular values of (N, rows, columns) matrices near 1, by Newton-Schulz steps."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    x = x.to(torch.bfloat16 if bfloat16 else x.dtype, memory_format=torch.contiguous_format)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


def hidden_matrices(model: nn.Module) -> set[str]:
    """The names of the weights that Muon orthogonalises: those that map features to features.

    This leaves out vectors, depthwise kernels, tables with a row for each token, and parameters
    that have two axes but are no layer's weight, such as filter coefficients or learnt positions.
    """
    names = set()
    for name, weight in model.named_parameters():
        owner, _, own_name = name.rpartition(".")
        layer = model.get_submodule(owner)
        is_weight = "weight" in (owner if isinstance(layer, nn.ParameterList) else own_name)
        if is_weight and _has_matrix_shape(name, weight) and _mixes_features(layer):
            names.add(name)
    return names


def _has_matrix_shape(name: str, weight: Tensor) -> bool:
    is_table = name.endswith(("output.weight", "embedding.weight"))
    return weight.ndim > 1 and min(weight.shape[:2]) > 1 and not is_table


def _mixes_features(layer: nn.Module) -> bool:
    return not isinstance(layer, nn.Embedding | nn.EmbeddingBag | nn.LayerNorm | nn.RMSNorm)


def _grouped_names(model: nn.Module, orthogonal: set[str]) -> list[list[str]]:
    """The trainable parameters: those for Muon, those for AdamW, and any pretrained ones."""
    hidden, others, pretrained = list[str](), list[str](), list[str]()
    for name, weight in model.named_parameters():
        if weight.requires_grad:
            group = hidden if name in orthogonal else others
            (pretrained if ".pretrained." in name else group).append(name)
    return [hidden, others, pretrained]


def make_optimizer(
    model: nn.Module, config: TrainConfig, shared_sum: SharedSum | None = None
) -> Muon:
    orthogonal = hidden_matrices(model) if config.optimizer == "muon" else set()
    hidden, others, pretrained = (
        [model.get_parameter(name) for name in names] for names in _grouped_names(model, orthogonal)
    )
    groups = [{"params": hidden, "orthogonal": True}, {"params": others, "orthogonal": False}]
    if pretrained:
        rate = config.learning_rate * config.pretrained_rate
        groups.append({"params": pretrained, "orthogonal": False, "lr": rate})
    bfloat16 = uses_bfloat16(config.precision, next(model.parameters()).device)
    return Muon(
        groups,
        bfloat16,
        shared_sum,
        lr=config.learning_rate,
        betas=config.betas,
        weight_decay=config.weight_decay,
    )


def make_schedule(optimizer: Muon, steps: int, config: TrainConfig) -> LambdaLR:
    """A linear warm-up, followed by a linear or cosine decay to zero."""

    def rate_factor(step: int) -> float:
        left = min(1, (1 - step / steps) / (1 - config.warmup))
        fall = left if config.schedule == "linear" else (1 - math.cos(math.pi * left)) / 2
        return min((step + 1) / max(1, config.warmup * steps), fall)

    return LambdaLR(optimizer, rate_factor)
