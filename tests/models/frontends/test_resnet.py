"""The two ResNets beside plain forms of them, and the start from ImageNet weights."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.errors import UserError
from avsr.models.frontends import resnet1d
from avsr.models.frontends.resnet1d import ResNet1D
from avsr.models.frontends.resnet3d import ResNet3D
from tests.recognizers.checkpoints import trunk

SMALL = {"widths": (4, 6), "blocks": (1, 2)}
ACTIVATIONS = st.sampled_from(["relu", "prelu", "silu"])
LENGTHS = st.lists(st.integers(1, 9), min_size=1, max_size=3)


def noise(lengths, shape):
    lengths = torch.tensor(lengths)
    real = torch.arange(lengths.max()) < lengths[:, None]
    return Stream(torch.randn(*real.shape, *shape), lengths, real & (torch.rand(real.shape) < 0.8))


def unsettled(network):
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            for values in (norm.weight, norm.bias, norm.running_mean):
                nn.init.normal_(values)
            nn.init.uniform_(norm.running_var, 0.5, 2)
    return network.eval()


@settings(max_examples=25)
@given(LENGTHS, st.sampled_from([1, 3]), ACTIVATIONS, st.integers(1, 3), st.sampled_from([None, 2]))
def test_stacked_frames_in_chunks_equal_a_3d_convolution(lengths, colours, kind, pool, squeeze):
    torch.manual_seed(0)
    shape = (colours, 13, 18)
    network = ResNet3D(
        shape, **SMALL, kernel=(3, 5, 7), activation=kind, pool=pool, squeeze=squeeze
    )
    network, stream = unsettled(network), noise(lengths, shape)
    with torch.inference_mode():
        network.chunk_frames = 2
        fast = network(stream).x
    kernel = network.stem.conv.weight.unflatten(1, (3, colours)).transpose(1, 2)
    for row, length in enumerate(lengths):
        clip = stream.zeroed()[row, :length].transpose(0, 1)
        x = F.conv3d(clip, kernel, None, (1, 2, 2), (1, 2, 3)).transpose(0, 1)
        x = network.stages(network.pool(network.stem_activation(network.stem.norm(x))))
        plain = x.mean((2, 3)) * stream.present[row, :length, None]
        torch.testing.assert_close(fast[row, :length], plain, atol=1e-4, rtol=1e-4)


@settings(max_examples=15)
@given(LENGTHS, ACTIVATIONS, st.sampled_from([4, 160]))
def test_sound_in_chunks_equals_the_whole_clip(lengths, kind, stride):
    torch.manual_seed(0)
    network = ResNet1D((640,), **SMALL, kernel=5 * stride, stride=stride, activation=kind)
    network, stream = unsettled(network), noise(lengths, (640,))
    with pytest.MonkeyPatch.context() as patch, torch.inference_mode():
        patch.setattr(resnet1d, "_CHUNK", 2)
        fast = network(stream).x
    for row, length in enumerate(lengths):
        x = network.stem(stream.zeroed()[row, :length].view(1, 1, 1, -1))
        x = F.adaptive_avg_pool1d(network.stages(network.stem_activation(x))[0, :, 0], length)
        plain = x.T * stream.present[row, :length, None]
        torch.testing.assert_close(fast[row, :length], plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("kind", "shape"), [(ResNet3D, (1, 12, 12)), (ResNet1D, (640,))])
def test_padding_stays_out_of_the_batch_statistics(kind, shape):
    torch.manual_seed(0)
    network, stream = kind(shape, **SMALL), noise([6, 3], shape)
    x = torch.cat([stream.x, stream.x], 1)
    longer = Stream(x, stream.lengths, F.pad(stream.present, (0, 6)))
    torch.testing.assert_close(network(longer).x[:, :6], network(stream).x)


@pytest.mark.parametrize("training", [False, True])
def test_a_batch_without_a_face_gives_zeros_and_leaves_the_weights_finite(training):
    network, stream = ResNet3D((1, 12, 12), **SMALL).train(training), noise([4], (1, 12, 12))
    with torch.set_grad_enabled(training):
        x = network(stream._replace(present=stream.present & False)).x
    if training:
        x.sum().backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters())
    assert not x.any()
    assert all(value.isfinite().all() for value in network.state_dict().values())


def test_imagenet_weights_fill_the_stages_or_are_refused(tmp_path):
    path, weights = tmp_path / "resnet.safetensors", trunk("", (3, 3))
    save_file(weights | {"fc.weight": torch.ones(2, 2)}, path)
    options = {"widths": (4, 6), "pretrained": str(path), "activation": "prelu", "squeeze": 2}
    network = ResNet3D((1, 12, 12), blocks=(1, 2), **options)
    network.load_pretrained()
    assert network.stages[1][1].second.conv.weight.equal(weights["layer2.1.conv2.weight"])
    assert network.stages[1][0].shortcut.norm.bias.equal(weights["layer2.0.downsample.1.bias"])
    with pytest.raises(UserError, match=r"does not fit this ResNet at layer2\.1"):
        ResNet3D((1, 12, 12), blocks=(1, 1), **options).load_pretrained()
    path.write_text("a web page")
    with pytest.raises(UserError, match="not a safetensors file"):
        network.load_pretrained()
    path.unlink()
    with pytest.raises(UserError, match="no such file"):
        network.load_pretrained()
