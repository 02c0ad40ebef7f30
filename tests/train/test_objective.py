import copy

import pytest
import torch

from avsr.data.batch import Stream, collate
from avsr.data.config import AugmentConfig
from avsr.data.example import Example
from avsr.models.model import Model
from avsr.text.tokenizer import Tokenizer
from avsr.train.config import DistilConfig
from avsr.train.distillation import Teacher
from avsr.train.objective import Objective, mix
from tests import toy

TEXTS = ["go at", "up by", "go in"]


def built(name, examples):
    config = toy.scaled_config(name)
    tokenizer = Tokenizer.fit(config.tokens, TEXTS)
    torch.manual_seed(0)
    model = Model(config, len(tokenizer)).eval()
    batch = model.collate(examples, tokenizer)
    model.inputs["audio"].fit([collate([toy.example("go at")], tokenizer).streams["audio"]])
    return model, batch


def test_a_clip_without_a_transcript_adds_nothing_to_the_loss_of_text():
    examples = [toy.example(text, seed) for seed, text in enumerate(TEXTS)]
    model, alone = built("compact", examples[:2])
    _, batch = built("compact", [*examples[:2], Example("x", examples[2].arrays)])
    objective = Objective(model, ["v", "a", "av"])
    marked = batch._replace(labelled=torch.tensor([True, True, False]))
    assert objective(marked).item() == pytest.approx(objective(alone).item(), rel=1e-4)
    assert objective(batch).item() != pytest.approx(objective(alone).item(), rel=1e-2)


def test_a_student_that_equals_its_teacher_has_nothing_to_learn():
    model, batch = built("compact", [toy.example(text) for text in TEXTS])
    teacher = Teacher(copy.deepcopy(model), "a", model, DistilConfig(teacher="x", temperature=2))
    batch = batch._replace(clean={"audio": batch.streams["audio"]})
    lesson = teacher.read(batch)
    same, other = (teacher.loss(model(batch.streams, [x])["output"], lesson) for x in ("a", "v"))
    assert same.item() == pytest.approx(0, abs=1e-6) and other > 1e-4
    other.backward()
    assert all(weight.grad is None for weight in teacher.model.parameters())


def test_mixup_weighs_two_clips_and_takes_one_whole_where_the_other_has_ended():
    x, lengths = torch.tensor([[10, 10, 0], [50, 50, 50]], dtype=torch.uint8), torch.tensor([2, 3])
    stream = Stream(x[..., None], lengths, x > 0)
    mixed = mix(stream, Stream(*(each.roll(1, 0) for each in stream)), 0.75)
    assert mixed.x[..., 0].tolist() == [[20, 20, 50], [40, 40, 50]]
    assert mixed.lengths.tolist() == [3, 3] and mixed.present.all()


def test_mixup_weighs_the_two_labels_and_teacher_outputs_like_the_inputs(monkeypatch):
    model, batch = built("compact", [toy.example(text) for text in TEXTS])
    teacher, readings = Teacher(copy.deepcopy(model), "a", model, DistilConfig(teacher="x")), []
    batch = batch._replace(clean={"audio": batch.streams["audio"]})
    plain = Objective(model, ["v"], teacher=teacher)(batch).item()
    teacher.model.register_forward_hook(lambda *_: readings.append(1))
    for share in (0.0, 1.0):
        monkeypatch.setattr(torch.distributions.Beta, "sample", lambda _, x=share: x)
        mixed = Objective(model, ["v"], AugmentConfig(mixup=0.4), teacher)(batch).item()
        assert mixed == pytest.approx(plain, rel=1e-5)
    assert len(readings) == 2
