import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.batch import Stream, Targets
from avsr.models.heads.transformer_decoder import TransformerDecoder


def decoder_and_clips(**options):
    torch.manual_seed(0)
    decoder = TransformerDecoder(6, 7, dim=8, heads=2, layers=2, feedforward=8, **options)
    lengths = torch.tensor([5, 3])
    clips = Stream(torch.randn(2, 5, 6), lengths, torch.arange(5) < lengths[:, None])
    return decoder.eval().requires_grad_(False), clips


def test_auto_avsrs_decoder_has_its_size():
    with torch.device("meta"):
        decoder = TransformerDecoder(768, 5049, heads=12, feedforward=3072, end=5048)
    assert sum(weight.numel() for weight in decoder.parameters()) == 64_472_505


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5), st.integers(0, 1000))
def test_cached_steps_equal_the_whole_prefix_however_the_beam_branches(widths, seed):
    decoder, clips = decoder_and_clips()
    torch.manual_seed(seed)
    state, prefixes = decoder.start(clips), torch.zeros(2, 1, 0, dtype=torch.long)
    for width in widths:
        tokens, parents = torch.randint(7, (2, width)), torch.randint(len(prefixes[0]), (2, width))
        prefixes = torch.cat([prefixes[[[0], [1]], parents], tokens[..., None]], 2)
        state = decoder.forget(parents, state) if seed >> width & 1 else state
        log_probs, state = decoder.step(tokens, parents, state)
        whole = [decoder(clips, each)[:, -1].log_softmax(-1) for each in prefixes.unbind(1)]
        torch.testing.assert_close(log_probs, torch.stack(whole, 1))


def test_the_cache_forgets_tokens_that_no_hypothesis_holds():
    decoder, clips = decoder_and_clips()
    state, best = decoder.start(clips), torch.zeros(2, 4, dtype=torch.long)
    for _ in range(10):
        _, state = decoder.step(best + 1, best, decoder.forget(best, state))
    assert state.keys_values[0].shape[1] == 9 + 4


def test_smoothing_is_spread_over_the_wrong_tokens():
    decoder, clips = decoder_and_clips(smoothing=0.3, end=6)
    targets = Targets(torch.tensor([[1, 2], [0, 0]]), torch.tensor([2, 0]), None)
    log_probs = decoder(clips, torch.tensor([[6, 1, 2], [6, 0, 0]])).log_softmax(-1)
    shares = 0.05 + 0.65 * torch.eye(7)[torch.tensor([[1, 2, 6], [6, 0, 0]])]
    each = -(shares * log_probs).sum(2)
    expected = torch.stack([each[0].mean(), each[1, 0]])
    torch.testing.assert_close(decoder.loss(clips, targets), expected)


def test_a_large_decoder_multiplies_a_beams_rows_as_training_does():
    _, clips = decoder_and_clips()
    decoder = TransformerDecoder(6, 600, dim=512, layers=1, feedforward=512, dropout=0)
    tokens = torch.randint(600, (2, 5))
    with torch.no_grad():
        torch.testing.assert_close(decoder.eval()(clips, tokens), decoder.train()(clips, tokens))
