"""Knowledge distillation (Hinton et al., 2015), per frame or, for classifiers, per clip.

A view is a choice of input streams: video, audio or both. Shapes have V views, B clips, T frames.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from avsr.data.batch import BOUNDARY, Batch, Stream
from avsr.data.streams import VIEWS, View, source_of
from avsr.errors import UserError
from avsr.models.config import HeadKind
from avsr.models.model import Model
from avsr.models.parts import Head
from avsr.train.config import DistilConfig

_DISTILLED_HEADS: tuple[HeadKind, ...] = ("ctc", "frame_classifier", "classifier")


class TeacherOutputs(NamedTuple):
    present: Tensor  # (B, T): the frames in which the teacher's input is not missing
    log_probs: list[Tensor]  # after the temperature, for each head that the student also has


class Teacher:
    """A frozen model that sees each clip without added noise or corruption.

    Its outputs are the targets for every view of the student. It is not a module, so that it stays
    out of the student's checkpoints and optimiser.
    """

    def __init__(self, model: Model, view: View, student: Model, config: DistilConfig) -> None:
        self.model, self.view, self.config = model.eval(), view, config
        self.streams = [x for x in model.streams if x == BOUNDARY or source_of(x) in VIEWS[view]]
        self.heads: list[tuple[Head, Head]] = [
            (teacher_head, student_head)
            for kind in _DISTILLED_HEADS
            if (teacher_head := model.output_head(kind))
            and (student_head := student.output_head(kind))
            if teacher_head.is_trained
        ]
        if not self.heads:
            raise UserError(
                f"{config.teacher}: shares no ctc, frame_classifier or classifier head with this "
                "config; choose another teacher"
            )

    @torch.no_grad()
    def read(self, batch: Batch) -> TeacherOutputs | None:
        """Run the teacher. The result is None if no clip has a stream that it uses."""
        if not (batch.clean and batch.clean.keys() - {BOUNDARY}):
            return None
        encoded = self.model(batch.clean, [self.view])["output"]
        temperature = self.config.temperature
        return TeacherOutputs(
            encoded.present,
            [_softened(teacher_head(encoded), temperature) for teacher_head, _ in self.heads],
        )

    def loss(self, output: Stream, targets: TeacherOutputs) -> Tensor:
        """The weighted KL divergence. `output` is the student's encoder output, (V B, T, dim)."""
        total, temperature = output.x.new_zeros((), dtype=torch.float32), self.config.temperature
        present = output.present.unflatten(0, (-1, len(targets.present)))
        frames = present & targets.present  # (V, B, T)
        for (_, student_head), target in zip(self.heads, targets.log_probs, strict=True):
            predicted = _softened(student_head(output), temperature).unflatten(0, frames.shape[:2])
            terms = F.kl_div(
                predicted, target.expand_as(predicted), reduction="none", log_target=True
            )
            divergences = terms.sum(-1)
            known = frames if divergences.ndim == frames.ndim else frames.any(-1)
            total = total + divergences.where(known, 0).sum() / known.sum().clamp(min=1)
        return self.config.weight * temperature**2 * total


def _softened(log_probs: Tensor, temperature: float) -> Tensor:
    return (log_probs.clamp(min=-1e4) / temperature).log_softmax(-1)  # a word model's blank is -inf
