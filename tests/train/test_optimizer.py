import pytest
import torch

from avsr.models.model import Model
from avsr.train.config import TrainConfig
from avsr.train.optimizer import (
    hidden_matrices,
    make_optimizer,
    make_schedule,
    orthogonalised,
)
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
    assert rounded.dtype == torch.bfloat16
    assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()


def models_with_gradients(config="compact"):
    for _ in range(2):
        torch.manual_seed(0)
        model = Model(toy.scaled_config(config), 6)
        for weight in model.parameters():
            weight.grad = torch.randn_like(weight)
        yield model


@pytest.mark.parametrize("config", ["compact", "depthwise_tcn_ctc", "auto_avsr_video", "lipnet"])
@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_only_hidden_matrices_leave_the_path_of_adamw(name, config):
    ours, plain = models_with_gradients(config)
    make_optimizer(ours, TrainConfig(optimizer=name, learning_rate=0.01, weight_decay=0.1)).step()
    torch.optim.AdamW(plain.parameters(), 0.01, weight_decay=0.1).step()
    for (key, weight), expected in zip(ours.named_parameters(), plain.parameters(), strict=True):
        is_matrix = weight.ndim > 1 and weight.shape[1] > 1 and not key.endswith("taps")
        is_table = key.endswith(("output.weight", "embedding.weight"))
        hidden = name == "muon" and is_matrix and not is_table
        assert torch.allclose(weight, expected, atol=1e-6) != hidden, key


def test_a_plug_ins_tables_and_positions_are_not_hidden_matrices():
    part = torch.nn.Module()
    part.positions = torch.nn.Parameter(torch.zeros(10, 8))
    part.speakers, part.norm = torch.nn.Embedding(5, 8), torch.nn.LayerNorm((4, 8))
    part.depthwise = torch.nn.Conv1d(8, 8, 3, groups=8)
    part.attention = torch.nn.MultiheadAttention(8, 2)
    assert hidden_matrices(part) == {"attention.in_proj_weight", "attention.out_proj.weight"}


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
