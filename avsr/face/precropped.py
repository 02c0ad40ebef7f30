"""Reading a video that already is a mouth crop, such as Auto-AVSR's preparation writes."""

from contextlib import closing
from pathlib import Path

import numpy as np

from avsr.errors import UserError
from avsr.face.clip import Mouths
from avsr.face.placement import Placement
from avsr.face.spec import CropSpec
from avsr.media.video import read_pictures


def read_precropped(path: Path, spec: CropSpec) -> Mouths:
    """Return the video's frames as the crops. No face is detected, so there are no landmarks."""
    warnings: list[str] = []
    blank = np.zeros(spec.shape, np.uint8)
    pixels, found = bytearray(), []  # this grows in place, unlike an array
    with closing(read_pictures(path, warnings)) as pictures:
        for picture in pictures:
            if picture and picture.size != (spec.width, spec.height):
                raise UserError(
                    f"{path}: is {picture.size[0]:g}x{picture.size[1]:g}, and a prepared mouth "
                    f"crop is {spec.width}x{spec.height}; prepare it again"
                )
            crop = (
                picture.view(np.eye(3), spec.width, spec.height, spec.colour) if picture else blank
            )
            pixels += crop.tobytes()
            found.append(picture is not None)
    mouth = np.frombuffer(pixels, np.uint8).reshape(-1, *blank.shape)
    empty = Placement.empty(0)
    return Mouths(mouth, np.array(found, bool), empty.landmarks, warnings, anchors=empty.anchors)
