"""Detecting faces in one picture and measuring their 68 landmarks (the iBUG 300-W scheme).

A detector proposes faces, and MediaPipe's face mesh network is run on each. A *picture* is a
decoded video frame. A *window* is a (3, 3) affine map from the pixels of a network's SIDE x SIDE
input to the picture's coordinates. A *thumbnail* is a tiny grey image used to detect change.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from avsr.face import networks
from avsr.face.networks import SIDE
from avsr.media.picture import THUMBNAIL_SIDE, Picture, difference

# fmt: off
_MESH_POINTS = np.array([  # the vertex of MediaPipe's face mesh for each of the 68 landmarks
    127, 234, 132, 58, 172, 136, 149, 176, 152, 400, 378, 365, 397, 288, 361, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    6, 195, 5, 1, 240, 97, 2, 326, 460,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181,  # outer lips
    78, 82, 13, 312, 308, 317, 14, 87,  # inner lips
])
# fmt: on
# The ends (first row) and starts of three axes of the mesh: eye to eye, ear to ear, brow to chin.
_AXES = np.array([[263, 454, 152], [33, 234, 10]])
_MOUTH = np.repeat([0, 1 / 20], [48, 20])  # weights of the landmarks that give the mouth's centre
_CORNERS = np.array([[0, SIDE], [0, SIDE], [1, 1]])  # two corners of a window, one in each column

# Maps from a thumbnail to the central half of a window, and to the same region shifted down and
# across by one pixel of the window.
_STEP = SIDE / 2 / THUMBNAIL_SIDE
_MIDDLE = np.array([[_STEP, 0, SIDE / 4], [0, _STEP, SIDE / 4], [0, 0, 1]])
_MIDDLE_SHIFTED = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1]]) @ _MIDDLE
# A face is at rest if the eye and mouth regions of its thumbnail change by less than these
# multiples of the change that the one-pixel shift causes. Lip motion hardly moves the crop.
_AT_REST = (np.s_[:16], 0.5), (np.s_[16:, 6:18], 1.5)

_MARGIN = 1.5  # the mesh was trained on windows this many times as wide as the face
_FOREHEAD = 0.21  # how far the mesh reaches above the brows, as a share of brows to chin
_OFF_CENTRE = 0.06  # share of the window by which a face may stray before the mesh is run again
_REDETECT_SIZE = 3  # the width, in face sizes, of the square in which a lost face is looked for
_TILED_ABOVE = 960  # pixels; in a smaller picture, a missed face is too small to lip-read


@dataclass(slots=True)
class Face:
    """The landmarks and head pose of one face in one picture."""

    points: np.ndarray  # (68, 2) float32, in the picture's coordinates
    window: np.ndarray  # where to look for it in the next picture
    pose: np.ndarray  # yaw, pitch and roll in degrees: 0 is frontal; + is right, down, clockwise
    picture: Picture  # the frame in which the landmarks were measured
    change: float | None = None  # mean thumbnail difference from the previous frame, if known

    @property
    def size(self) -> float:
        """The larger of the face's width and height, in pixels."""
        return _side(self.window) / _MARGIN

    @property
    def thumbnail_window(self) -> np.ndarray:
        """The window for a thumbnail of the eyes, nose and mouth, without hair or background."""
        return self.window @ _MIDDLE

    def distance(self, other: "Face") -> float:
        """How far the points lie from those of `other` on average, in face sizes."""
        return float(np.linalg.norm(self.points - other.points, axis=1).mean()) / self.size

    def overlaps(self, other: "Face") -> bool:
        """Whether the two are so close that they must be the same face."""
        return self.distance(other) < 0.4

    def covers(self, point: np.ndarray) -> bool:
        """Whether an (x, y) point lies near the centre of this face."""
        return bool(np.linalg.norm(point - self.points.mean(axis=0)) < 0.4 * self.size)


def find_faces(picture: Picture, known: Sequence[Face] = (), thorough: bool = False) -> list[Face]:
    """The faces in the picture that are not `known`, largest first.

    With `thorough`, a large picture is also searched in tiles, for small faces.
    """
    whole = _square(np.array(picture.size) / 2, max(picture.size))
    faces = _search(picture, [whole, *(_tiles(picture) if thorough else [])], known)
    if not faces and not known:
        faces = _search(picture, [whole], close_up=True)
    return sorted(faces, key=lambda face: -face.size)


def follow(picture: Picture, face: Face) -> Face | None:
    """Fit the mesh where `face` was in an earlier picture. Returns None if no face is there."""
    return _fit_until_centred(picture, face.window)


def redetect(picture: Picture, face: Face) -> Face | None:
    """Run the detector around where `face` was, to recover a face that `follow` has lost."""
    around = _square(face.points.mean(axis=0), _REDETECT_SIZE * face.size)
    return next(filter(face.overlaps, _search(picture, [around])), None)


def follow_if_moved(picture: Picture, face: Face) -> Face | None:
    """Like `follow`, but a face that looks as it did when it was measured keeps its landmarks."""
    window = face.thumbnail_window
    before, now = face.picture.thumbnail(window), picture.thumbnail(window)
    shifted = face.picture.thumbnail(face.window @ _MIDDLE_SHIFTED)
    at_rest = all(
        difference(before[part], now[part]) < limit * difference(before[part], shifted[part])
        for part, limit in _AT_REST
    )
    return face if at_rest else follow(picture, face)


def measure(picture: Picture, rough: np.ndarray) -> np.ndarray:
    """Measure (68, 2) landmarks with refined lips, for the face near the `rough` landmarks.

    If the mesh finds no face there, `rough` is returned.
    """
    across = rough[45] - rough[36]
    cos, sin = across / np.linalg.norm(across)
    turn = np.array([[cos, -sin], [sin, cos]])
    upright = rough @ turn
    low, high = upright.min(axis=0), upright.max(axis=0)
    low[1] -= _FOREHEAD * (high[1] - low[1])
    window = _square(turn @ (low + high) / 2, _MARGIN * max(high - low), (cos, sin))
    mesh = networks.lip_mesh(picture.view(window, SIDE, SIDE, colour=True))
    return rough if mesh is None else _picture_landmarks(mesh, window)


def _tiles(picture: Picture) -> list[np.ndarray]:
    """Overlapping windows that cover a large picture; none for a small picture."""
    if max(picture.size) <= _TILED_ABOVE:
        return []
    tile = 0.4 * max(picture.size)
    xs, ys = (
        np.linspace(tile / 2, extent - tile / 2, math.ceil((extent - tile) / (0.8 * tile)) + 1)
        if extent > tile
        else [extent / 2]
        for extent in picture.size
    )
    return [_square(np.array(xy), tile) for xy in product(xs, ys)]


def _search(
    picture: Picture, windows: list[np.ndarray], known: Sequence[Face] = (), close_up: bool = False
) -> list[Face]:
    """Run the detector in each window, and fit the mesh to each face that is not `known`."""
    faces: list[Face] = []
    for window in windows:
        image = picture.view(window, SIDE, SIDE, colour=True)
        for centre, width, across in networks.detect(image, close_up):
            if any(face.covers((window @ [*centre, 1])[:2]) for face in known):
                continue
            guess = window @ _square(centre, _MARGIN * width, across)
            face = _fit_until_centred(picture, guess)
            if face and not any(face.overlaps(other) for other in (*known, *faces)):
                faces.append(face)
    return faces


def _fit_until_centred(picture: Picture, window: np.ndarray) -> Face | None:
    """Fit the mesh until the face is in the middle of its window, where the mesh is accurate."""
    for _ in range(3):
        face = _fit(picture, window)
        if face is None:
            return None
        moved = np.abs((face.window - window) @ _CORNERS).max()
        window = face.window
        if moved < _OFF_CENTRE * _side(window):
            break
    assert face is not None
    x, y = (_MOUTH @ face.points).tolist()
    return face if 0 <= x < picture.size[0] and 0 <= y < picture.size[1] else None


def _fit(picture: Picture, window: np.ndarray) -> Face | None:
    mesh = networks.mesh(picture.view(window, SIDE, SIDE, colour=True, chroma_step=2))
    if mesh is None:
        return None
    flat = np.ascontiguousarray(mesh[:, :2].T)  # min and max are ten times as fast along rows
    low, high = flat.min(axis=1), flat.max(axis=1)
    eyes, across, down = (mesh[_AXES[0]] - mesh[_AXES[1]]).tolist()
    around = window @ _square((low + high) / 2, _MARGIN * max(high - low), eyes)
    yaw, pitch = (math.atan2(z, math.hypot(x, y)) for x, y, z in (across, down))
    roll = math.atan2(around[1, 0], around[0, 0])
    return Face(_picture_landmarks(mesh, window), around, np.degrees([yaw, pitch, roll]), picture)


def _picture_landmarks(mesh: np.ndarray, window: np.ndarray) -> np.ndarray:
    return (mesh[_MESH_POINTS, :2] @ window[:2, :2].T + window[:2, 2]).astype(np.float32)


def _square(centre: np.ndarray, side: float, across: Sequence[float] = (1, 0)) -> np.ndarray:
    """The window of a square with this centre and side, rotated to the direction `across`."""
    angle = math.atan2(across[1], across[0])
    cos, sin = side / SIDE * math.cos(angle), side / SIDE * math.sin(angle)
    x, y = centre[0] - (SIDE - 1) / 2 * (cos - sin), centre[1] - (SIDE - 1) / 2 * (sin + cos)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def _side(window: np.ndarray) -> float:
    return SIDE * math.hypot(window[0, 0], window[1, 0])
