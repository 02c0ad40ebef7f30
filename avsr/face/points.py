"""Landmarks in the frame of the mouth crop."""

import numpy as np

from avsr.face.crop import SMOOTHING, anchors, jumps, reference_step


def aligned_points(raw: np.ndarray, measured: np.ndarray | None = None) -> np.ndarray:
    """(T, 68, 2) float32 offsets from the crop's centre, in pixels of the reference face.

    `raw` are the landmarks that placed the crop, NaN where there is no face; the result is 0
    there. A point is at the crop's pixel `(width, height) / 2 + scale * offset`. The tracker
    interpolates between keyframes, so only landmarks `measured` on every frame show speech;
    if given, they are aligned in place of `raw`. A model's input comes from `clip.read_points`.
    """
    points = raw if measured is None else measured
    found = ~np.isnan(raw).any(axis=(1, 2))
    faces = _smoothed(anchors(raw[found]), np.flatnonzero(found))
    aligned = np.zeros(raw.shape, np.float32)
    aligned[found] = align(points[found], faces)
    return aligned


def align(points: np.ndarray, face: np.ndarray) -> np.ndarray:
    """Landmarks (..., 68, 2) as offsets in the crop that the anchors (..., 4) place."""
    places = points[..., 0] + 1j * points[..., 1]
    offsets = (places - face[..., 3:]) / reference_step(face)[..., None]
    return np.stack([offsets.real, offsets.imag], axis=-1).astype(np.float32)


def _smoothed(faces: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """What `crop.smooth` makes of the (N, 4) anchors at `frames`, for a whole clip at once."""
    index = np.arange(len(faces))
    breaks = 1 + np.flatnonzero((np.diff(frames) > 1) | jumps(faces[:-1], faces[1:]))
    edges = np.concatenate([[0], breaks, [len(faces)]])
    run = np.searchsorted(breaks, index, side="right")
    reach = np.minimum(index - edges[run], edges[run + 1] - 1 - index).clip(max=SMOOTHING)
    sums = np.pad(faces, ((1, 0), (0, 0))).cumsum(axis=0)
    mean = (sums[index + reach + 1] - sums[index - reach]) / (2 * reach[:, None] + 1)
    return mean + (faces - mean).mean(axis=1, keepdims=True)
