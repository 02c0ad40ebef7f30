from itertools import combinations_with_replacement

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.batch import Stream, Targets
from avsr.models.heads import transducer
from avsr.models.heads.transducer import Transducer, transducer_loss


def by_double_loop(blank, token):
    alpha = {(0, 0): blank.new_zeros(())}
    for t in range(blank.shape[0]):
        for u in range(blank.shape[1]):
            ways = [alpha[t - 1, u] + blank[t - 1, u]] if t else []
            ways += [alpha[t, u - 1] + token[t, u - 1]] if u else []
            if ways:
                alpha[t, u] = torch.stack(ways).logsumexp(0)
    return -(alpha[t, u] + blank[t, u])


def by_enumeration(blank, token):
    frames, paths = range(len(blank)), []
    for times in combinations_with_replacement(frames, token.shape[1]):
        waits = sum(blank[t, sum(time <= t for time in times)] for t in frames)
        paths.append(waits + sum(token[t, u] for u, t in enumerate(times)))
    return -torch.stack(paths).logsumexp(0)


def assert_same_loss(twin, sizes, scale, dtype, tolerance):
    frames, tokens = torch.tensor(sizes).T
    lattice = -scale * torch.rand(2, len(sizes), frames.max(), tokens.max() + 1).double()
    lattice.requires_grad_()
    blank, token = lattice
    plain = torch.stack(
        [twin(blank[b, :t, : u + 1], token[b, :t, :u]) for b, (t, u) in enumerate(sizes)]
    )
    fast = transducer_loss(blank.to(dtype), token[..., :-1].to(dtype), frames, tokens).double()
    torch.testing.assert_close(fast, plain, rtol=1e-5, atol=1e-6)
    gradients = [torch.autograd.grad(x.sum(), lattice, retain_graph=True) for x in (fast, plain)]
    torch.testing.assert_close(*gradients, rtol=0, atol=tolerance)


@pytest.mark.parametrize("twin", [by_double_loop, by_enumeration])
@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(0, 3)), min_size=1, max_size=3),
    st.sampled_from([1, 100]),
    st.integers(0, 99),
)
def test_the_loss_and_its_gradient_equal_a_plain_twin(twin, sizes, scale, seed):
    torch.manual_seed(seed)
    assert_same_loss(twin, sizes, scale, torch.float64, 1e-9)


def test_float32_is_enough_for_a_long_clip():
    torch.manual_seed(0)
    assert_same_loss(by_double_loop, [(600, 8)], 10, torch.float32, 5e-3)


def make_batch():
    torch.manual_seed(0)
    lengths = torch.tensor([9, 2, 5])
    stream = Stream(torch.randn(3, 9, 6), lengths, torch.arange(9) < lengths[:, None])
    tokens = torch.tensor([[1, 1, 0, 0], [3, 2, 4, 1], [0, 0, 0, 0]])
    head = Transducer(6, 50, dim=8, layers=2, joiner_dim=7).eval()
    return head, stream, Targets(tokens, torch.tensor([2, 4, 0]), torch.zeros(3, 9))


def test_a_padded_clip_has_the_loss_of_its_own_lattice():
    head, stream, targets = make_batch()
    for clip, loss in enumerate(head.loss(stream, targets)):
        tokens = targets.tokens[clip, : targets.lengths[clip]].tolist()
        frames = head.from_frames(stream.x[clip, : stream.lengths[clip], None])
        log_probs = head.join(frames, head.predict(torch.tensor([[0, *tokens]]))[0])
        plain = by_double_loop(log_probs[..., 0], log_probs[:, range(len(tokens)), tokens])
        torch.testing.assert_close(loss, plain / max(1, len(tokens)))


def test_a_large_lattice_is_not_kept_and_gives_the_same_gradients(monkeypatch):
    head, stream, targets = make_batch()

    def run():
        shapes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor: shapes.append(tensor.shape) or tensor, lambda tensor: tensor
        ):
            loss = head.loss(stream, targets)
        kept = any(len(shape) == 4 and shape[-1] == 50 for shape in shapes)
        return kept, (loss, torch.autograd.grad(loss.sum(), list(head.parameters())))

    kept_whole, whole = run()
    monkeypatch.setattr(transducer, "_JOINER_VALUES", 1500)
    kept_in_chunks, in_chunks = run()
    assert kept_whole and not kept_in_chunks
    torch.testing.assert_close(in_chunks, whole)


def test_bfloat16_gives_nearly_the_same_loss():
    head, stream, targets = make_batch()
    with torch.autocast("cpu", torch.bfloat16):
        loss = head.loss(stream.replace(stream.x.bfloat16()), targets)
    loss.sum().backward()
    torch.testing.assert_close(loss, head.loss(stream, targets), rtol=0.02, atol=0)
    assert all(weight.grad.isfinite().all() for weight in head.parameters())
