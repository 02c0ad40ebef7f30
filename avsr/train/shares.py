"""How many clips each term of the loss is the mean of, told from a batch's inputs alone.

A step may be made of several batches, in turn or on several ranks. Each term of each batch is
weighed by its share of the step's count, which gives the gradient of one large batch. The counts
are needed before the first backward pass, and without waiting for the device.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from avsr.data.batch import BOUNDARY, Batch, Stream
from avsr.data.streams import View
from avsr.models.heads.classifier import Classifier
from avsr.models.model import Model
from avsr.models.views import seen_in
from avsr.train.objective import Objective


def term_counts(objective: Objective, batch: Batch) -> Tensor:
    """One for each head, and a last one for the teacher."""
    model, teacher, counts = objective.model, objective.teacher, []
    streams = dict(batch.streams)
    if batch.noise:  # the sound's masks are yet to be applied
        streams["audio"] = streams["audio"]._replace(
            present=streams["audio"].present & batch.noise.audible
        )
    present = _presence(model, streams, objective.views)
    for name, config in model.config.heads.items():
        own = config.reads.partition(".")[0]
        usable = present[own if own in model.frontends else "output"].any(-1)
        if model.heads[name].needs_text and batch.labelled is not None:
            usable = usable & batch.labelled
        counts.append(int(usable.sum()))
    taught = 0
    if teacher and batch.clean and batch.clean.keys() - {BOUNDARY}:
        both = present["output"] & _presence(teacher.model, batch.clean, [teacher.view])["output"]
        by_clip = all(isinstance(ours, Classifier) for _, ours in teacher.heads)
        taught = int((both.any(-1) if by_clip else both).sum())
    return torch.tensor([*counts, taught])


def _presence(model: Model, streams: dict[str, Stream], views: Sequence[View]) -> dict[str, Tensor]:
    """The model's `present`: (B, T) for each frontend, and (V, B, T) for `output`."""
    some, marks = next(iter(streams.values())), {}
    for name in model.frontends:
        present = streams[name].present if name in streams else torch.zeros_like(some.present)
        if name == "audio" and name in streams:
            present = present & streams[name].x.any(-1)
        mark = Stream(present[..., None], some.lengths, present)
        marks[name] = mark.middle(model.config.window) if model.config.window else mark
    shown = [[each.present for each in seen_in(view, marks).values()] for view in views]
    output = torch.stack([torch.stack(each).any(0) for each in shown])
    return {name: mark.present for name, mark in marks.items()} | {"output": output}
