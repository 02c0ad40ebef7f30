"""Every part gives on a GPU what it gives on a CPU."""

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device
from torch import nn

from avsr.data.batch import Stream, Targets
from avsr.models.fusion.concat import Concat
from avsr.models.heads.ctc import CTC
from avsr.models.packing import Packing
from avsr.train.objective import Objective
from tests.models.small import NAMES, build

needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def results(name, device, training):
    """The output, the loss, the gradient and the batch-norm statistics, with nothing random."""
    model, examples, tokenizer, views = build(name)
    batch = move_data_to_device(model.collate(examples, tokenizer), device)
    model.to(device).eval()
    for module in model.modules():
        if isinstance(module, nn.RNNBase):
            module.dropout = 0
            module.train()  # or cuDNN has no backward pass
        elif isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
            module.train(training)
    with torch.no_grad():
        output = model(batch.streams, views)["output"].zeroed()
    loss = Objective(model, views)(batch)
    loss.backward()
    gradient = [x.grad.flatten() for x in model.parameters() if x.grad is not None]
    statistics = [x.flatten() for key, x in model.named_buffers() if "running_" in key]
    return [x.detach().cpu() for x in (output, loss, torch.cat(gradient), *statistics)]


@needs_a_gpu
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("training", [False, True])
def test_outputs_losses_gradients_and_batch_statistics_agree(name, training, gpu):
    pairs = zip(results(name, gpu, training), results(name, "cpu", training), strict=True)
    for ours, theirs in pairs:
        assert (ours - theirs).norm() <= 2e-3 * theirs.norm() + 1e-6


@pytest.mark.parametrize("name", ["compact", "auto_avsr_av", "alsos_alternating", "dctcn"])
def test_training_does_not_depend_on_whether_tensors_say_they_are_on_a_cpu(name, monkeypatch):
    expected = results(name, "cpu", training=True)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(results(name, "cpu", training=True), expected)


def test_batch_norm_weights_every_frame_equally(gpu):
    torch.manual_seed(0)
    fusion = Concat({"video": 3}, hidden=4, norm="batch").to(gpu)
    fusion.norm.momentum, lengths = 1, torch.tensor([50, 50, 50, 7], device=gpu)
    x, present = torch.randn(4, 50, 3, device=gpu), torch.arange(50, device=gpu) < lengths[:, None]
    fusion({"video": Stream(x, lengths, present)})
    expected = torch.var_mean(fusion.expand(x[present]), 0)
    torch.testing.assert_close((fusion.norm.running_var, fusion.norm.running_mean), expected)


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
    torch.testing.assert_close(losses(gpu), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_packed_frames_are_real_ones_and_return_to_their_places(seed, gpu):
    torch.manual_seed(seed)
    mask, x = (torch.rand(5, 9) < 0.1 + seed / 7).to(gpu), torch.rand(5, 9, 2).to(gpu)
    packing = Packing(mask)
    assert torch.equal(packing.pack(x), x[mask])
    assert torch.equal(x[packing.clips, packing.times], packing.pack(x)[packing.indices[mask]])
    assert torch.equal(packing.unpack(packing.pack(x)), x * mask[..., None])
