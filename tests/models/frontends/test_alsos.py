"""ALSOS beside a plain form of it, and its sizes beside the paper's."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.frontends.alsos import ALSOS
from avsr.models.summary import summarise
from avsr.recipe.experiment import Experiment
from tests.models.frontends.test_resnet import ACTIVATIONS, LENGTHS, noise, unsettled
from tests.recognizers.checkpoints import trunk

SHAPE = (1, 11, 14)
SMALL = {"channels": (5, 4), "pools": (2, 1), "widths": (4, 6), "blocks": (1, 2)}
TOPOLOGIES = ["only", "before", "alternating"]
KERNELS = st.sampled_from([(5, 3, 3), (5, 1, 1), (3, 5, 3), (1, 3, 3)])


def plain(network, stream):
    """The paper's steps on the padded batch, with absent frames zeroed before each 3D one."""
    present = stream.present

    def spatiotemporal(layer, frames):
        clips = frames.new_zeros(*present.shape, *frames.shape[1:]).index_put((present,), frames)
        stride, padding = (1, layer.stride, layer.stride), [n // 2 for n in layer.weight.shape[2:]]
        clips = F.conv3d(clips.transpose(1, 2), layer.weight, None, stride, padding)
        return layer.norm(clips.transpose(1, 2)[present])

    def through(module, x):
        x = module.first_activation(spatiotemporal(module.first, x))
        x = module.spatial.norm(F.conv2d(x, module.spatial.conv.weight, padding=1))
        x = spatiotemporal(module.last, module.spatial_activation(x))
        return module.last_activation(module.pool(x))

    x = stream.x[present]
    for module in network.stack:
        x = through(module, x)
    for stage, module in zip(network.stages, [*network.between, None, None], strict=False):
        x = through(module, stage(x)) if module else stage(x)
    return x.new_zeros(*present.shape, network.dim).index_put((present,), x.mean((2, 3)))


@settings(max_examples=30)
@given(
    LENGTHS,
    st.sampled_from(TOPOLOGIES),
    st.sampled_from([1, 3]),
    st.fixed_dictionaries(
        {
            "kernel": KERNELS,
            "last_kernel": KERNELS,
            "stride": st.integers(1, 2),
            "activation": ACTIVATIONS,
        }
    ),
)
def test_inference_in_groups_equals_the_plain_form(lengths, topology, colours, options):
    torch.manual_seed(0)
    shape = (colours, *SHAPE[1:])
    network = unsettled(ALSOS(shape, topology=topology, **SMALL, **options))
    stream = noise(lengths, shape)
    with pytest.MonkeyPatch.context() as patch, torch.inference_mode():
        patch.setattr(ALSOS, "chunk_frames", 10)
        fast = network(stream).x
    torch.testing.assert_close(fast, plain(network, stream), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_training_equals_the_plain_form_whatever_the_absent_frames_hold(topology):
    torch.manual_seed(0)
    network = ALSOS(SHAPE, topology=topology, **SMALL).double()
    stream = noise([12, 3, 7], SHAPE)
    stream.present[0, 4:9] = False
    stream = stream.replace(stream.x.double().where(stream.present[..., None, None, None], 1e9))
    results = [network(stream).x, plain(network, stream)]
    torch.testing.assert_close(*results)
    weights = list(network.parameters())
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), weights) for x in results))


@pytest.mark.parametrize(("topology", "reach"), [("only", 8), ("before", 8), ("alternating", 12)])
def test_the_reach_is_that_of_the_convolutions(topology, reach):
    torch.manual_seed(0)
    network = ALSOS(SHAPE, topology=topology, activation="silu", **SMALL).eval()
    x = torch.randn(1, 31, *SHAPE, requires_grad=True)
    network(Stream(x, torch.tensor([31]), torch.ones(1, 31, dtype=bool))).x[0, 15].sum().backward()
    felt = x.grad[0].flatten(1).any(1).nonzero()[:, 0] - 15
    assert -felt.min() == felt.max() == network.context_frames == reach


@pytest.mark.parametrize("training", [False, True])
def test_a_batch_without_a_face_gives_zeros_and_leaves_the_weights_finite(training):
    network, stream = ALSOS(SHAPE, **SMALL).train(training), noise([4, 1], SHAPE)
    with torch.set_grad_enabled(training):
        x = network(stream._replace(present=stream.present & False)).x
    if training:
        x.sum().backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters())
    assert x.shape == (2, 4, 6) and not x.any()
    assert all(value.isfinite().all() for value in network.state_dict().values())


@pytest.mark.parametrize("topology", ["before", "alternating"])
def test_imagenet_weights_fill_the_stages(topology, tmp_path):
    path, weights = tmp_path / "resnet.safetensors", trunk("", (3, 3))
    save_file(weights, path)
    network = ALSOS(SHAPE, topology=topology, pretrained=str(path), **SMALL)
    network.load_pretrained()
    assert network.stages[1][1].second.conv.weight.equal(weights["layer2.1.conv2.weight"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pools": (2,)}, "equally long"),
        ({"channels": (), "pools": ()}, "not empty"),
        ({"channels": (5, 5)}, "reads 4 channels"),
        ({"last_kernel": (4, 1, 1)}, "must be odd"),
        ({"topology": "only", "pretrained": "timm/resnet18.a1_in1k"}, "no ResNet"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        ALSOS(SHAPE, **SMALL | options)


def module_macs(inputs, width, side):
    return (45 * inputs + 9 * width + 5 * width) * width * side**2


def stack_macs(channels, sides):
    return sum(map(module_macs, (1, *channels), channels, sides))


def resnet18_macs(first, *sides):
    later = zip((128, 256, 512), sides, strict=True)
    return 36 * (64 * first) ** 2 + sum(32 * (width * side) ** 2 for width, side in later)


BY_HAND = {
    "alsos_only": stack_macs((64, 128, 128, 256), (88, 44, 22, 11)),
    "alsos_resnet": stack_macs((8, 16, 32, 64), (88, 44, 22, 22)) + resnet18_macs(22, 11, 6, 3),
    "alsos_alternating": stack_macs((32, 32, 32, 64), (88, 44, 22, 11))
    + resnet18_macs(11, 6, 3, 2)
    + sum(map(module_macs, (64, 128, 256), (64, 128, 256), (11, 6, 3))),
}


@pytest.mark.parametrize(
    ("name", "millions", "gmac"),
    [
        pytest.param("alsos_only", 28.22, 72.37, marks=pytest.mark.slow),
        ("alsos_resnet", 36.54, 12.45),  # docs/papers.md shows why the paper's 40.12 cannot hold
        ("alsos_alternating", 41.23, 14.49),
    ],
)
def test_the_configs_have_the_published_size_and_cost(name, millions, gmac):
    summary = summarise(Experiment.named(name).config, name)
    frontend = next(each for each in summary.parts if each.part == "frontends.video")
    assert round(frontend.gmac * 1e9) == 29 * BY_HAND[name]
    assert summary.parameters / 1e6 == pytest.approx(millions, rel=0.02)
    assert summary.gmac == pytest.approx(gmac, rel=0.05)
