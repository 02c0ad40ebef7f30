import math

import pytest
import torch

from avsr.data.batch import Stream, Targets
from avsr.models.heads.auxiliary import MutualInformation, Penalty

PRESENT = torch.tensor([[True, False, True]])


def test_a_penalty_is_the_mean_over_the_frames_that_are_present():
    stream = Stream(torch.tensor([[[1.0], [torch.nan], [4.0]]]), torch.tensor([3]), PRESENT)
    assert Penalty(1, 5).loss(stream, None).tolist() == [2.5]


@pytest.mark.parametrize("scope", ["local", "global"])
def test_mutual_information_weighs_the_own_word_like_all_others_together(scope):
    head = MutualInformation(2, 5, scope=scope)
    stream = Stream(torch.randn(1, 3, 2), torch.tensor([3]), PRESENT)
    targets = Targets(torch.tensor([[3]]), torch.tensor([1]), None)
    torch.nn.init.zeros_(head.output.weight)
    torch.nn.init.zeros_(head.output.bias)
    assert head.loss(stream, targets).item() == pytest.approx(2 * math.log(2))
    head.output.bias.data = torch.tensor([-20.0, -20, -20, 20, -20])
    assert head.loss(stream, targets).item() == pytest.approx(0, abs=1e-6)
