import pytest
import torch

from avsr.data.batch import Stream, Targets
from avsr.models.heads.recurrent_decoder import RecurrentDecoder

VOCABULARY = 5
LENGTHS = torch.tensor([7, 1, 4])
TARGETS = Targets(torch.tensor([[1, 1, 0], [3, 2, 1], [0, 0, 0]]), torch.tensor([2, 3, 0]), None)


@pytest.fixture(params=[("lstm", 1, 0), ("lstm", 2, 4), ("gru", 2, 0)], ids=str)
def decoder(request):
    torch.manual_seed(0)
    options = dict(zip(["cell", "layers", "end"], request.param, strict=True))
    return RecurrentDecoder(6, VOCABULARY, dim=8, attention_dim=4, kernel=3, **options).eval()


@pytest.fixture
def stream(decoder):
    present = (torch.arange(7) < LENGTHS[:, None]) & torch.tensor([[True], [True], [False]])
    return Stream(torch.randn(3, 7, 6), LENGTHS, present)


def forced(decoder, stream, clip, tokens):
    """Log-probabilities by teacher forcing, for one clip without its padding."""
    rows, length = slice(clip, clip + 1), stream.lengths[clip]
    alone = Stream(stream.x[rows, :length], stream.lengths[rows], stream.present[rows, :length])
    return decoder(alone, torch.tensor([tokens]))[0].log_softmax(-1)


def test_stepping_a_changing_beam_equals_teacher_forcing(decoder, stream):
    state, beams = decoder.start(stream), [[[]]] * 3
    for step, width in enumerate([1, 3, 4, 2, 2]):
        parents = torch.randint(len(beams[0]), (3, width))
        tokens = torch.randint(VOCABULARY, (3, width)) if step else torch.full((3, 1), decoder.end)
        log_probs, state = decoder.step(tokens, parents, state)
        for clip in range(3):
            pairs = zip(parents[clip].tolist(), tokens[clip].tolist(), strict=True)
            beams[clip] = [[*beams[clip][parent], token] for parent, token in pairs]
            plain = [forced(decoder, stream, clip, each)[-1] for each in beams[clip]]
            torch.testing.assert_close(log_probs[clip], torch.stack(plain))


def test_the_loss_is_the_smoothed_mean_over_the_tokens_and_the_end(decoder, stream):
    for clip, loss in enumerate(decoder.loss(stream, TARGETS)):
        tokens = TARGETS.tokens[clip, : TARGETS.lengths[clip]].tolist()
        log_probs = forced(decoder, stream, clip, [decoder.end, *tokens])
        right = log_probs[range(len(log_probs)), [*tokens, decoder.end]]
        wrong = (log_probs.sum(1) - right) / (VOCABULARY - 1)
        torch.testing.assert_close(loss, -0.9 * right.mean() - 0.1 * wrong.mean())


def test_attention_depends_on_where_it_last_was(decoder, stream):
    state, zeros = decoder.start(stream), torch.zeros(3, 1, dtype=torch.long)
    moved = state._replace(weights=torch.eye(7)[0].expand(3, 1, 7))
    first, second = (decoder.step(zeros, zeros, each)[1].weights for each in (state, moved))
    assert (first - second).abs().max() > 1e-4


def test_bfloat16_gives_nearly_the_same_loss(decoder, stream):
    with torch.autocast("cpu", torch.bfloat16):
        loss = decoder.loss(stream.replace(stream.x.bfloat16()), TARGETS)
    loss.sum().backward()
    torch.testing.assert_close(loss, decoder.loss(stream, TARGETS), rtol=0.02, atol=0)
    assert all(weight.grad.isfinite().all() for weight in decoder.parameters())


@pytest.mark.parametrize("option", [{"kernel": 4}, {"end": VOCABULARY}])
def test_impossible_options_are_refused(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} is"):
        RecurrentDecoder(6, VOCABULARY, **option)
