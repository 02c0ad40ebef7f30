"""Landmarks in the frame of the mouth crop."""

import numpy as np

from avsr.face.crop import Anchors, reference_step


def align(points: np.ndarray, face: Anchors) -> np.ndarray:
    """Landmarks (68, 2) as offsets from the centre of the crop that `face` places.

    The unit is a pixel of the reference face, so a point lies at the crop's pixel
    `(width, height) / 2 + scale * offset`.
    """
    offsets = (points @ [1, 1j] - face[3]) / reference_step(face)
    return np.column_stack([offsets.real, offsets.imag]).astype(np.float32)
