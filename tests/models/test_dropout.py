import pytest
import torch

from avsr.models.dropout import Dropout


@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 0.9])
def test_values_are_dropped_independently_at_the_rate_and_the_rest_are_scaled(rate):
    torch.manual_seed(0)
    x = torch.ones(50_001, 5, requires_grad=True)  # not a multiple of four values
    y = Dropout(rate)(x)
    y.sum().backward()
    dropped = (y == 0).flatten().float()
    torch.testing.assert_close(y[y != 0], torch.full_like(y[y != 0], 1 / (1 - rate)))
    assert torch.equal(x.grad, y)
    for place in range(4):  # each quarter of a random number
        assert dropped[place::4].mean() == pytest.approx(rate, abs=0.01)
    assert (dropped[1:] * dropped[:-1]).mean() == pytest.approx(rate**2, abs=0.01)


def test_evaluation_changes_nothing():
    x = torch.randn(3, 4)
    assert torch.equal(Dropout(0.5).eval()(x), x)
