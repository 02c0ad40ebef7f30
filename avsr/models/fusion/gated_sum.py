"""Fusion by a gated sum, with optional correction of the offset between audio and video."""

from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from avsr.data.batch import Stream
from avsr.models.device import full_precision
from avsr.models.packing import Packing
from avsr.models.parts import Fusion


class GatedSum(Fusion):
    """Sums the streams, with a learnt sigmoid gate for each stream, frame and channel.

    A stream is the features of one input (video, landmarks or audio), of width `dims[name]`. It
    counts as zero in frames where that input is missing (not `present`). The output is (B, T, dim)
    for B clips and T frames. `dim` is the largest width, and narrower streams are projected to it.

    Args:
        synchronise: At recognition, shift the audio by up to this many frames, to where it
            correlates best with the video. The two streams' features are comparable because the
            encoder after the fusion is also trained on audio alone and on video alone.
    """

    def __init__(
        self, dims: dict[str, int], *, synchronise: Annotated[int, Field(ge=0, le=50)] = 0
    ) -> None:
        super().__init__()
        self.dim, self.synchronise = max(dims.values()), synchronise
        self.widen = nn.ModuleDict(
            {
                name: nn.Linear(dim, self.dim, bias=False) if dim < self.dim else nn.Identity()
                for name, dim in dims.items()
            }
        )
        self.gates = nn.Linear(len(dims) * self.dim, len(dims) * self.dim)

    def synchronised(self, streams: dict[str, Stream]) -> dict[str, Stream]:
        """Return the streams with the audio shifted to match the video, if `synchronise` is set."""
        if not (self.synchronise and {"video", "audio"} <= streams.keys()):
            return streams
        video, audio = (streams[k].replace(self.widen[k](streams[k].x)) for k in ("video", "audio"))
        delays = estimate_delays(video, audio, self.synchronise)
        return streams | {"audio": streams["audio"].delayed(delays)}

    def forward(self, streams: dict[str, Stream]) -> Tensor:
        x = torch.cat([widen(streams[name].zeroed()) for name, widen in self.widen.items()], -1)
        # Where only one stream is present, it is not gated.
        several = Packing(torch.stack([each.present for each in streams.values()]).sum(0) > 1)
        gates = several.unpack(self.gates(several.pack(x)).sigmoid(), fill=1)
        return (gates * x).unflatten(-1, (-1, self.dim)).sum(-2)


def estimate_delays(video: Stream, audio: Stream, max_delay: int) -> Tensor:
    """(B,): the delay, up to `max_delay` frames, at which each clip's cross-correlation peaks.

    Among equal peaks, the one nearest to zero is chosen.
    """
    x, y = _centred(video), F.pad(_centred(audio), (0, 0, max_delay, max_delay))
    delays = torch.arange(-max_delay, max_delay + 1, device=x.device)
    starts = range(2 * max_delay, -1, -1)
    correlations = torch.stack([(x * y[:, at:][:, : x.shape[1]]).sum((1, 2)) for at in starts], 1)
    return delays[(correlations - 1e-3 * delays.abs()).argmax(1)]


def _centred(stream: Stream) -> Tensor:
    count = stream.present.sum(1).clamp(min=1)[:, None, None]
    mean = full_precision(stream.zeroed()).sum(1, keepdim=True) / count
    return stream.replace(stream.x - mean).zeroed()
