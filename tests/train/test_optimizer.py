import pytest
import torch

from avsr.models.model import Model
from avsr.train.config import TrainConfig
from avsr.train.optimizer import make_optimizer, make_schedule, orthogonalised
from tests import toy


@pytest.mark.parametrize("shape", [(8, 40), (40, 8), (24, 75)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrix = 7 * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    middle = left.T @ orthogonalised(matrix[None])[0] @ right.T
    torch.testing.assert_close(middle, middle.diag().diag(), atol=1e-4, rtol=0)
    assert 0.6 < middle.diag().min() <= middle.diag().max() < 1.25


def test_bfloat16_gives_nearly_the_same_direction():
    matrices = torch.randn(2, 96, 24, generator=torch.Generator().manual_seed(0))
    exact, rounded = orthogonalised(matrices), orthogonalised(matrices, bfloat16=True)
    assert rounded.dtype == torch.float32
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()


def models_with_gradients():
    for _ in range(2):
        torch.manual_seed(0)
        model = Model(toy.scaled_config("compact"), 6)
        for weight in model.parameters():
            weight.grad = torch.randn_like(weight)
        yield model


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_only_hidden_matrices_leave_the_path_of_adamw(name):
    ours, plain = models_with_gradients()
    make_optimizer(ours, TrainConfig(optimizer=name, learning_rate=0.01, weight_decay=0.1)).step()
    torch.optim.AdamW(plain.parameters(), 0.01, weight_decay=0.1).step()
    for (key, weight), expected in zip(ours.named_parameters(), plain.parameters(), strict=True):
        is_matrix = weight.ndim > 1 and weight.shape[1] > 1
        hidden = name == "muon" and is_matrix and not key.startswith("heads.")
        assert torch.allclose(weight, expected, atol=1e-6) != hidden, key


@pytest.mark.parametrize(("shape", "late"), [("linear", 1 / 3), ("cosine", 0.25)])
def test_the_rate_rises_to_its_peak_and_falls_to_zero(shape, late):
    config = TrainConfig(learning_rate=1.0, warmup=0.1, schedule=shape)
    optimizer = make_optimizer(next(models_with_gradients()), config)
    [rate, _] = make_schedule(optimizer, 100, config).lr_lambdas
    assert [rate(step) for step in (0, 9, 55, 70, 100)] == pytest.approx([0.1, 1, 0.5, late, 0])


def test_pretrained_weights_move_slowly_and_frozen_ones_not_at_all():
    model = torch.nn.Module()
    model.frontend = torch.nn.ModuleDict({"pretrained": torch.nn.Linear(3, 3)})
    model.frontend.pretrained.bias.requires_grad_(False)
    model.own = torch.nn.Linear(3, 3)
    config = TrainConfig(learning_rate=0.5, pretrained_rate=0.1)
    groups = make_optimizer(model, config).param_groups
    assert [(len(x["params"]), x["lr"], x["orthogonal"]) for x in groups] == [
        (1, 0.5, True),
        (1, 0.5, False),
        (1, 0.05, False),
    ]
