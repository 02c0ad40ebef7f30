import torch

from avsr.data.batch import Stream
from avsr.models.heads.cascaded_ctc import CascadedCTC


def influence(head):
    """How much each of 9 frames moves the output of the middle one."""
    x = torch.randn(1, 9, 6, requires_grad=True)
    log_probs = head(Stream(x, torch.tensor([9]), torch.ones(1, 9, dtype=torch.bool)))
    torch.testing.assert_close(log_probs.exp().sum(-1), torch.ones(1, 9))
    return torch.autograd.grad(log_probs[0, 4, 1], x)[0][0].norm(dim=-1)


def test_a_step_starts_by_its_own_frame_and_can_see_them_all():
    torch.manual_seed(0)
    reach = influence(CascadedCTC(6, 5, hidden=8, attention=4))
    assert reach.argmax() == 4
    assert reach.all()


def test_with_the_narrowest_attention_only_the_state_carries_other_frames():
    torch.manual_seed(0)
    head = CascadedCTC(6, 5, hidden=8, attention=4)
    torch.nn.init.constant_(head.log_falloff, 10)
    assert (influence(head) > 0).tolist() == [True] * 5 + [False] * 4
