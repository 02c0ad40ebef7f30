"""Selects the streams of a view, which is a stream combination: "v", "a" or "av"."""

import torch
from torch import Tensor

from avsr.clock import FPS
from avsr.data.batch import Stream
from avsr.data.damage import MAX_AV_OFFSET
from avsr.data.streams import VIEWS, View, source_of


def apply_view(view: View, streams: dict[str, Stream], out_of_step: float = 0) -> dict[str, Stream]:
    """Return the embedded streams, with those that the view omits marked absent.

    `out_of_step` is the fraction of clips whose audio is shifted in time against the video, as
    augmentation. The shift is applied here rather than to the samples, so that the audio-only view
    keeps its true word timings.
    """
    shown = {
        name: stream._replace(present=stream.present & (source_of(name) in VIEWS[view]))
        for name, stream in streams.items()
    }
    if (sound := shown.pop("audio", None)) is not None:
        if out_of_step and view == "av":
            sound = sound.delayed(_random_delays(sound, out_of_step))
        # A gap in the audio counts as absent only where a visual stream is present. Elsewhere it is
        # treated as silence.
        unseen = sound.mask & sound.present.any(1, keepdim=True)
        for stream in shown.values():
            unseen = unseen & ~stream.present
        shown["audio"] = sound._replace(present=sound.present | unseen)
    return {name: shown[name] for name in streams}


def _random_delays(sound: Stream, share: float) -> Tensor:
    clips, most, device = len(sound.x), round(MAX_AV_OFFSET * FPS), sound.x.device
    delays = torch.randint(-most, most + 1, (clips,), device=device)
    return delays * (torch.rand(clips, device=device) < share)
