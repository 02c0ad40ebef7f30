import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn

from avsr.data.batch import Stream
from avsr.errors import SetupError, UserError
from avsr.models.frontends.timm_trunk import TimmTrunk

SHAPE = (1, 8, 12)


@pytest.fixture
def timm(monkeypatch):
    """Stands in for the library, whose torchvision does not import beside a CPU-only torch."""

    def create_model(name, *, in_chans, num_classes, pretrained=False, **size):
        module.calls.append({"pretrained": pretrained} | size)
        if pretrained and module.offline:
            raise OSError
        trunk = nn.Sequential(nn.Conv2d(in_chans, 7, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        trunk.head_hidden_size = 7
        nn.init.constant_(trunk[0].bias, pretrained)
        return trunk

    module = SimpleNamespace(
        calls=[],
        offline=False,
        create_model=create_model,
        is_model={"cnn", "vit"}.__contains__,
        get_pretrained_cfg=lambda name: SimpleNamespace(fixed_input_size=name == "vit"),
    )
    monkeypatch.setitem(sys.modules, "timm", module)
    return module


def test_a_clip_gives_the_same_output_alone_and_in_a_batch(timm):
    torch.manual_seed(0)
    frontend, lengths = TimmTrunk(SHAPE, trunk="cnn").eval(), torch.tensor([6, 4, 6])
    batch = Stream(torch.randn(3, 6, *SHAPE), lengths, torch.arange(6) < lengths[:, None])
    batch.present[1, 1] = False
    alone = frontend(Stream(batch.x[1:2, :4], lengths[1:2], batch.present[1:2, :4])).x
    assert alone.shape == (1, 4, frontend.dim)
    torch.testing.assert_close(frontend(batch).x[1:2, :4], alone)


@pytest.mark.parametrize("pretrained", [False, True])
def test_weights_are_fetched_only_on_request(timm, pretrained):
    frontend = TimmTrunk(SHAPE, trunk="cnn", pretrained=pretrained)
    assert timm.calls == [{"pretrained": False}]
    frontend.load_pretrained()
    assert frontend.trunk[0].bias.tolist() == [pretrained] * 7


def test_a_trunk_of_fixed_size_is_told_the_pictures(timm):
    TimmTrunk(SHAPE, trunk="vit")
    assert timm.calls[0]["img_size"] == (8, 12)


def test_an_unknown_trunk_and_a_failed_download_are_named(timm):
    with pytest.raises(ValueError, match="timm has no trunk 'cnm'"):
        TimmTrunk(SHAPE, trunk="cnm")
    timm.offline = True
    with pytest.raises(UserError, match="cnn: cannot fetch"):
        TimmTrunk(SHAPE, trunk="cnn", pretrained=True).load_pretrained()


def test_without_timm_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    with pytest.raises(SetupError, match=r"pip install '\.\[timm\]'"):
        TimmTrunk(SHAPE)
