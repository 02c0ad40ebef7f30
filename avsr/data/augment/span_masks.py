"""The input masking of AV-HuBERT's pretraining (Shi et al., 2022). T counts video frames."""

from dataclasses import replace

import numpy as np

from avsr.data.batch import IGNORE
from avsr.data.config import MaskedPredictionConfig
from avsr.data.example import Example


def mask_spans(
    example: Example, config: MaskedPredictionConfig, rng: np.random.Generator
) -> Example:
    """Mask spans of each stream independently, and keep the targets only where either is masked.

    Masked audio is silent. Masked video is replaced by another span of the same clip, so the model
    must first notice that it does not belong.
    """
    arrays, frames = dict(example.arrays), len(example)
    source, is_silent = np.arange(frames), np.zeros(frames, bool)
    for span in _draw_spans(frames, config.audio, config.audio_span, rng):
        is_silent[span] = True
    for span in _draw_spans(frames, config.video, config.video_span, rng):
        source[span] = (
            span + rng.integers(len(span), max(len(span), frames - len(span)) + 1)
        ) % frames
    for name in arrays.keys() & {"video", "landmarks", "found"}:
        arrays[name] = arrays[name][source]
    if "audio" in arrays:
        arrays["audio"] = arrays["audio"] * ~is_silent[:, None]
    arrays["units"] = np.where(is_silent | (source != np.arange(frames)), arrays["units"], IGNORE)
    return replace(example, arrays=arrays)


def _draw_spans(frames: int, share: float, length: int, rng: np.random.Generator) -> np.ndarray:
    """The (spans, length) frame indices of masks that add up to `share` of the clip on average."""
    length = max(1, min(length, frames // 2))
    count = int(share * frames / length + rng.random())
    return rng.integers(frames - length + 1, size=(count, 1)) + np.arange(length)
