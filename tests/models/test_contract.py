"""What every part promises, checked on the small configs that between them use all the parts."""

import pytest
import torch

from avsr.config import shipped_configs
from avsr.data.batch import collate, collate_streams
from avsr.models.model import Model
from avsr.models.registry import PARTS
from avsr.recognizers.weights import with_bfloat16_matrices
from avsr.train.objective import Objective
from avsr.workflows.experiment import Experiment
from tests import toy
from tests.models.small import NAMES, build

NEEDS_AN_EXTRA = {"timm"}  # has its own test


def parts_of(config):
    return {part.name for part in config.model.parts()}


def test_the_small_configs_use_every_part():
    used = {part.name for name in NAMES for part in toy.scaled_config(name).model.parts()}
    kinds = PARTS.keys() - {"language model"}
    assert {name for kind in kinds for name in PARTS[kind]} - NEEDS_AN_EXTRA <= used


@pytest.mark.parametrize("name", shipped_configs())
def test_every_shipped_config_builds_and_has_a_small_form(name):
    config = Experiment.named(name).config
    with torch.device("meta"):
        model = Model(config, 60)
    assert model.heads
    if not {name, name.removesuffix("_grid"), name.removesuffix("_small")} & set(NAMES):
        assert name.startswith("demo") or any(
            parts_of(config) <= parts_of(toy.scaled_config(other)) for other in NAMES
        )


@pytest.mark.parametrize("name", NAMES)
def test_a_clip_gives_the_same_output_alone_and_in_a_batch(name):
    model, examples, tokenizer, views = build(name)
    batch = collate(examples, tokenizer, model.streams)
    model(batch.streams, views)  # moves the batch-norm statistics off their neutral start
    model.eval()
    with torch.no_grad():
        together = model(batch.streams, views[-1:])
        for row, example in enumerate(examples):
            single = collate([example], tokenizer, model.streams)
            alone = model(single.streams, views[-1:])
            for key, stream in alone.items():
                frames = min(len(example), model.config.window or len(example))
                assert stream.x.shape == (1, frames, model.dims[key])
                expected = together[key].zeroed()[row, :frames]
                torch.testing.assert_close(stream.zeroed()[0], expected, atol=2e-4, rtol=1e-3)
            for key, head in model.heads.items():
                reads = model.config.heads[key].reads
                expected = head.loss(together[reads], batch.targets)[row]
                actual = head.loss(alone[reads], single.targets)[0]
                torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_every_weight_gets_a_finite_gradient_even_with_a_faceless_clip(name, bfloat16):
    model, examples, tokenizer, views = build(name)
    examples[2].arrays["found"][:] = False
    batch = collate(examples, tokenizer, model.streams)
    with torch.autocast("cpu", torch.bfloat16, bfloat16):
        loss = Objective(model, views)(batch)
    loss.backward()
    for key, weight in model.named_parameters():
        assert weight.grad is not None and weight.grad.isfinite().all(), key


@pytest.mark.parametrize("name", [x for x in NAMES if len(toy.scaled_config(x).model.sources) > 1])
@pytest.mark.parametrize(("view", "source"), [("v", "video"), ("a", "audio")])
def test_a_view_takes_nothing_from_the_other_stream(name, view, source):
    model, examples, _, views = build(name)
    streams = collate_streams(examples, model.streams)
    others = set(model.frontends) - model.config.streams_from([source])
    own = {key: stream for key, stream in streams.items() if key not in others}
    with torch.no_grad():
        stacked = model.eval()(streams, views)["output"].zeroed().chunk(len(views))
        alone = model(own, [view])["output"].zeroed()
    torch.testing.assert_close(stacked[views.index(view)], alone, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["lipnet", "hlr_net"])
def test_a_long_clip_gives_the_same_output_in_pieces(name, monkeypatch):
    model, examples, _, _ = build(name)
    video = collate_streams(examples)["video"]
    with torch.no_grad():
        whole = model.eval().embed("video", video)["video"].zeroed()
        monkeypatch.setattr("avsr.models.model._PIECE", 7)
        pieces = model.embed("video", video)["video"].zeroed()
    torch.testing.assert_close(pieces, whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", NAMES)
def test_casting_the_matrices_once_equals_autocast(name):
    model, examples, tokenizer, views = build(name)
    batch = collate(examples, tokenizer, model.streams)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        plain, cast = (
            Objective(each, views)(batch) for each in (model.eval(), with_bfloat16_matrices(model))
        )
    torch.testing.assert_close(cast, plain, rtol=1e-3, atol=0)
    assert all(weight.dtype == torch.float32 for weight in model.parameters())
