"""Visual-audio memory, which recalls the sound that goes with a movement of the lips.

Shapes use B for clips, T for frames, H for heads and N for the slots of the memory.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.fusion.concat import visual_streams
from avsr.models.parts import Fusion

_SHARPNESS = 16  # the factor on cosine similarities before the softmax


class VisualAudioMemory(Fusion):
    """Adds audio features from a learnt memory to the visual features. The output is (B, T, dim).

    From Kim et al., "Multi-modality Associative Bridging through Memory" (2021) and, with several
    `heads`, "Distinguishing Homophenes Using Multi-Head Visual-Audio Memory" (2022). Audio
    addresses the memory's values itself. Where it is missing, the video addresses them through the
    keys. Training on the streams "v" and "av" thus gives a model that reads the lips alone.

    The side output `loss` is the error of reconstructing the audio from the memory, plus two terms:

    Args:
        bridge: The weight of the divergence between the addresses from audio and from video.
        contrast: The weight of the similarity between different slots.
    """

    def __init__(
        self,
        dims: dict[str, int],
        *,
        slots: PositiveInt = 88,
        heads: PositiveInt = 1,
        bridge: NonNegativeFloat = 1.0,
        contrast: NonNegativeFloat = 0.0,
    ) -> None:
        super().__init__()
        self.visual, self.side_dims = visual_streams(dims), {"loss": 1}
        self.dim, self.bridge, self.contrast = sum(dims[x] for x in self.visual), bridge, contrast
        width = max(1, self.dim // heads)
        self.query = nn.Linear(self.dim, heads * width)
        self.keys = nn.Parameter(torch.randn(heads, slots, width) / 2)
        self.values = nn.Parameter(torch.randn(slots, dims["audio"]) / 2)
        self.merge, self.norm = nn.Linear(heads * dims["audio"], self.dim), nn.LayerNorm(self.dim)

    def with_side_outputs(self, inputs: dict[str, Stream]) -> tuple[Tensor, dict[str, Stream]]:
        video = torch.cat([inputs[name].zeroed() for name in self.visual], -1)
        seen = torch.stack([inputs[name].present for name in self.visual]).any(0)
        audio, heard = inputs["audio"].zeroed(), inputs["audio"].present
        by_video = _address(self.query(video).unflatten(-1, (len(self.keys), -1)), self.keys)
        by_audio = _address(audio[:, :, None], self.values[None])
        recalled = by_audio.where(heard[..., None, None], by_video).exp() @ self.values
        fused = self.norm(video + self.merge(recalled.flatten(2)))

        error = 1 - F.cosine_similarity(recalled[:, :, 0], audio.detach(), -1)
        target = by_audio.detach().expand_as(by_video)
        divergence = F.kl_div(by_video, target, reduction="none", log_target=True).sum(3).mean(2)
        slots = F.normalize(self.values, dim=1)
        overlap = (slots @ slots.T).triu(1).abs().sum() * 2 / len(slots) ** 2
        loss = error + self.bridge * divergence * seen + self.contrast * overlap
        return fused, {"loss": inputs["audio"].replace(loss[..., None])}


def _address(queries: Tensor, keys: Tensor) -> Tensor:
    """(B, T, H, N) log-probabilities, from (B, T, H, width) queries and (H, N, width) keys."""
    # The epsilon keeps the gradient finite at the zeros of missing frames.
    queries, keys = (F.normalize(each, dim=-1, eps=1e-3) for each in (queries, keys))
    return (_SHARPNESS * full_precision(torch.einsum("bthd,hnd->bthn", queries, keys))).log_softmax(
        3
    )
