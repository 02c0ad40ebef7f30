"""Computing augmented input features for a whole batch, on the device that trains the model.

It applies a random zoom, shift and flip, speaker perturbation, cutout (DeVries and Taylor, 2017)
and one SpecAugment frequency mask (Park et al., 2019). Speaker perturbation randomly changes a
clip's face, lighting and voice. A `Stream` is a padded batch `x` of B clips of one input (mouth
video, facial landmarks or audio), with a mask `present` of its valid frames.
"""

from typing import Any

import torch
from torch import Tensor, nn

from avsr.clock import FPS
from avsr.data.audio_input import AudioInput
from avsr.data.augment import speaker
from avsr.data.batch import Stream
from avsr.data.config import AugmentConfig
from avsr.data.landmark_input import LandmarkInput
from avsr.data.video_input import CropTransform, VideoInput

_MAX_AUDIO_DELAY = round(0.2 * FPS)  # frames, in either direction


def augmented_features(
    input_layers: nn.ModuleDict,
    streams: dict[str, Stream],
    augment: AugmentConfig,
    perturbed: int = 0,
) -> dict[str, Stream]:
    """What a model's `input_layers` would compute from `streams`, with augmentation.

    The first `perturbed` clips get speaker perturbation. The pixels and the landmarks of a clip get
    the same zoom, shift and flip.
    """
    some = next(iter(streams.values()))
    transform = draw_crop_transform(augment, len(some.x), perturbed, some.x.device)
    features = {}
    with torch.autocast(some.x.device.type, enabled=False):
        for name, stream in streams.items():
            layer = getattr(input_layers, name, None)
            if isinstance(layer, VideoInput):
                features[name] = _video(layer, stream, transform, augment.cutout, perturbed)
            elif isinstance(layer, LandmarkInput):
                features[name] = layer(stream, transform)
            elif isinstance(layer, AudioInput):
                features[name] = _audio(layer, stream, augment.frequency_mask, perturbed)
    return features


def draw_crop_transform(
    augment: AugmentConfig, clips: int, perturbed: int, device: torch.device
) -> CropTransform:
    """Draw each clip's zoom, shift and flip. The first `perturbed` clips get wider ranges."""
    size, aspect, down, right, flip = torch.empty(5, clips, device=device).uniform_(-1, 1)

    def limits(is_perturbed: Any) -> tuple[Any, Any]:
        zoom = augment.zoom + speaker.ZOOM * is_perturbed
        return zoom, augment.shift + speaker.SHIFT * is_perturbed

    zoom, shift = limits(torch.arange(clips, device=device) < perturbed)
    scale = 1 + zoom * size
    wide = scale * torch.where(flip * augment.flip < 0, -1, 1)
    tall = scale * (1 + zoom / 2 * aspect)
    max_zoom, max_shift = limits(perturbed > 0)
    return CropTransform(
        torch.stack([wide, tall], 1),
        (shift * torch.stack([right, down])).T,
        (1 + max_zoom, (1 + max_zoom) * (1 + max_zoom / 2)),
        max_shift,
    )


def draw_audio_delays(share: float, clips: int, device: torch.device) -> Tensor:
    """(B,) frames by which the audio lags the video. Only a fraction `share` of clips get one."""
    delays = torch.randint(-_MAX_AUDIO_DELAY, _MAX_AUDIO_DELAY + 1, (clips,), device=device)
    return delays * (torch.rand(clips, device=device) < share)


def _video(
    layer: VideoInput, video: Stream, transform: CropTransform, cutout: float, perturbed: int
) -> Stream:
    x = layer.resample(video.x, transform)
    if perturbed:
        x[:perturbed] = speaker.perturb_faces(x, video.present, perturbed)
    video = layer.normalise(video.replace(x))
    if cutout:
        _cut_out(video.x, cutout)
    return video


def _cut_out(x: Tensor, share: float) -> None:
    """Cutout, in place: zero a random square per clip, of side `share` * min(height, width)."""
    side = round(share * min(x.shape[-2:]))

    def span(pixels: int) -> Tensor:
        first = torch.randint(pixels - side + 1, (len(x), 1), device=x.device)
        steps = torch.arange(pixels, device=x.device) - first
        return (steps >= 0) & (steps < side)

    hidden = span(x.shape[-2])[:, :, None] & span(x.shape[-1])[:, None]
    x.mul_(~hidden[:, None, None])


def _audio(layer: AudioInput, audio: Stream, widest_mask: float, perturbed: int) -> Stream:
    """Only the spectrum is changed, and not the pitch features that may follow it."""
    if layer.config.kind == "waveform":
        return layer(audio)
    x, bins = layer.features(audio), layer.bins
    if perturbed:
        x[:perturbed, ..., :bins] = speaker.perturb_voices(x[:perturbed, ..., :bins])
    audio = layer.normalise(audio.replace(x))
    if widest_mask:
        centre, width = torch.rand(2, len(x), 1, 1, 1, device=x.device)
        distance = (torch.linspace(0, 1, bins, device=x.device) - centre).abs()
        audio.x[..., :bins] *= distance >= width * widest_mask / 2
    return audio
