"""What every part promises, checked on the small configs that between them use all the parts."""

import copy
import pickle

import pytest
import torch

from avsr.config import shipped_configs
from avsr.data.batch import Stream, collate_streams
from avsr.models.config import PartConfig
from avsr.models.model import Model
from avsr.models.parts import Decoder
from avsr.models.registry import PARTS
from avsr.models.registry import build as build_part
from avsr.recipe.experiment import Experiment
from avsr.train.objective import Objective
from tests import toy
from tests.models.small import AUGMENT, NAMES, build, evaluated, outputs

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
    is_small = name.endswith(("_grid", "_small"))
    if not (
        is_small or name in NAMES or {f"{name}_grid", f"{name}_small"} & set(shipped_configs())
    ):
        assert name.startswith("demo") or any(
            parts_of(config) <= parts_of(toy.scaled_config(other)) for other in NAMES
        )


@pytest.mark.parametrize("name", NAMES)
def test_a_clip_gives_the_same_output_alone_and_in_a_batch(name):
    model, examples, tokenizer, views = build(name)
    batch = model.collate(examples, tokenizer)
    model(batch.streams, views)  # moves the batch-norm statistics off their neutral start
    model.eval()
    with torch.no_grad():
        together = model(batch.streams, views[-1:])
        for row, example in enumerate(examples):
            single = model.collate([example], tokenizer)
            alone = model(single.streams, views[-1:])
            for key, stream in alone.items():
                frames = min(len(example), model.config.window or len(example))
                assert stream.x.shape == (1, frames, model.dims[key])
                expected = together[key].zeroed()[row, :frames]
                torch.testing.assert_close(stream.zeroed()[0], expected, atol=2e-4, rtol=1e-3)
            for key, head in model.heads.items():
                reads = model.config.heads[key].reads
                expected = head.loss(together[reads], batch.targets_of(key))[row]
                actual = head.loss(alone[reads], single.targets_of(key))[0]
                torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("bfloat16", [False, True])
def test_every_weight_gets_a_finite_gradient_even_with_a_faceless_clip(name, bfloat16):
    model, examples, tokenizer, views = build(name)
    examples[2].arrays["found"][:] = False
    batch = model.collate(examples, tokenizer)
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
def test_a_long_clip_gives_the_same_output_in_chunks(name, monkeypatch):
    model, examples, _, _ = build(name)
    video = collate_streams(examples)["video"]
    with torch.no_grad():
        whole = model.eval().embed("video", video)["video"].zeroed()
        monkeypatch.setattr("avsr.models.model._CHUNK_FRAMES", 7)
        pieces = model.embed("video", video)["video"].zeroed()
    torch.testing.assert_close(pieces, whole, atol=1e-4, rtol=1e-4)


def assert_behaves_as_plain_pytorch(network, blank, run):
    """`run(network)` gives a dict of tensors, and `blank` is an unused network of the same kind."""
    before = run(network)
    for twin in (copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        torch.testing.assert_close(run(twin), before, atol=0, rtol=0)
    torch.testing.assert_close(run(network.train().eval()), before, atol=0, rtol=0)

    doubled = run(copy.deepcopy(network).double())
    assert {x.dtype for x in doubled.values()} == {torch.float64}
    torch.testing.assert_close(doubled, before, atol=1e-3, rtol=1e-3, check_dtype=False)

    stored = copy.deepcopy(network.state_dict())
    for value in network.state_dict().values():
        if value.is_floating_point():  # as a moving average does, unseen by autograd's versions
            value.data.copy_(value * (0.8 + 0.4 * torch.rand_like(value)))
    changed = run(network)
    assert not any(torch.equal(changed[key], before[key]) for key in before)
    blank.load_state_dict(network.state_dict())
    torch.testing.assert_close(changed, run(blank.eval()), atol=0, rtol=0)

    network.load_state_dict(stored)
    torch.testing.assert_close(run(network), before, atol=0, rtol=0)


@pytest.mark.parametrize("name", NAMES)
def test_copies_casts_and_changed_weights_work_after_evaluation(name):
    model, batch, views = evaluated(name)
    assert_behaves_as_plain_pytorch(model, build(name)[0], lambda x: outputs(x, batch, views))


@pytest.mark.parametrize("name", PARTS["language model"])
def test_copies_casts_and_changed_weights_work_in_a_language_model(name):
    config = PartConfig(name=name, dim=8, layers=1)
    lm, blank = (build_part("language model", config, (7,), "test", "lm")[0] for _ in range(2))
    clip = Stream(torch.zeros(1, 1, 1), torch.tensor([1]), torch.ones(1, 1, dtype=torch.bool))

    @torch.no_grad()
    def run(network: Decoder):
        tokens = torch.tensor([[0, 3, 5]])
        step, _ = network.step(tokens, torch.zeros_like(tokens), network.start(clip))
        return {"forward": network(clip, tokens), "step": step}

    assert_behaves_as_plain_pytorch(lm.eval(), blank, run)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_trains_after_evaluation_and_in_float64(name):
    model, batch, views = evaluated(name)
    with torch.inference_mode():
        outputs(model, batch, views)
    Objective(model.train().double(), views, AUGMENT)(batch).backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
