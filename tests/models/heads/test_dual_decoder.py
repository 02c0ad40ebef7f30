import pytest
import torch

from avsr.errors import UserError
from avsr.models.fusion.side_by_side import SideBySide
from avsr.models.heads.dual_decoder import DualDecoder
from avsr.models.model import Model
from avsr.recipe.experiment import Experiment
from tests.models.fusion.streams import DIMS, random_streams, redrawn

TOKENS = torch.tensor([[0, 1, 2], [0, 3, 4]])


def decoder(input_dim=34):
    torch.manual_seed(0)
    return DualDecoder(input_dim, 7, width=16, dim=8, heads=2, layers=2, feedforward=8).eval()


def joined(streams):
    present = streams["video"].present | streams["audio"].present
    return streams["video"]._replace(x=SideBySide(DIMS)(streams), present=present)


@pytest.mark.parametrize(("video", "audio"), [(1, 1), (0.5, 0.5), (1, 0), (0, 0)])
def test_cached_steps_equal_the_whole_prefix(video, audio):
    head, clips = decoder(), joined(random_streams(video=video, audio=audio))
    state, prefixes = head.start(clips), torch.zeros(2, 1, 0, dtype=torch.long)
    for width in (1, 3, 4, 2):
        tokens, parents = torch.randint(7, (2, width)), torch.randint(len(prefixes[0]), (2, width))
        prefixes = torch.cat([prefixes[[[0], [1]], parents], tokens[..., None]], 2)
        log_probs, state = head.step(tokens, parents, state)
        whole = [head(clips, each)[:, -1].log_softmax(-1) for each in prefixes.unbind(1)]
        torch.testing.assert_close(log_probs, torch.stack(whole, 1))


@pytest.mark.parametrize("name", DIMS)
def test_each_stream_is_attended_to_on_its_own_with_its_own_mask(name):
    head, streams = decoder(), random_streams(video=0.5, audio=0.5)
    logits = head(joined(streams), TOKENS)
    assert not torch.allclose(head(joined(redrawn(streams, name)), TOKENS), logits)
    # Only this stream's frames move, and frames at which both are absent come or go.
    x, _, present = streams[name]
    moved = streams | {name: streams[name]._replace(x=x.flip(1), present=present.flip(1))}
    torch.testing.assert_close(head(joined(moved), TOKENS), logits)


def test_an_absent_stream_adds_nothing():
    head, clips = decoder(), joined(random_streams(audio=0))
    head(clips, TOKENS).square().sum().backward()
    video, audio = head.layers[0].memory_attention.key_values
    assert video.weight.grad.any() and not audio.weight.grad.any() and not audio.bias.grad.any()


@pytest.mark.parametrize(("streams", "count"), [("v", 1), ("a", 1), ("v,a,av", 2)])
def test_compact_dual_attends_to_the_streams_that_it_is_trained_on(streams, count):
    model = Model(Experiment.named("compact_dual", [], streams).config, 7)
    head, width = model.heads["decoder"], model.dims["output"]
    clips = random_streams({"output": width})["output"]
    assert len(head.start(clips).memories[0]) == count
    assert head(clips, TOKENS).isfinite().all()


@pytest.mark.parametrize("change", ["heads.decoder.width=200", "fusion.name=fusionnet"])
def test_a_width_that_does_not_fit_is_refused(change):
    with pytest.raises(UserError, match=r"model\.heads\.decoder: .* set width"):
        Model(Experiment.named("compact_dual", [f"model.{change}"]).config, 7)
