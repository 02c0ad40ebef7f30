"""Landmarks in the frame of the mouth crop."""

import numpy as np

from avsr.face.crop import Anchors, Smoother, reference_step


def aligned_points(raw: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """(T, 68, 2) float32 offsets from the crop's centre, in pixels of the reference face.

    `raw` are the landmarks that placed the crop, NaN where there is no face; the result is 0
    there. A point is at the crop's pixel `(width, height) / 2 + scale * offset`. The tracker
    interpolates between keyframes, so only landmarks `measured` on every frame show speech,
    and it is those that are aligned.
    """
    smoother: Smoother[int] = Smoother()
    placed = []
    for frame, rough in enumerate(raw):
        placed += smoother.flush() if np.isnan(rough).any() else smoother.add(frame, rough)
    aligned = np.zeros(raw.shape, np.float32)
    for frame, face in placed + smoother.flush():
        aligned[frame] = align(measured[frame], face)
    return aligned


def align(points: np.ndarray, face: Anchors) -> np.ndarray:
    """Landmarks (68, 2) as offsets in the crop that `face` places."""
    offsets = (points @ [1, 1j] - face[3]) / reference_step(face)
    return np.column_stack([offsets.real, offsets.imag]).astype(np.float32)
