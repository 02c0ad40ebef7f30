"""The effective SNR gain from lip reading.

It is how many dB more noise the audio-visual system tolerates than the audio-only system, at the
same error rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal


@dataclass(frozen=True)
class Gain:
    """A gain in dB. With a `bound`, the true gain is over or under `db`."""

    db: float
    bound: Literal["over", "under"] | None = None  # where the curves do not meet

    def __str__(self) -> str:
        # A bound only shows how far the decoded levels reach, and would be misread as a size.
        return {"over": "positive", "under": "negative", None: f"{self.db:.1f}"}[self.bound]


def lip_gain(fused: Mapping[float, float], snr: float, audio: float) -> Gain:
    """The gain at `snr`, where the audio-only system has the error rate `audio`.

    `fused` maps SNRs to the audio-visual error rate. It is interpolated linearly, starting from
    `snr`, until it reaches `audio`. If it never does, the result is only a bound.
    """
    if fused[snr] == audio:
        return Gain(0.0)
    helps = fused[snr] < audio
    levels = sorted(fused, reverse=helps)
    for near, far in pairwise(levels[levels.index(snr) :]):
        if (fused[near] - audio) * (fused[far] - audio) <= 0:
            share = (audio - fused[near]) / (fused[far] - fused[near])
            return Gain(snr - (near + share * (far - near)))
    return Gain(snr - levels[-1], "over" if helps else "under")
