"""The training loss."""

import torch
from torch import Tensor

from avsr.data.batch import Stream, Targets
from avsr.models.model import Model
from avsr.models.parts import Head


def weighted_loss(model: Model, encoded: dict[str, Stream], targets: Targets) -> Tensor:
    """The heads' losses, each averaged over the clips and views that have something to read."""
    total = torch.zeros((), device=targets.tokens.device)
    for name, config in model.config.heads.items():
        head = model.heads[name]
        assert isinstance(head, Head)
        if config.weight and (stream := encoded.get(config.reads)):
            losses = head.loss(stream, targets.repeat(len(stream.x) // len(targets.tokens)))
            usable = stream.present.any(1)
            total = total + config.weight * losses.where(usable, 0).sum() / usable.sum().clamp(1)
    return total
