import pytest
import torch

from avsr.data.batch import Stream
from avsr.models.frontends.frame_cnn import FrameCNN


@pytest.mark.parametrize("colours", [1, 3])
def test_inference_gives_what_the_plain_layers_give(colours):
    torch.manual_seed(0)
    frontend = FrameCNN((colours, 9, 12), channels=(4, 6), strides=(3, 2), dim=8)
    lengths = torch.tensor([200, 70])  # more frames than are taken at once
    video = Stream(
        torch.randn(2, 200, colours, 9, 12), lengths, torch.arange(200) < lengths[:, None]
    )
    for norm in frontend.convolutions[1::3]:
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            torch.nn.init.uniform_(values, 0.5, 2)
    plain = frontend.eval()(video).x
    with torch.no_grad():
        torch.testing.assert_close(frontend(video).x, plain, atol=1e-4, rtol=1e-4)
