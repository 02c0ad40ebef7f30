"""Finding faces and their 68 landmarks in one picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from avsr.face import networks
from avsr.face.networks import SIDE
from avsr.media.picture import SKETCH_SIDE, Picture, difference

# fmt: off
_MESH_POINTS = np.array([
    127, 234, 132, 58, 172, 136, 149, 176, 152, 400, 378, 365, 397, 288, 361, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    6, 195, 5, 1, 240, 97, 2, 326, 460,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181,  # outer lips
    78, 82, 13, 312, 308, 317, 14, 87,  # inner lips
])
# fmt: on
_AXES = np.array([[263, 454, 152], [33, 234, 10]])  # ends and starts: eyes, ears, brow to chin
_MOUTH = np.repeat([0, 1 / 20], [48, 20])  # weights of the landmarks, that give its centre
_CORNERS = np.array([[0, SIDE], [0, SIDE], [1, 1]])
_STEP = SIDE / 2 / SKETCH_SIDE
_MIDDLE = np.array([[_STEP, 0, SIDE / 4], [0, _STEP, SIDE / 4], [0, 0, 1]])  # of a window
_NUDGED = np.array([[1, 0, 1], [0, 1, 1], [0, 0, 1]]) @ _MIDDLE
_EYES_AND_MOUTH = np.s_[:16], np.s_[16:, 6:18]  # of its sketch; still eyes must not hide speech
_MARGIN = 1.5  # the mesh was trained on windows this many times as wide as the face
_FOREHEAD = 0.21  # how far the mesh reaches above the brows, as a share of brows to chin
_OFF_CENTRE = 0.06  # share of the window by which a face may stray before the mesh is run again
_AT_REST = 0.5  # of the change that moving by one pixel of the window, down and across, would make
_SURROUNDINGS = 3  # face sizes; the width of the square in which a lost face is looked for
_TILED_ABOVE = 960  # in a smaller picture, a face that the detector misses is too small to read


@dataclass(frozen=True)
class Face:
    points: np.ndarray  # (68, 2) float32, in the picture's coordinates
    window: np.ndarray  # where to look for it in the next picture
    pose: np.ndarray  # yaw, pitch and roll in degrees: 0 facing us; + to the right, down, clockwise
    picture: Picture  # in which it was measured

    @property
    def size(self) -> float:
        return _side(self.window) / _MARGIN

    @property
    def middle(self) -> np.ndarray:
        """The window of a sketch of the features, without hair or background."""
        return self.window @ _MIDDLE

    def distance(self, other: "Face") -> float:
        """How far the points lie from those of `other` on average, in face sizes."""
        return float(np.linalg.norm(self.points - other.points, axis=1).mean()) / self.size

    def overlaps(self, other: "Face") -> bool:
        return self.distance(other) < 0.4

    def towards(self, other: "Face", share: float) -> "Face":
        return Face(
            self.points + share * (other.points - self.points),
            self.window + share * (other.window - self.window),
            self.pose + share * (other.pose - self.pose),
            self.picture,
        )

    def covers(self, point: np.ndarray) -> bool:
        return bool(np.linalg.norm(point - self.points.mean(axis=0)) < 0.4 * self.size)


def find_faces(picture: Picture, thorough: bool = False) -> list[Face]:
    """Every face, largest first. If `thorough`, look for very small ones when there is no other."""
    whole = [_whole(picture)]
    faces = _search(picture, whole) or _search(picture, whole, close_up=True)
    if not faces and thorough:
        faces = _search(picture, _tiles(picture))
    return sorted(faces, key=lambda face: -face.size)


def find_others(picture: Picture, known: Sequence[Face], thorough: bool) -> list[Face]:
    """The faces that are not `known`. If `thorough`, very small ones too."""
    if not known and not thorough:
        return find_faces(picture)
    faces = _search(picture, [_whole(picture), *(_tiles(picture) if thorough else [])], known)
    return faces if faces or known else _search(picture, [_whole(picture)], close_up=True)


def follow(picture: Picture, face: Face) -> Face | None:
    """The face that is about where `face` was in an earlier picture."""
    return _settle(picture, face.window)


def find_again(picture: Picture, face: Face) -> Face | None:
    """The same, by running the detector around that place. It finds a face that the mesh lost."""
    around = _square(face.points.mean(axis=0), _SURROUNDINGS * face.size)
    return next(filter(face.overlaps, _search(picture, [around])), None)


def follow_if_moved(picture: Picture, face: Face) -> Face | None:
    """Like `follow`, but a face that looks as it did when it was measured keeps its landmarks."""
    middle = face.middle
    before, now = face.picture.sketch(middle), picture.sketch(middle)
    nudged = face.picture.sketch(face.window @ _NUDGED)
    at_rest = all(
        difference(before[part], now[part]) < _AT_REST * difference(before[part], nudged[part])
        for part in _EYES_AND_MOUTH
    )
    return face if at_rest else follow(picture, face)


def measure(picture: Picture, rough: np.ndarray) -> np.ndarray:
    """The picture's own landmarks, for the face near `rough`; those, if the mesh sees none."""
    across = rough[45] - rough[36]
    cos, sin = across / np.linalg.norm(across)
    turn = np.array([[cos, -sin], [sin, cos]])
    upright = rough @ turn
    low, high = upright.min(axis=0), upright.max(axis=0)
    low[1] -= _FOREHEAD * (high[1] - low[1])
    window = _square(turn @ (low + high) / 2, _MARGIN * max(high - low), (cos, sin))
    mesh = networks.lip_mesh(picture.view(window, SIDE, SIDE, colour=True))
    return rough if mesh is None else _placed(mesh, window)


def _whole(picture: Picture) -> np.ndarray:
    return _square(np.array(picture.size) / 2, max(picture.size))


def _tiles(picture: Picture) -> list[np.ndarray]:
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
    faces: list[Face] = []
    for window in windows:
        image = picture.view(window, SIDE, SIDE, colour=True)
        for centre, width, across in networks.detect(image, close_up):
            if any(face.covers((window @ [*centre, 1])[:2]) for face in known):
                continue
            guess = window @ _square(centre, _MARGIN * width, across)
            face = _settle(picture, guess)
            if face and not any(face.overlaps(other) for other in (*known, *faces)):
                faces.append(face)
    return faces


def _settle(picture: Picture, window: np.ndarray) -> Face | None:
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
    flat = np.ascontiguousarray(mesh[:, :2].T)  # along rows, extremes take a tenth of the time
    low, high = flat.min(axis=1), flat.max(axis=1)
    eyes, across, down = (mesh[_AXES[0]] - mesh[_AXES[1]]).tolist()
    around = window @ _square((low + high) / 2, _MARGIN * max(high - low), eyes)
    yaw, pitch = (math.atan2(z, math.hypot(x, y)) for x, y, z in (across, down))
    roll = math.atan2(around[1, 0], around[0, 0])
    return Face(_placed(mesh, window), around, np.degrees([yaw, pitch, roll]), picture)


def _placed(mesh: np.ndarray, window: np.ndarray) -> np.ndarray:
    return (mesh[_MESH_POINTS, :2] @ window[:2, :2].T + window[:2, 2]).astype(np.float32)


def _square(centre: np.ndarray, side: float, across: Sequence[float] = (1, 0)) -> np.ndarray:
    """The window on a square whose rows run in the direction `across`."""
    angle = math.atan2(across[1], across[0])
    cos, sin = side / SIDE * math.cos(angle), side / SIDE * math.sin(angle)
    x, y = centre[0] - (SIDE - 1) / 2 * (cos - sin), centre[1] - (SIDE - 1) / 2 * (sin + cos)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def _side(window: np.ndarray) -> float:
    return SIDE * math.hypot(window[0, 0], window[1, 0])
