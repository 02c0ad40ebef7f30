from itertools import groupby, pairwise, product

import pytest
import torch
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.heads.lf_mmi import LatticeFreeMMI

SIZE = 3


def posterior_by_enumeration(log_probs, transitions, labels):
    scores = {}
    for path in product(range(SIZE), repeat=len(log_probs)):
        said = tuple(token for token, _ in groupby(path) if token)
        language = torch.stack([transitions[pair] for pair in pairwise((0, *said, 0))]).prod()
        acoustic = log_probs[range(len(path)), path].sum().exp()
        scores[said] = scores.get(said, 0) + acoustic * language
    return scores[labels] / sum(scores.values())


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_and_its_gradient_are_those_of_the_transcripts_posterior(seed):
    torch.manual_seed(seed)
    head, lengths, texts = LatticeFreeMMI(4, SIZE), torch.tensor([5, 3]), [(1, 1, 2), (2,)]
    x = torch.randn(2, 5, 4, requires_grad=True)
    stream = Stream(x, lengths, torch.arange(5) < lengths[:, None])
    targets = Targets(torch.tensor([[1, 1, 2], [2, 0, 0]]), torch.tensor([3, 1]), None)
    found = head.loss(stream, targets)
    assert head.bigrams.tolist() == [[0, 1, 1], [0, 1, 1], [2, 0, 0]]

    transitions = F.normalize(head.bigrams + 0.1, p=1)
    expected = torch.stack(
        [
            -posterior_by_enumeration(clip[:length], transitions, text).log() / len(text)
            for clip, length, text in zip(head(stream), lengths, texts, strict=True)
        ]
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), x) for each in (found, expected)))
