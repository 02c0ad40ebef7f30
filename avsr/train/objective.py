"""The training loss: the weighted sum of the heads' losses, with any mixup and distillation.

A head is an output branch, such as CTC. A `Stream` is a padded batch of B clips and T frames of one
modality, and its mask `present` is false in padding and where the input is missing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.distributions import Beta

from avsr.data.augment.features import augmented_features, draw_audio_delays
from avsr.data.batch import BOUNDARY, Batch, Stream, rolled
from avsr.data.config import AugmentConfig
from avsr.data.streams import View
from avsr.models.device import full_precision
from avsr.models.model import Model, apply_view
from avsr.models.parts import Head
from avsr.train.distillation import Teacher, TeacherOutputs


@dataclass(frozen=True)
class Objective:
    """Computes a model's loss on a batch.

    `views` are the V stream combinations ("v", "a", "av") that every batch is trained on. In
    training mode, the feature augmentation and mixup (Zhang et al., 2018) of `augment` are applied.
    """

    model: Model
    views: Sequence[View]
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    teacher: Teacher | None = None

    def __call__(self, batch: Batch, shares: Sequence[float] | None = None) -> Tensor:
        """Return the loss. `shares` weight each head's term, and last the distillation term."""
        targets = self.teacher.read(batch) if self.teacher else None
        if not (mixup := self.augment.mixup):
            encoded = self._encode(batch.streams, batch.perturbed)
            return self._total_loss(encoded, batch, targets, shares)
        share, other = float(Beta(mixup, mixup).sample()), rolled(batch)
        mixed = {key: mix(each, other.streams[key], share) for key, each in batch.streams.items()}
        encoded = self._encode(mixed, batch.perturbed)
        first = self._total_loss(encoded, batch, targets, shares)
        second = self._total_loss(encoded, other, rolled(targets), shares)
        return share * first + (1 - share) * second

    def _encode(self, streams: dict[str, Stream], perturbed: int) -> dict[str, Stream]:
        model, delays = self.model, None
        if not model.training:
            return model(streams, self.views)
        if window := model.config.window:
            streams = {name: stream.middle(window) for name, stream in streams.items()}
        features = augmented_features(model.inputs, streams, self.augment, perturbed)
        if self.augment.out_of_step and (audio := streams.get("audio")):
            delays = draw_audio_delays(self.augment.out_of_step, len(audio.x), audio.x.device)
        return model(streams, self.views, features, delays)

    def _total_loss(
        self,
        encoded: dict[str, Stream],
        batch: Batch,
        targets: TeacherOutputs | None,
        shares: Sequence[float] | None,
    ) -> Tensor:
        loss = self.heads_loss(encoded, batch, shares)
        if not (self.teacher and targets):
            return loss
        return loss + (shares[-1] if shares else 1) * self.teacher.loss(encoded["output"], targets)

    def heads_loss(
        self, encoded: dict[str, Stream], batch: Batch, shares: Sequence[float] | None = None
    ) -> Tensor:
        """The weighted sum of the heads' losses, each averaged over its usable clips and views."""
        total = torch.zeros((), device=batch.targets.tokens.device)
        for term, (name, config) in enumerate(self.model.config.heads.items()):
            head = self.model.heads[name]
            assert isinstance(head, Head)
            if not (config.weight and (stream := encoded.get(config.reads))):
                continue
            own = config.reads.partition(".")[0]  # a stream's name, if it reads before fusion
            views = 1 if own in self.model.frontends else len(self.views)
            usable = stream.present.any(1)
            if head.needs_text and batch.labelled is not None:
                usable = usable & batch.labelled.repeat(views)
            losses = head.loss(stream, batch.targets_of(name).repeat(views))
            weight = config.weight * (shares[term] if shares else 1)
            total = total + weight * losses.where(usable, 0).sum() / usable.sum().clamp(1)
        return total

    def term_counts(self, batch: Batch) -> Tensor:
        """How many clips each head's loss is the mean of, and last the count for the teacher's.

        They are needed before the first backward pass of a step, so they are worked out from the
        batch's inputs alone, without waiting for the device.
        """
        model, teacher, counts = self.model, self.teacher, []
        present = _presence(model, batch.streams, self.views)
        for name, config in model.config.heads.items():
            own = config.reads.partition(".")[0]
            usable = present[own if own in model.frontends else "output"].any(-1)
            if model.heads[name].needs_text and batch.labelled is not None:
                usable = usable & batch.labelled
            counts.append(int(usable.sum()))
        distilled = 0
        if teacher and batch.clean and batch.clean.keys() - {BOUNDARY}:
            both = (
                present["output"] & _presence(teacher.model, batch.clean, [teacher.view])["output"]
            )
            by_clip = all(ours.kind == "classifier" for _, ours in teacher.heads)
            distilled = int((both.any(-1) if by_clip else both).sum())
        return torch.tensor([*counts, distilled])


def _presence(model: Model, streams: dict[str, Stream], views: Sequence[View]) -> dict[str, Tensor]:
    """Predict the model's `present` masks: (B, T) for each frontend, (V, B, T) for `output`."""
    some, marks = next(iter(streams.values())), {}
    for name in model.frontends:
        present = streams[name].present if name in streams else torch.zeros_like(some.present)
        if name == "audio" and name in streams:
            present = present & streams[name].x.any(-1)
        mark = Stream(present[..., None], some.lengths, present)
        marks[name] = mark.middle(model.config.window) if model.config.window else mark
    shown = [[each.present for each in apply_view(view, marks).values()] for view in views]
    output = torch.stack([torch.stack(each).any(0) for each in shown])
    return {name: mark.present for name, mark in marks.items()} | {"output": output}


def mix(stream: Stream, other: Stream, share: float) -> Stream:
    """Mixup, with the weight `share` on `stream`. Where one is absent, the other is used alone."""
    weights = torch.where(other.present, share * stream.present, 1.0)
    start, end = full_precision(other.x), full_precision(stream.x)
    x = torch.lerp(start, end, weights[(..., *[None] * (end.ndim - 2))].to(end.dtype))
    return Stream(x, stream.lengths.maximum(other.lengths), stream.present | other.present)
