"""Features of mouth crops for matching one person's phrases by DTW: HOG, and a network's output."""

from pathlib import Path

import cv2
import numpy as np

from avsr.errors import UserError
from avsr.face.spec import CropSpec

# The lips and chin, in pixels of the reference face to which all faces are aligned.
_HEIGHT, _WIDTH, _SHIFT_DOWN = 64, 72, 6
_ROWS, _COLUMNS, _CELL = 48, 56, 4  # in pixels: the resampled patch, and a histogram cell's side
_ANGLES = np.arange(8) * np.pi / 4
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.full(8, -0.5)]).astype(np.float32)


def mouth_patches(crops: np.ndarray, spec: CropSpec) -> np.ndarray:
    """Resample crops of any size to (T, 48, 56) grey float32 pictures of the lips and chin."""
    across, down = spec.scale * _WIDTH / _COLUMNS, spec.scale * _HEIGHT / _ROWS
    left = (spec.width - 1 - across * (_COLUMNS - 1)) / 2
    top = (spec.height - 1 - down * (_ROWS - 1)) / 2 + spec.scale * _SHIFT_DOWN
    window = np.array([[across, 0, left], [0, down, top]])
    grey = (cv2.cvtColor(x, cv2.COLOR_RGB2GRAY) if spec.colour else x for x in crops)
    return np.stack([_warped(x.astype(np.float32), window, _COLUMNS, _ROWS) for x in grey])


def edge_histograms(patches: np.ndarray) -> np.ndarray:
    """(T, D): histograms of oriented gradients in overlapping cells, normalised for contrast."""
    cells = np.stack([_cells(patch) for patch in patches])
    cells = cells[:, 1:] + cells[:, :-1]
    cells = cells[:, :, 1:] + cells[:, :, :-1]
    cells /= cells.mean() + 1e-9
    # Contrast is averaged over time, so that an opening mouth still shows as more edges.
    contrast = cv2.blur(cells.mean((0, 3)), (3, 3))
    return np.sqrt(cells / (contrast[..., None] + 0.1)).reshape(len(patches), -1)


def _cells(patch: np.ndarray) -> np.ndarray:
    """(12, 14, 8): the mean gradient in each of 8 directions, for each cell of one frame."""
    right, down = (cv2.Sobel(patch, -1, x, 1 - x, ksize=1) for x in (1, 0))
    along = cv2.merge([right, down, cv2.magnitude(right, down)]).reshape(-1, 3) @ _DIRECTIONS
    size = _COLUMNS // _CELL, _ROWS // _CELL
    return cv2.resize(along.clip(0).reshape(*patch.shape, -1), size, interpolation=cv2.INTER_AREA)


def augment_crops(crops: np.ndarray, spec: CropSpec, rng: np.random.Generator) -> np.ndarray:
    """Randomly change the framing, lighting and sharpness, as another recording session would."""
    middle = (spec.width - 1) / 2, (spec.height - 1) / 2
    window = cv2.getRotationMatrix2D(middle, rng.normal(0, 1.2), rng.normal(1, 0.03))
    window[:, 2] = window[:, 2] + rng.normal(0, spec.scale, 2)
    rows, columns = np.ogrid[-1 : 1 : spec.height * 1j, -1 : 1 : spec.width * 1j]
    light = np.exp(rng.normal(0, 0.1) * rows + rng.normal(0, 0.1) * columns).astype(np.float32)
    light = (light / light.max())[..., None] if spec.colour else light / light.max()
    curve = (255 * np.linspace(0, 1, 256) ** rng.lognormal(0, 0.2)).astype(np.float32)
    blur = spec.scale * rng.uniform(0.1, 1.0)
    moved = (_warped(cv2.LUT(x, curve), window, spec.width, spec.height) for x in crops)
    return np.stack([cv2.GaussianBlur(x * light, (0, 0), blur) for x in moved])


def _warped(picture: np.ndarray, window: np.ndarray, width: int, height: int) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, window, (width, height), None, flags, cv2.BORDER_REPLICATE)


class FeatureExtractor:
    """Maps T mouth crops to a list of (T, features) arrays.

    The first has the gradient histograms. If `start` is the folder of a trained lip-reading model,
    a second has that model's video embeddings.
    """

    def __init__(self, start: Path | None, allow_plugins: bool) -> None:
        self.start, self.crop, self._model = start, CropSpec(), None
        if start:
            from avsr.recognizers.saved import SavedModel

            saved = SavedModel.load(start, allow_plugins)
            self.crop, self._model = saved.config.crop, saved.model
            if "video" not in self._model.frontends:
                raise UserError(f"{start}: reads no mouth crops; give a lip model, or none")
            # With a `window`, a word classifier would keep only the middle of the recording.
            self._model.config = self._model.config.model_copy(update={"window": None})

    def __call__(self, crops: np.ndarray) -> list[np.ndarray]:
        blocks = [edge_histograms(mouth_patches(crops, self.crop))]
        if self._model:
            import torch

            from avsr.data.batch import collate_streams
            from avsr.data.example import Example

            arrays = {"video": crops.astype(np.uint8), "found": np.ones(len(crops), bool)}
            video = collate_streams([Example("", arrays)], ["video"])["video"]
            with torch.no_grad():
                blocks.append(self._model.embed("video", video)["video"].x[0].numpy())
        return blocks
