import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from torch.nn import functional as F

from avsr.data.batch import Stream, Targets
from avsr.models.heads.policy_gradient import PolicyGradientDecoder, prefix_edit_distances

tokens = st.lists(st.integers(1, 3), max_size=6)


@given(tokens, tokens)
def test_each_prefix_has_its_edit_distance(sampled, text):
    targets = Targets(F.pad(torch.tensor([text]).long(), (0, 2)), torch.tensor([len(text)]), None)
    found = prefix_edit_distances(torch.tensor([sampled]).long(), targets)[0].tolist()
    assert found == [Levenshtein.distance(sampled[:n], text) for n in range(len(sampled) + 1)]


def test_a_token_is_reinforced_by_the_discounted_rewards_up_to_the_end(monkeypatch):
    head = PolicyGradientDecoder(4, 5, dim=4, share=0.5, discount=0.5, span=1)
    log_probs = torch.zeros(1, 4, requires_grad=True)
    # The second token is wrong, so only the first and the third lower the edit distance.
    monkeypatch.setattr(head, "_sample", lambda *_: (torch.tensor([[1, 4, 3, 0]]), log_probs))
    stream = Stream(torch.zeros(1, 2, 4), torch.tensor([2]), torch.ones(1, 2, dtype=torch.bool))
    head.loss(stream, Targets(torch.tensor([[1, 2, 3]]), torch.tensor([3]), None)).sum().backward()
    assert (-8 * log_probs.grad[0]).tolist() == pytest.approx([1.25, 0.5, 1, 0])
