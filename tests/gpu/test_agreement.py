"""Every part gives on a GPU what it gives on a CPU."""

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device
from torch import nn

from avsr.data.batch import Stream, Targets
from avsr.models.heads.ctc import CTC
from avsr.models.packing import Packing
from avsr.train.objective import Objective
from tests.models.small import NAMES, build


def results(model, batch, views, device):
    model.to(device).eval().zero_grad()
    for module in model.modules():
        if isinstance(module, nn.RNNBase):
            module.train()  # or cuDNN has no backward pass
    batch = move_data_to_device(batch, device)
    with torch.no_grad():
        output = model(batch.streams, views)["output"].zeroed()
    loss = Objective(model, views)(batch)
    loss.backward()
    gradient = torch.cat([x.grad.flatten() for x in model.parameters() if x.grad is not None])
    return output.cpu(), loss.detach().cpu(), gradient.cpu()


@pytest.mark.parametrize("name", NAMES)
def test_outputs_losses_and_gradients_agree(name, gpu):
    model, examples, tokenizer, views = build(name)
    batch = model.collate(examples, tokenizer)
    expected = results(model, batch, views, "cpu")
    for ours, theirs in zip(results(model, batch, views, gpu()), expected, strict=True):
        assert (ours - theirs).norm() <= 2e-3 * theirs.norm()


def test_ctc_agrees_with_repeats_empty_texts_and_texts_that_do_not_fit(gpu):
    torch.manual_seed(0)
    head, x, lengths = CTC(8, 5), torch.randn(5, 12, 8), torch.tensor([12, 7, 3, 4, 9])
    tokens = torch.tensor([[1, 2, 2, 4], [0, 0, 0, 0], [1, 2, 3, 4], [3, 3, 3, 0], [4, 0, 0, 0]])
    targets = Targets(tokens, (tokens > 0).sum(1), tokens)

    def losses(device):
        own = x.to(device).requires_grad_()
        stream = Stream(own, lengths.to(device), own[..., 0].isfinite())
        found = head.to(device).loss(stream, move_data_to_device(targets, device))
        return found.cpu(), torch.autograd.grad(found.sum(), own)[0].cpu()

    expected = losses("cpu")
    assert (expected[0] > 0).tolist() == [True, True, False, False, True]
    torch.testing.assert_close(losses(gpu()), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_packed_frames_are_real_ones_and_return_to_their_places(seed, gpu):
    torch.manual_seed(seed)
    device = gpu()
    mask, x = (torch.rand(5, 9) < 0.1 + seed / 7).to(device), torch.rand(5, 9, 2).to(device)
    packing = Packing(mask)
    uses = packing.rows.bincount(minlength=mask.numel()).view_as(mask)
    assert not uses[~mask].any() and uses[mask].max() - uses[mask].min() <= 1
    assert torch.equal(packing.unpack(packing.pack(x)), x * mask[..., None])
